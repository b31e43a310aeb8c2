"""What a column's header says of its role. analytes.py knows the markers' names."""

import re
import unicodedata
from functools import lru_cache

from trajecta.cohort.plan import TimeUnit

# Parts "PatientID", "viralLoad" and "VLDate", but not "mL" or "HIVload".
WORD_BREAK = re.compile(
    r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z]{2})|(?<=[A-Z\d])(?=Date|Result)"
)
UNIT_WORDS: dict[TimeUnit, str] = {
    "days": "days?|dias?|jours?|tage?|dy",
    "weeks": "weeks?|wks?|semanas?|semaines?|wochen?",
    "months": "months?|mos?|mths?|mes|meses|mois|monate?",
    "years": "years?|yrs?|anos?|annees?|ans?|jahre?",
}


def _any_word(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b")


_PERSON = (
    "patient|pat|pt|paciente|subject|subj|sbj|person|participant|client|individual|case|doente"
)
_NUMBER = "id|no|nr|num|number|numero|code|codigo|identifier|identifiant|uuid|key"
_REGISTER = "ccc|art|unique|study|hospital|clinic|record|program|programme|anon|hashed"
_ID = re.compile(
    r"(?:(?:unique|existing|anon\w*|hashed) )?"
    rf"(?:(?:{_PERSON})(?: ?(?:(?:{_REGISTER}) )?(?:{_NUMBER}))?"
    rf"|(?:{_NUMBER}|n)(?: d[eou]l?)? (?:{_PERSON})"
    rf"|(?:record|study|ccc|art|unique|pepfar) ?(?:{_NUMBER})"
    r"|id|pid|ptid|uid|usubjid|mrn|nid|ccc|identifiant|identifier)"
)
_DATE = _any_word(r"\w*date|datetime|timestamp|dt|fecha|data|datum|\w+dtc")
_CLOCK = _any_word(
    r"times?|timepoint|(?:obs|chart|store|visit)time|tempo|tiempo|temps|^t$|visit|visita|visite"
)
_UNITS = {unit: _any_word(f"(?:study|visit)?(?:{words})") for unit, words in UNIT_WORDS.items()}
_UNIT_ENDINGS: dict[TimeUnit, re.Pattern[str]] = {
    "days": re.compile(r"days?$"),
    "weeks": re.compile(r"(?:weeks?|wks)$| w$"),
    "months": re.compile(r"(?:months?|mths)$| m$"),
    "years": re.compile(r"(?:years?|yrs)$| y$"),
}
_HORIZON = re.compile(r"\d ?(?:[dwmy]|days?|weeks?|wks?|months?|mos?|years?|yrs?)$")
_NOT_A_VISIT = _any_word(
    r"\w*birth\w*|born|dob|nac\w*|nasc\w*|naiss\w*|geburt\w*|age|death|died|surv\w*|start\w*|init\w*"
    r"|inicio|debut|enrol\w*|diagnos\w*|next|last|previous|prev|first|baseline|event|exit|end|type"
    r"|export\w*|extract\w*|unit|units|reason|id|name"
)
_SINCE = re.compile(r"\b(?:since|from|after|post|on|desde|depuis)\b.*")
_COLLECTION = _any_word(
    r"\w*collect\w*|sampl\w*|specimen|draw\w*|taken|colheita|coleta|amostra"
    r"|muestra|toma|prelev\w*"
)
_PROCESSING = _any_word(
    r"result\w*|receiv\w*|report\w*|dispatch\w*|tested|approv\w*|order\w*"
    r"|entry|entered|creat\w*|updat\w*|print\w*|analy\w*|recep\w*|request\w*|storetime"
)
_OWN_TIME_WORDS = _any_word(
    r"study|trial|visit|visita|visite|follow|up|fu|followup|lab|test|obs\w*|sampl\w*|collect\w*"
    r"|of|in|no|number|num|nominal|actual|planned|scheduled|relative|rel|analysis|elapsed"
    r"|treatment|art|tx|times?|point|de|del|do|da|estudio|estudo|etude|seguimiento|suivi"
    r"|vl|cd4|rna|viral|load"
)
_VISIT_LABEL = re.compile(r"(?:redcap )?(?:event|visit)(?: (?:name|label|id|code))?|avisit|viscode")
_COMPARATOR = _any_word(
    r"comparator|operator|op|qualifier|modifier|sign|prefix|symbol|flag"
    r"|comparador|operador|signe|signo|sinal"
)
_UNIT = _any_word("units?|uom|unidades?|unites?")
_TEST = re.compile(
    r"(?:lab )?(?:test|analyte|param\w*|marker|biomarker|component|concept|variable|exam\w*|loinc"
    r"|prueba|teste|analyse|observation|investigation|measure|measurement|assay|code|item)"
    r"(?: ?(?:name|code|cd|type|num|description))?|item ?id|lab ?name"
)
_NUMERIC, _TEXT = "num|numeric|number|as number", "text|coded|string|char|qualitative|as string"
_RESULT = re.compile(
    rf"(?:(?:lab|test|obs|ord|observation) ?)?(?:(?:{_NUMERIC}|{_TEXT}) )?"
    r"(?:results?|value|resultado|resultat|valor|valeur|aval)"
    rf"(?: value)?(?: ?(?:{_NUMERIC}|{_TEXT}|cp ml|copies ml))?"
)
_OF_A_GROUP = _any_word(
    r"\w*(?:sample|specimen|visit|order|result|test|lab|obs|row|encounter|site|facility|clinic"
    r"|cent(?:re|er)|hospital|region|district|arm|group|batch|study|trial|record|accession)(?:id|no)?"
    r"|age|sex|gender|weight|height|dose|status|birth\w*|dob|date|time|name"
)
_LIKE_AN_ID = re.compile(rf"id$|\b(?:{_NUMBER}|{_PERSON}|sbj\w*|subj\w*)\b")


def without_accents(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))


