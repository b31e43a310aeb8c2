"""Find the time of each sample. Its header proposes, and its cells check."""

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.plan import TimeUnit
from trajecta.reading.detect import looks
from trajecta.reading.detect.draft import Draft
from trajecta.reading.words import analytes, names
from trajecta.reading.words.visits import parse_visit
from trajecta.runtime.errors import quoted

_OF_A_DATE, _OF_COLLECTION = 5, 6
_FEWEST_TO_JUDGE = 10
_CALENDAR: tuple[TimeUnit, ...] = ("years", "months")


def ranked(draft: Draft, analyte: str | None) -> dict[str, int]:
    """The columns whose headers could be this analyte's time. One that names it ranks highest."""
    ranks = {}
    for header in draft.free(names.time_rank):
        about = analytes.mentioned(header)
        if about is None or about == (analyte or "").removesuffix("_percent"):
            ranks[header] = names.time_rank(header) + (_OF_COLLECTION if about else 0)
    return ranks


def time_column(draft: Draft, patient: str | None, analyte: str) -> str | None:
    table = draft.table
    ranks = ranked(draft, analyte)
    if max(ranks.values(), default=0) < _OF_A_DATE and (parts := _parts_of_a_date(draft, ranks)):
        draft.ask(f"its dates are in parts, in {quoted(parts)}. Join them into one column.")
        return None
    if patient and len(ranks) > 1:
        ranks = {
            header: rank for header, rank in ranks.items() if changes(draft, patient, header)
        } or ranks
    sure = {
        header: rank for header, rank in ranks.items() if not _is_belied(draft, patient, header)
    }
    best = [header for header, rank in sure.items() if rank == max(sure.values())]
    is_weak = (
        bool(best) and max(sure.values()) <= 1 and not _has_timed_labels(table.sample(best[0]))
    )
    by_cells = _by_cells(draft, patient) if patient and (not best or is_weak) else []
    if is_weak:  # A visit's number is only an order, and any real time is better.
        by_cells = [header for header in by_cells if header not in best and _is_real(draft, header)]
        best = by_cells if len(by_cells) == 1 else best
    elif not best:
        best = by_cells
    best = best or dates_of_last_test(draft, analyte)
    hints = list(ranks)
    if patient and not best:
        ages = draft.free(lambda header: "age" in names.fold(header).split())
        hints += [age for age in ages if _rises(draft, patient, age)]
    return draft.only(_finest(draft, best), "the time of the sample", "time", hints)


def dates_of_last_test(draft: Draft, analyte: str) -> list[str]:
    return [
        header
        for header in draft.free(names.is_date_of_last)
        if analytes.mentioned(header) == analyte.removesuffix("_percent")
    ]


def _parts_of_a_date(draft: Draft, ranks: dict[str, int]) -> list[str]:
    """Columns of the calendar's year and month, of which neither alone is the time."""
    by_unit = {names.time_unit(header): header for header in ranks}
    if "years" not in by_unit or "months" not in by_unit:
        return []
    years, months = (looks.as_numbers(draft.table.sample(by_unit[unit])) for unit in _CALENDAR)
    if years is None or months is None or np.nanmin(years) < 1900 or np.nanmax(months) > 12:
        return []
    return [header for unit, header in by_unit.items() if unit]


def changes(draft: Draft, patient: str, header: str) -> bool:
    """The first rows mostly show it. If a large file is shuffled, only all of them do."""
    table = draft.table
    return looks.changes_within(
        table.sample(patient), table.sample(header)
    ) or looks.changes_within(table.column(patient), table.column(header))


def _is_belied(draft: Draft, patient: str | None, header: str) -> bool:
    """A header such as "bp_dia" or "dose_day" has a word of time, and numbers that are none."""
    if names.is_visit_label(header):
        return not any(map(parse_visit, draft.table.sample(header).drop_nulls().unique().head(50)))
    if patient is None or names.is_date(header) or names.is_wholly_a_time(header):
        return False
    cells, patients = draft.table.sample(header), draft.table.sample(patient)
    if looks.as_numbers(cells) is None or looks.holds_dates(cells):
        return False
    has_evidence = len(patients) - patients.n_unique() >= _FEWEST_TO_JUDGE
    return has_evidence and not _rises(draft, patient, header)


def _rises(draft: Draft, patient: str, header: str) -> bool:
    numbers = looks.as_numbers(draft.table.sample(header))
    return numbers is not None and looks.runs_like_time(draft.table.sample(patient), numbers)


def _has_timed_labels(cells: pl.Series) -> bool:
    visits = map(parse_visit, cells.drop_nulls().unique().head(50))
    return any(visit and visit.unit for visit in visits)


def _is_real(draft: Draft, header: str) -> bool:
    return bool(names.duration_unit(header)) or looks.holds_dates(draft.table.sample(header))


def _by_cells(draft: Draft, patient: str) -> list[str]:
    """Dates that change within patients; or else labels, or numbers that run like time."""
    table = draft.table
    free = [
        header
        for header in draft.free(names.may_be_time)
        if not analytes.mentioned(header) or looks.holds_dates(table.sample(header))
    ]
    dated = [header for header in free if looks.holds_dates(table.sample(header))]
    if dated := [header for header in dated if changes(draft, patient, header)]:
        return dated
    patients = table.sample(patient)
    has_evidence = len(patients) - patients.n_unique() >= _FEWEST_TO_JUDGE
    with_unit = [
        header
        for header in free
        if (names.duration_unit(header) and _rises(draft, patient, header))
        or (_has_timed_labels(table.sample(header)) and changes(draft, patient, header))
    ]
    return with_unit or [
        header for header in free if has_evidence and _rises(draft, patient, header)
    ]


def _finest(draft: Draft, headers: list[str]) -> list[str]:
    """Of "day" and "week" that tell the same time, the more exact."""
    units = [names.duration_unit(header) for header in headers]
    if len(headers) < 2 or None in units or len(set(units)) < len(units):
        return headers
    numbers = [looks.as_numbers(draft.table.sample(header)) for header in headers]
    columns = [own for own in numbers if own is not None]
    if len(columns) < len(headers):
        return headers
    per = np.array([DAYS_PER[str(unit)] for unit in units])
    days = np.column_stack(columns) * per
    days = days[~np.isnan(days).any(axis=1)]
    agree = len(days) >= _FEWEST_TO_JUDGE and np.median(np.ptp(days, axis=1)) <= per.max()
    return [headers[int(per.argmin())]] if agree else headers
