"""What a column's header or a test's name means."""

import re
import unicodedata
from functools import lru_cache

_TEST_CODES = {
    # LOINC
    "20447-9": "vl", "25836-8": "vl", "70241-5": "vl", "29541-0": "log10-vl",
    "24467-3": "cd4", "8123-2": "cd4-percent",
    # OMOP concepts
    "3010747": "vl", "3028167": "cd4", "3014037": "cd4-percent",
}  # fmt: skip
# Parts "PatientID" and "viralLoad", but not "mL".
WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z]{2})")
UNIT_WORDS = {
    "days": "days?|dias?|jours?|tage?|dy",
    "weeks": "weeks?|wks?|semanas?|semaines?|wochen?",
    "months": "months?|mos?|mths?|mes|meses|mois|monate?",
    "years": "years?|yrs?|anos?|annees?|jahre?",
}


def _any_word(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b")


_PERSON = "patient|pat|pt|paciente|subject|subj|person|participant|client|individual|case|doente"
_NUMBER = "id|no|nr|num|number|numero|code|codigo|identifier|identifiant|uuid|key"
_REGISTER = "ccc|art|unique|study|hospital|clinic|record|program|programme|anon|hashed"
_ID = re.compile(
    rf"(?:(?:unique|anon\w*|hashed) )?(?:(?:{_PERSON})(?: ?(?:(?:{_REGISTER}) )?(?:{_NUMBER}))?"
    rf"|(?:{_NUMBER}|n)(?: d[eou]l?)? (?:{_PERSON})|(?:record|study|ccc|art|unique) ?(?:{_NUMBER})"
    r"|id|pid|ptid|uid|usubjid|mrn|nid|ccc|identifiant|identifier)"
)
_DATE = _any_word(r"\w*date|datetime|timestamp|dt|fecha|data|datum|\w+dtc")
_CLOCK = _any_word(r"times?|timepoint|obstime|tempo|tiempo|temps|^t$|visit|visita|visite")
_UNITS = {unit: _any_word(f"(?:study|visit)?(?:{words})") for unit, words in UNIT_WORDS.items()}
_UNIT_ENDINGS = {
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
    r"|entry|entered|creat\w*|updat\w*|print\w*|analy\w*"
)
_VIRAL_LOAD = _any_word(
    r"(?:log(?:10)?)?(?:hiv1?)?(?:viral ?load|rna|[hp]?vl)(?:log(?:10)?|result|value|copies)?"
    r"|carga viral|charge virale|viruslast|cv|copies|copias|cp ml"
)
_CD4 = _any_word(r"cd ?4(?:count|abs|cells|pct|percent|perc)?|t4 helper|^cd$")
_PERCENT = re.compile(r"%|pct|perc|porc|pourc|\bpc\b|fraction|100 cells|leukocytes|lymphocytes$")
_LOG = re.compile(r"(?:\b|vl|rna)(?:log|lg)")
_COMPARATOR = _any_word(
    r"comparator|operator|op|qualifier|modifier|sign|prefix|symbol|flag|cens\w*"
)
_UNIT = _any_word("units?|uom|unidades?|unites?")
_ABOUT_A_MARKER = _any_word(
    r"limit|ll?o[dq]|status|suppress\w*|undetect\w*|cat|category|reason|type|id|method"
    r"|assay|base|baseline|previous|prev|prior|nadir|peak|ratio|cd8|sqrt|hbv|hcv|cmv|hep\w*|sars"
    r"|csf|qual|qualitative|hiv ?2|done|indication|comment\w*|justification|interpretation"
)
_TEST = re.compile(
    r"(?:lab )?(?:test|analyte|param\w*|marker|biomarker|component|concept|variable|exam\w*|loinc"
    r"|prueba|teste|analyse|observation|investigation|measure|measurement|assay|code)"
    r"(?: ?(?:name|code|cd|type|num|description))?"
)
_RESULT = re.compile(
    r"(?:(?:lab|test|obs) )?(?:results?|value|resultado|resultat|valor|valeur|aval)"
    r"(?: (?:value|text|numeric|num|cp ml|copies ml))?"
)


@lru_cache(maxsize=2**16)
def fold(name: str) -> str:
    """Lower-case words without accents or punctuation: "PatientID" gives "patient id"."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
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


def is_result_unit(name: str) -> bool:
    """Whether this names a result's unit, and not a hospital's."""
    rest = _UNIT.sub("", fold(name)).strip()
    is_about_results = rest in ("", "of measure") or is_result(rest) or is_test(rest)
    return rest != fold(name) and bool(is_about_results or mentioned_marker(rest))


def is_comparator(name: str) -> bool:
    return bool(_COMPARATOR.search(fold(name)))


def says_log(name: str) -> bool:
    return bool(_LOG.search(fold(name)))


def says_percent(name: str) -> bool:
    return bool(_PERCENT.search(fold(name)))


def time_unit(name: str) -> str | None:
    units = [unit for unit, words in _UNITS.items() if words.search(fold(name))]
    return units[0] if len(units) == 1 else None


def duration_unit(name: str) -> str | None:
    """The same for a column known to hold times, where "survdays" or "fu_m" is clear too."""
    if _HORIZON.search(fold(name)):  # "time_5year" is the time to an event within five years.
        return None
    endings = (unit for unit, ending in _UNIT_ENDINGS.items() if ending.search(fold(name)))
    return time_unit(name) or next(endings, None)


def time_rank(name: str) -> int:
    """How likely a column is to hold the time of a sample; 0 if it cannot."""
    words = _SINCE.sub("", fold(name))  # "Days since start" is no start date.
    dated = is_date(words) or bool(re.fullmatch("collected|drawn|sampled", words))
    if _NOT_A_VISIT.search(words) or not (dated or time_unit(words) or _CLOCK.search(words)):
        return 0
    if _PROCESSING.search(words):
        return 2
    if dated:
        return 6 if _COLLECTION.search(words) else 5
    return 4 if time_unit(words) else 1 if "visit" in words else 3


def mentioned_marker(name: str) -> str | None:
    """Gives "vl" or "cd4", if the name speaks of one."""
    return "cd4" if _CD4.search(fold(name)) else "vl" if _VIRAL_LOAD.search(fold(name)) else None


def coded_kind(test: str) -> str | None:
    return _TEST_CODES.get(test.strip())


def marker_kind(name: str) -> str | None:
    """Gives "vl", "log10-vl", "cd4" or "cd4-percent", if the name is that of such results."""
    marker, words = mentioned_marker(name), fold(name)
    describes = is_date(name) or time_unit(name) or _CLOCK.search(words) or _UNIT.search(words)
    if not marker or describes or is_comparator(name) or _ABOUT_A_MARKER.search(words):
        return None
    if marker == "vl":
        return "log10-vl" if says_log(name) else "vl"
    return "cd4-percent" if says_percent(name) else None if says_log(name) else "cd4"