@lru_cache(maxsize=2**16)
def fold(name: str) -> str:
    """Lower-case words without accents or punctuation: "PatientID" gives "patient id"."""
    plain = without_accents(name)
    return " ".join(re.findall(r"[^\W_]+|%", WORD_BREAK.sub(" ", plain).casefold()))


def same_name(a: str, b: str) -> bool:
    return a == b or fold(a).replace(" ", "") == fold(b).replace(" ", "") != ""


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(fold(name)))


def is_date(name: str) -> bool:
    return bool(_DATE.search(fold(name)))


def is_test(name: str) -> bool:
    return bool(_TEST.fullmatch(fold(name)))


def is_result(name: str) -> bool:
    return bool(_RESULT.fullmatch(fold(name)))


def result_form(name: str) -> str | None:
    """Whether a column of results says that it holds "numbers" or "text"."""
    words = fold(name)
    return "text" if re.search(_TEXT, words) else "numbers" if re.search(_NUMERIC, words) else None


def without_unit_word(name: str) -> str | None:
    """For a header such as "result_unit", the rest of it."""
    rest = _UNIT.sub("", re.sub(r"uom$", " uom", fold(name))).strip()
    return rest if rest != fold(name) else None


def is_comparator(name: str) -> bool:
    return bool(_COMPARATOR.search(fold(name)))


def may_be_id(name: str) -> bool:
    """Whether nothing in a header says that it is of samples, sites or some trait."""
    return not _OF_A_GROUP.search(fold(name))


def is_like_an_id(name: str) -> bool:
    return bool(_LIKE_AN_ID.search(fold(name)))


def time_unit(name: str) -> TimeUnit | None:
    units = [unit for unit, words in _UNITS.items() if words.search(fold(name))]
    return units[0] if len(units) == 1 else None


def duration_unit(name: str) -> TimeUnit | None:
    """The same for a column known to hold times, where "survdays" or "fu_m" is clear too."""
    if _HORIZON.search(fold(name)):  # "time_5year" is the time to an event within five years.
        return None
    endings = (unit for unit, ending in _UNIT_ENDINGS.items() if ending.search(fold(name)))
    return time_unit(name) or next(endings, None)


def may_be_time(name: str) -> bool:
    """Whether nothing in a header says that it is the time of something other than a sample."""
    return not _NOT_A_VISIT.search(_SINCE.sub("", fold(name)))


def is_of_collection(name: str) -> bool:
    return bool(_COLLECTION.search(fold(name)))


def is_date_of_last(name: str) -> bool:
    """As "date_of_last_vl" is."""
    rest = re.sub(r"\blast\b", "", fold(name))
    return rest != fold(name) and is_date(rest) and may_be_time(rest)


def is_visit_label(name: str) -> bool:
    return bool(_VISIT_LABEL.fullmatch(fold(name)))


def time_rank(name: str) -> int:
    """How likely a column is to hold the time of a sample, by its header; 0 if it says nothing."""
    words = _SINCE.sub("", fold(name))  # "Days since start" is no start date.
    if is_visit_label(words):
        return 1
    if words == "event date":  # DHIS2 calls a visit an event.
        return 2
    dated = is_date(words) or bool(re.fullmatch("collected|drawn|sampled", words))
    if not may_be_time(name) or not (dated or time_unit(words) or _CLOCK.search(words)):
        return 0
    if _PROCESSING.search(words):
        return 2
    if dated:
        return 6 if _COLLECTION.search(words) else 5
    return 4 if time_unit(words) else 1 if "visit" in words else 3


def is_wholly_a_time(name: str) -> bool:
    """Whether every word of a header is one of time, as those of "bp_dia" are not."""
    rest = _SINCE.sub("", fold(name))
    for words in (*_UNITS.values(), _CLOCK, _OWN_TIME_WORDS):
        rest = words.sub("", rest)
    return not rest.strip()
