"""Which analyte a test or a column is of.

A name is taken only if its code is listed or every word of it is known. The list of other things
takes nothing away from that: it only spares a question about what is plainly something else.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from trajecta.cohort.plan import Analyte, StoredAs
from trajecta.reading.words.names import fold
from trajecta.reading.words.units import is_share, parse_unit, standard_factor


class Meaning(NamedTuple):
    analyte: Analyte
    certainty: Literal["known", "similar", "other"] = "known"
    """A similar name has an unknown word. An "other" one mentions the analyte, but is not it."""
    stored_as: StoredAs | None = None
    unit: str | None = None
    is_text: bool = False
    """Whether it holds words such as "not detected" for a test whose numbers stand elsewhere."""
    is_vague: bool = False
    """Whether it is only "CV", "RNA" or "copies", which other things are called too."""


_LOAD, _LOG_LOAD = Meaning("hiv_rna"), Meaning("hiv_rna", stored_as="log10")
# LOINC, from the eCQM value set "HIV Viral Load Tests"; OMOP's concepts; CDISC's test codes.
_CODES = {
    code: meaning
    for codes, meaning in [
        ("20447-9 21008-8 21333-0 25836-8 41515-8 48511-0 48551-6 59419-2 70241-5", _LOAD),
        ("104781-0 3010747 3038207", _LOAD),
        ("29539-4 29541-0 41514-1 41516-6 48510-2 48552-4 51780-5 104762-0 3026532", _LOG_LOAD),
        ("10351-5 23876-6 62469-2", Meaning("hiv_rna", unit="IU/mL")),
        ("69354-9 25835-0", Meaning("hiv_rna", "other")),
        ("24467-3 8127-3 3028167 TLYH", Meaning("cd4")),
        ("8123-2 3014037 TLYHLY", Meaning("cd4_percent")),
    ]
    for code in codes.split()
}


def _words(listed: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{'|'.join(listed.split())})(?!\S)".replace("~", " "))


_GLUED = (
    r"hiv1|hiv|vih1|vih|viral|v?load|rna|[hp]?vl|log10|log|lg|ln|sqrt|cd4|cd3|counts?|cnt|abs|cells?"
    r"|percent|pct|perc|result|value|cop(?:ies|ie|y)|quant|qual|qn|qt|num|pcr|plasma|ly"
)
_LOAD_WORDS = _words(
    "v(?:iral)?~?loads? [hp]?vl carga~viral charge~virale? carica~virale viruslast vir[ae]+mia"
)
_VAGUE_WORDS = _words("rna arn cv cop(?:ies|ie|y|ias) cps?~ml")
_HIV = _words("human~immunodeficiency~virus(?:~1)? (?:hiv|vih)(?:~?1|~type~1|~i)?")
_QUANTIFIED = _words(r"quant\w* qn qt pcr naa naat bdna load log\w*")
_CD4 = _words("cd~?4 t4~(?:helper|cells?|count) t~?(?:lym~)?help(?:er)? helper~t ^cd$")
_CT = _words("ct cq cycle~threshold")
_COMMON = r"""
    results? resultados? resultats? values? valor valeur levels? nivo tests? labs? laboratory assay
    num numeric raw final current latest recent most measured measurement observed total text coded
    plasma\w* serum ser pl plas blood bld sangre sangue sang whole edta dbs specimen unspecified
    in of by per with and or the de do da del des du en em na no deprecated panel
    quant\w* qn qt method routine poc volume
