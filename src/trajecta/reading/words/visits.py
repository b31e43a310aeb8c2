"""Visits as headers and cells name them: ``vl_6``, ``cd4_week12``, ``vl_2018_1``, "Week 24"."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from trajecta.cohort.days import TimeAxis, days_since_1970
from trajecta.cohort.plan import TimeUnit
from trajecta.reading.words import names

_LETTER_UNITS: dict[str, TimeUnit] = {
    "d": "days",
    "j": "days",
    "w": "weeks",
    "m": "months",
    "y": "years",
}
_UNIT = "|".join([*names.UNIT_WORDS.values(), *_LETTER_UNITS, "visit", "v", "t"])
_BASELINE = "baseline|base|bl|basal|enrol+ment|entry|inclusion|inicial|initiale"
_LABEL = (
    rf"(?:(?<![a-z])(?P<before>{_UNIT})(?:-|[ _.]*))?(?P<number>(?:(?<=[ _])-)?\d+(?:[ _.-]\d+)*)"
    rf"(?:[ _]*(?P<after>{_UNIT})(?![a-z]))?|(?<![a-z])(?:{_BASELINE})"
)
_FORMS = [
    re.compile(rf"(?P<stem>.+?)[ _.(-]*?(?:{_LABEL})\)?"),
    re.compile(rf"(?:{_LABEL})[ _.-]+(?P<stem>.+)"),
]
_ROLE = re.compile(
    r"(?i)[ _.-]+(?:(?:[a-z]+[ _.-]?)?date(?:[ _.-][a-z]+)?|dt|result|value|copies|count)$"
)
_CELL_FILLER = re.compile(r"_arm_\d+$|(?<![a-z])(?:follow[ _-]?up|fu|study|scheduled)(?![a-z])")
_NUMBERED_VISIT = re.compile(r"(?<![a-z])(?:visit|v)[ _.]*\d*(?![a-z])")
_GLUED_BASELINE = re.compile(r"(?i)^b(?:l|ase)?(?=(?:vl|cd4|rna)$)")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_AND_YEAR = re.compile(rf"(?i)(?<![a-z])({'|'.join(_MONTHS)})[a-z]*[ _.-]?((?:19|20)\d\d)$")
HYPHENATED = re.compile(rf"(?i)(?<![a-z])(?:{_UNIT})-\d")
"""In "d-14" the hyphen may be a minus or may only part the words."""
_OWN_DIGITS = re.compile(r"cd4|log_?10|hiv[-_]?1|mm3")
_MASK = str.maketrans("0123456789", "ABCDEFGHIJ")


@dataclass(frozen=True, order=True)
class Visit:
    parts: tuple[float, ...]
    unit: TimeUnit | None

    def __str__(self) -> str:
        """As `parse_visit` reads it."""
        numbers = "-".join(f"{part:.12g}" for part in self.parts)
        return f"{numbers} {self.unit}" if self.unit else numbers

    def place(self) -> tuple[float, TimeAxis]:
        """The visit's number, and the axis that it lies on before any unit is applied."""
        if len(self.parts) == 1:
            return self.parts[0], "numbers"
        if len(self.parts) == 3 and self.parts[0] > 1900:
            with suppress(ValueError, OverflowError):
                return days_since_1970(date(*map(int, self.parts))), "dates"
        # The same in every file, so that files with different visits interleave.
        return sum(part / 1e4**rank for rank, part in enumerate(self.parts)), "order"


def split_visit(header: str) -> tuple[str, Visit] | None:
    """Part a header into the name of what was measured and the visit."""
    spaced = names.WORD_BREAK.sub(" ", names.without_accents(header).strip())
    spaced = _GLUED_BASELINE.sub("baseline ", spaced)
    spaced = _MONTH_AND_YEAR.sub(_as_date, spaced)
    text = spaced.lower()
    masked = _OWN_DIGITS.sub(lambda own: own[0].translate(_MASK), text)
    match = next(filter(None, (form.fullmatch(masked) for form in _FORMS)), None)
    if not match:
        return _split_before_role(spaced)
    number, word = match["number"] or "0", match["before"] or match["after"] or ""
    is_decimal = re.fullmatch(r"-?\d{1,3}\.\d+|-\d+", number)
    parts = [number] if is_decimal else re.findall(r"\d+", number)
    visit = Visit(tuple(map(float, parts)), _LETTER_UNITS.get(word) or names.time_unit(word))
    stem = (spaced if len(spaced) == len(text) else text)[slice(*match.span("stem"))]
    return stem.rstrip(" _.-"), visit


def _split_before_role(header: str) -> tuple[str, Visit] | None:
    """In "vl1_date" and "VL 2 result" the visit stands in the middle."""
    role = _ROLE.search(header)
    parts = split_visit(header[: role.start()]) if role else None
    return (parts[0] + role[0], parts[1]) if role and parts else None


def _as_date(month_and_year: re.Match[str]) -> str:
    month, year = month_and_year.groups()
    return f"{year}-{_MONTHS.index(month.lower()) + 1}-15"


def parse_visit(label: str) -> Visit | None:
    """The visit that a whole cell names, such as "Week 24", "month_6_arm_1" or "Baseline"."""
    if HYPHENATED.search(label):
        return None
    text = _CELL_FILLER.sub(" ", label.lower())
    # In "Visit 3 (Week 24)" and "Baseline (Day 1)" the time says more than the rest.
    timed = re.sub(r"baseline", " ", _NUMBERED_VISIT.sub(" ", text))
    for attempt in (timed, _NUMBERED_VISIT.sub(" ", text), text):
        parts = split_visit("x " + attempt.strip(" _.:,()").removeprefix("- "))
        if parts and parts[0] == "x":
            return parts[1]
    return None
