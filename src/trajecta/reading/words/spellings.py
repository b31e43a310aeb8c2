"""The grammar of lab results, applied to folded text whose numbers are replaced by "#"."""

import re
from typing import NamedTuple

from trajecta.cohort.marker import Status

MISSING, UNREADABLE, PLACEHOLDER, OTHER_TEST = -1, -2, -3, -4
"""What a cell can be other than a result, in place of a Status."""
BLANKS = [
    "",
    ".",
    "-",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "nat",
    "null",
    "none",
    "\\n",
    "missing",
    "unknown",
]

_NOT_DETECTED = (
    r"(?:target )?(?:not?|non|nao|nicht) ?(?:detect(?:ed|able|ee?|ado|avel)|nachweisbar)|tnd|nd|ud"
    r"|[ui]ndete[ck]?t(?:able|ed|avel)|neg(?:ative|ativo|atif|ativ)?|none detected"
    # The WHO counts a result under the limit of detection as undetectable.
    r"|(?:< ?|below )?(?:ldl|bdl|bld|llod)|(?:< ?|below )lod"
    r"|low(?:er than)? detect\w+ (?:level|limit)"
    r"|(?:below|beyond|under|<) ?(?:the )?(?:lower )?"
    r"(?:detect\w+(?: limit| level)?|limit of detection)"
)
_DETECTED = r"(?:target )?detect(?:ed|able|ee?|ado|avel)|pos(?:itive|itivo|itif|itiv)?"
_UNNAMED_LIMIT = (
    r"(?:< ?|below )?(?:blq|bloq|lloq|llq)|(?:< ?|below )(?:loq|tit(?:er|re) min)"
    r"|not quantifi(?:ed|able)|(?:below|under|<) ?(?:the )?(?:lower )?limit of quanti\w+"
)
_MISSING = re.compile(
    r"|[.?-]+|n/?\.?a\.?|nan|null|none|missing|unknown|fail(?:ed)?|invalid|error|aborted|rejected"
    r"|collect new sample|insufficient(?: sample| volume)?|poor sample quality|qns|cancell?ed"
    r"|pending|not (?:done|performed|tested|applicable)|no results?|unk|\\n"
    r"|(?:results? )?not available|(?:sample|specimen) (?:rejected|insufficient|lost)"
    r"|(?:quantity not sufficient|test not performed|tnp|clotted|ha?emoly[sz]ed)"
)
_NOISE = re.compile(
    r"\b(?:hiv|rna|viral load)\b:?|(?<![a-z])(?P<count>cop(?:ies|ias|y)?|cps?|c|kopien|cells?|cel)"
    r"(?: ?(?:/|per) ?(?:ml|[uμ]l|mm))?(?![a-z])|/ ?(?:ml|[uμ]l|mm)\b"
)
_BELOW = (
    r"<=?|=<|lt|le|inf|less than|below|under|menor (?:que|de|a)|menos de"
    r"|inferieure? a|inferior a|moins de"
)
_ABOVE = (
    r">=?|=>|gt|ge|sup|(?:more|greater) than|above|over|ma[iy]or (?:que|de|a)"
    r"|superieure? a|superior a"
)
_WORDS = rf"(?P<absent>{_NOT_DETECTED})|(?P<unnamed>{_UNNAMED_LIMIT})|(?P<detected>{_DETECTED})"
_WORD = re.compile(rf"(?<![a-z])(?:{_WORDS})(?![a-z])")
_QUANTITY = rf"(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE})|=|eq)? ?(?P<sign>[+-])?# ?(?P<log>log)?"
_ONE_NUMBER = re.compile(_QUANTITY)
_TWO_NUMBERS = re.compile(rf"{_QUANTITY} ?\((?:log ?)?[<>]?=? ?# ?(?:log)? ?\)")
_UNDER_DETECTION = re.compile(r"ldl|bdl|lod|limit|level")
_TITER_MAX = re.compile(r"(?:> ?|above )tit(?:er|re) max")


class Spelling(NamedTuple):
    status: int
    numbers: int = 0
    """With two, one is the copies and the other their logarithm."""
    negative: bool = False
    log: bool | None = None
    """Whether the number is a logarithm, where the cell itself says."""


def interpret(shape: str) -> Spelling:
    if _MISSING.fullmatch(shape):
        return Spelling(MISSING)
    in_copies = any(noise["count"] for noise in _NOISE.finditer(shape))
    text = " ".join(re.sub(r"\( *\)", " ", _NOISE.sub(" ", shape)).split())
    words = {word.lastgroup for word in _WORD.finditer(text)}
    rest = " ".join(_WORD.sub(" ", text).split()).strip(" ,;:.")
    if words:
        rest = re.sub(r"^but ?|^- | -$|\( ?\)", "", rest).strip()
        rest = re.sub(r"^\((.*)\)$", r"\1", rest).strip()
    if {"absent", "detected"} <= words:
        if not _UNDER_DETECTION.search(text):
            return Spelling(UNREADABLE)
        words = {"detected", "unnamed"}  # "Detected, < LDL"
    low = (
        Status.NOT_DETECTED
        if "absent" in words
        else Status.DETECTED_BELOW
        if "detected" in words
        else Status.BELOW
    )
    if _TITER_MAX.fullmatch(rest):
        return Spelling(Status.ABOVE)
    if not rest and words:
        return Spelling(MISSING if words == {"detected"} else low)
    rest = re.sub(r"^log ?(.*#)$", r"\1 log", rest)
    match = _ONE_NUMBER.fullmatch(rest) or _TWO_NUMBERS.fullmatch(rest)
    if not match or (words - {"detected"} and not match["below"]):
        return Spelling(UNREADABLE)
    status = low if match["below"] else Status.ABOVE if match["above"] else Status.MEASURED
    numbers = rest.count("#")
    log = False if numbers == 2 else True if match["log"] else False if in_copies else None
    return Spelling(status, numbers, match["sign"] == "-", log)