"""
_KNOWN = {
    "hiv_rna": _words(
        _COMMON
        + r"""pcr rt qpcr real time realtime naa naat nat probe detection amplification target
        signal bdna nasba tma molecular genetics biologia ml mls c cp cps ultra\w* sensitive us
        standard reflex count roche abbott cobas taqman ampliprep amplicor alinity(?:~m)? m2000
        aptima hologic panther (?:gene)?xpert gene cepheid versant nuclisens monitor dx v2 ncnc"""
    ),
    "cd4": _words(
        _COMMON
        + r"""counts? cnt abs absolu\w* cells? cel celulas cellules t lt b t4 helper cd3 positive
        pos lymph\w* lym linfocitos contagem recuento conteo taux numeration zellzahl zellen ul
        mcl mm3 cmm mm~3 flow cytometry facs pima ncnc"""
    ),
    "ct": _words(_COMMON + r"pcr rt qpcr gene n e orf1ab sars cov 2"),
}
_SPECIMENS = r"""
    csf lcr liquor cerebr\w* [cs]\w*rachidien spinal fluid semen seminal sperme urine orina urina
    saliva milk vaginal cervic\w* rectal tissue marrow bal lavage stool sputum swab
"""
_OTHER_SPECIMENS = _words(_SPECIMENS)
_OTHER_THINGS = _words(
    _SPECIMENS
    + r"""\w+virus hep\w* h[abcde]v vh[abcde] cmv ebv epstein bkv? jcv? hsv\d? vzv hhv\d? hpv vph
    htlv\d? ttv rsv sars covid\w* influenza measles dengue zika hbs\w* siv (?:hiv|vih)~?2
    hiv~type~2 dna adn ab ag antibod\w* antigen\w* anticorp\w* p24 elisa eia blot rapid\w*
    geno\w* resist\w* tropism sequenc\w* subtype integrase mutation\w* presence eid
    cd~?(?!4\b|3\b)\d+[a-z]{0,2} cd4cd8\w* ratio
    rapport relacao naive memory activated regulatory hla ccr\d"""
)
# A column with one of these words says something about a result, and holds none.
_ABOUT_RESULTS = _words(
    r"""\w*date dt fecha datum days? weeks? months? years? (?<!real~)time visit limits? ll?o[dq]
    status suppress\w* supp undetect\w* detectable cat category group grp class range stage
    reason type id number no$ base baseline bl previous prev prior nadir peak max min mean median
    change diff delta slope done indication comments? notes? justification interpretation flag
    cens\w* comparator operator op qualifier modifier sign prefix symbol units? uom due eligib\w*
    order\w* request\w* high low failure (?:lt|gt)~?\d+ under\d* over\d* below\d* above\d* is has
    complete site facility machine platform instrument kit communication ever"""
)
_LOGS: dict[StoredAs, re.Pattern[str]] = {
    "ln": _words("ln natural~log log~e loge"),
    "log10": _words("log~10 log10 log lg lncnc"),
    "sqrt": _words("sqrt square~root root sq"),
}
_QUALITATIVE = _words(r"qual\w* ql")
_PERCENT = _words(r"% pct pc percent\w* porc\w* pourc\w* perc fraction nfr ly relative")
_PER_CELLS = re.compile(r"(?i)/ ?(?:100 ?)?(?:cells?|lymph\w*|leu[ck]ocytes)\b")
_OF_A_SUBSET = re.compile(r"(?i)cd ?4 ?\+? ?[/:+] ?8|cd[34]-(?:cd|$)")
_DETECTION_LIMIT = re.compile(r"(?:detection limit|\bdl)(?: \d+)+(?: log)?(?: copies ml)?")
_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_INTERNATIONAL = _words("(?:iu|ui)(?:~ml)? units~volume a~cnc")


def of_code(code: str) -> Meaning | None:
    return _CODES.get(code)


@lru_cache(maxsize=2**14)
def recognise(name: str, is_header: bool = False) -> Meaning | None:
    """What a name means, or None if it has nothing to do with any analyte that is known."""
    if coded := _CODES.get(name):
        return coded
    words = _split(name)
    analyte = _mentioned(words)
    if analyte is None:
        return None
    name, unit = _without_unit(name, analyte)
    words = _DETECTION_LIMIT.sub(" ", _split(name))
    if analyte == "hiv_rna" and _INTERNATIONAL.search(words):
        words, unit = _INTERNATIONAL.sub(" ", words), "IU/mL"
    is_other = _OTHER_THINGS.search(words) and analyte != "ct"
    if is_other or _OF_A_SUBSET.search(name) or (is_header and _ABOUT_RESULTS.search(words)):
        return Meaning(analyte, "other")

    stored_as = next((form for form, said in _LOGS.items() if said.search(words)), None)
    is_text = bool(_QUALITATIVE.search(words))
    is_load = bool(_LOAD_WORDS.search(words))
    if is_text and not (is_load or is_header):  # A test for infection, not a viral load.
        return Meaning(analyte, "other")
    is_vague = analyte == "hiv_rna" and not is_load and not _HIV.search(words)
    rest = words
    for known in (*_LOGS.values(), _QUALITATIVE, *_OWN_WORDS[analyte], _KNOWN[analyte]):
        rest = known.sub(" ", rest)
    if analyte == "cd4" and (_PERCENT.search(words) or _PER_CELLS.search(name) or unit == "%"):
        analyte, unit, rest = "cd4_percent", None, re.sub("100|leu[ck]ocytes", "", rest)
    if not rest.strip():
        return Meaning(analyte, "known", stored_as, unit, is_text, is_vague)
    if analyte == "ct" or (is_vague and not is_header):
        return None
    return Meaning(analyte, "similar", stored_as, unit, is_vague=is_vague)


_OWN_WORDS = {"hiv_rna": (_HIV, _LOAD_WORDS, _VAGUE_WORDS), "cd4": (_CD4, _PERCENT), "ct": (_CT,)}


def mentioned(name: str) -> Analyte | None:
    """The analyte that a name speaks of, as "vl_date" does."""
    return _mentioned(_split(name))


def is_plainly_other(name: str) -> bool:
    """Whether a name is of another virus, another kind of test, or a specimen other than blood."""
    return bool(_OTHER_THINGS.search(_split(name)))


def is_other_specimen(name: str) -> bool:
    return bool(_OTHER_SPECIMENS.search(_split(name)))


def says_count(label: Sequence[str]) -> bool:
    """Whether a test's code or name says that its CD4 is a count."""
    is_coded = any(_CODES.get(part) for part in label)
    return is_coded or bool(
        re.search(r"\b(?:abs\w*|counts?|cnt|volume)\b", _split(" ".join(label)))
    )


