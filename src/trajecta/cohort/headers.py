"""Headers as they may be shown. A visit's header may hold its date."""

import re
from collections.abc import Iterable

_GAP, _YEAR = r"[-_./ ]", r"(?:19|20)\d\d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
    r"|ene|fev|abr|avr|mai|ago|okt|dic|dez)"
)
_FORMS = [
    rf"{_YEAR}(?:{_GAP}\d\d?){{1,2}}",
    rf"\d\d?{_GAP}(?:\d\d?{_GAP}(?:{_YEAR}|\d\d)|{_YEAR})",
    r"\d{6,}",
    rf"(?:\d{{1,4}}{_GAP}?|(?<![a-z])){_MONTH},?{_GAP}?\d{{1,4}}(?:,?{_GAP}{_YEAR})?",
]
# The digits of CD4 and log10 start no date.
_DATE = re.compile(rf"(?i)(?<!\d)(?<!cd)(?<!log)(?:{'|'.join(_FORMS)})(?:[ T]\d\d:[\d:]+)?(?!\d)")


def holds_a_date(text: str) -> bool:
    """Whether text holds a whole date. A band such as "2010-14" or "50-100000" is none."""
    return any(len(re.findall(r"\d+|[^\W\d_]+", found)) > 2 for found in _DATE.findall(text))


def undated(header: str) -> str:
    return _DATE.sub("(date)", header)


def undated_apart(headers: Iterable[str]) -> dict[str, str]:
    """Each header without its date, and numbered if it then equals an earlier one."""
    shown: dict[str, str] = {}
    for at, header in enumerate(dict.fromkeys(headers)):
        text = undated(header)
        shown[header] = f"{text} {at + 1}" if text in shown.values() else text
    return shown
