"""The units of viral load and of CD4 counts."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from trajecta.cohort.plan import Analyte

_NO_UNIT = re.compile(r"[-.?]*|n/?a|null|none|unknown|nounits?|notapplicable")
_LOG = re.compile(r"(?:log|lg)_?(?:10)?")
_PERCENT = re.compile(r"%.*|percent\w*|pct|ratio|fraction\w*|(?:cells)?/100\w*|1")
_COPIES = r"cop(?:ies|ie|ias|ia|y|)|cps?|c|kopien|kopier|eq"
_CELLS = r"cells?|cellules|celulas|cels?|zellen|count|#|n|lymphocytes"
_QUANTITY = re.compile(
    rf"(?:[x*]?(?:10[*^e]|e)(?P<power>\d+)|x?10(?P<bare_power>[369])|x?(?P<thousand>1000)"
    rf"|(?P<word>k|thou(?:sands?)?|th|mil|giga|g|mega|m(?=/l)))?[x*]?(?:hiv1?)?(?:rna)?"
    rf"(?:(?P<copies>{_COPIES})|(?P<cells>{_CELLS}))?(?:/(?P<volume>ml|l|nl|ul|mcl|mm3|cmm|cumm|mmc))?"
)
_WORD_POWERS = {"giga": 9, "g": 9, "mega": 6, "m": 6}
_MICROLITRES = {"l": 1e6, "ml": 1e3, "nl": 1e-3}
_SPELLED = {
    "millilit(?:er|re)": "ml",
    "microlit(?:er|re)|cubicmillimet(?:er|re)|mm\\^3|cu\\.mm": "ul",
    "lit(?:er|re)": "l",
    "per(?!cent)|por": "/",
    "^ui": "iu",
}


class Unit(NamedTuple):
    key: str
    """The same for all spellings, and without any "log". It is empty if no unit is named."""
    is_log: bool


@lru_cache(maxsize=2**12)
def parse_unit(text: str) -> Unit:
    # Normalising alone would turn 10⁹ into 109.
    text = re.sub("(?<=10)([⁰¹²³⁴⁵⁶⁷⁸⁹]+)", r"^\1", text).replace("\u00d7", "x")
    text = unicodedata.normalize("NFKD", text).casefold().replace("\u03bc", "u")
    key = "".join(c for c in text if not (c.isspace() or c in "()[]{}" or unicodedata.combining(c)))
    is_log = bool(_LOG.search(key))
    key = _LOG.sub("", key)
    for spelling, short in _SPELLED.items():
        key = re.sub(spelling, short, key)
    return Unit("" if _NO_UNIT.fullmatch(key) else key, is_log)


def is_share(key: str) -> bool:
    return bool(_PERCENT.fullmatch(key))


def is_copies(key: str) -> bool:
    quantity = _QUANTITY.fullmatch(key)
    return bool(quantity and quantity["copies"])


def standard_factor(analyte: Analyte, key: str) -> float | None:
    """What brings this unit to copies/mL, cells/µL or percent, if that is known."""
    if analyte == "cd4_percent":
        return 1.0 if key.startswith(("%", "percent", "pct")) else None
    quantity = _QUANTITY.fullmatch(key)
    if analyte not in ("hiv_rna", "cd4") or not quantity:
        return None
    if quantity["cells"] if analyte == "hiv_rna" else quantity["copies"] not in (None, "c"):
        return None
    word = quantity["word"] or quantity["thousand"]
    power = int(
        quantity["power"] or quantity["bare_power"] or (_WORD_POWERS.get(word, 3) if word else 0)
    )
    if power > 12:
        return None
    standard = _MICROLITRES["ml"] if analyte == "hiv_rna" else 1
    volume = _MICROLITRES.get(quantity["volume"], 1) if quantity["volume"] else standard
    return 10.0**power * standard / volume