def is_nucleic_acid(name: str) -> bool:
    """Whether "not detected" is surely this marker's low end."""
    return bool(re.search(r"\b(?:[rd]na|arn|adn|load|vl|copies)\b", _split(name)))


def _mentioned(words: str) -> Analyte | None:
    if _CD4.search(words) or re.search(r"cd4[a-z]", words):
        return "cd4"
    if _CT.search(words):
        return "ct"
    is_of_hiv = _HIV.search(words) and _QUANTIFIED.search(words)
    return (
        "hiv_rna" if is_of_hiv or _LOAD_WORDS.search(words) or _VAGUE_WORDS.search(words) else None
    )


@lru_cache(maxsize=2**14)
def _split(name: str) -> str:
    """Folded words, with "hiv1rna" and "cd4count" taken apart."""
    words = (
        " ".join(re.findall(_GLUED, word)) if re.fullmatch(f"(?:{_GLUED})+", word) else word
        for word in fold(name[:200]).split()
    )
    return " ".join(words)


def _without_unit(name: str, analyte: Analyte) -> tuple[str, str | None]:
    """Take a unit such as "(10^9/L)" out of a name. The standard unit counts as none."""
    ending = re.search(r"\S+$", name)
    for found in filter(None, [*_IN_BRACKETS.finditer(name), ending]):
        text = found[found.lastindex or 0]
        key, is_log = parse_unit(text)
        if "/" not in key and key != "%":
            continue
        factor = standard_factor(analyte, key)
        if factor or (analyte == "cd4" and is_share(key)):
            rest = f"{name[: found.start()]} {'log' * is_log} {name[found.end() :]}"
            own = " copies" * (analyte == "hiv_rna")
            return rest + own, "%" if factor is None else None if factor == 1 else text
    return name, None
