"""Dates beside the chosen time, which could change when a result counts."""

from itertools import takewhile

from trajecta.cohort.plan import Source
from trajecta.reading.detect import times
from trajecta.reading.detect.draft import Draft
from trajecta.reading.parse.labels import is_among
from trajecta.reading.words import analytes, names
from trajecta.reading.words.spellings import BLANKS
from trajecta.runtime.errors import option

_FEW_WITHOUT_A_TIME = 0.01


def with_other_dates(draft: Draft, patient: str | None, source: Source) -> Source:
    """A plan's time is questioned too, as the plan may have been saved with the question open."""
    if len(source.time) != 1:
        return source
    if own_date := _of_last_test(draft, patient, source):
        return source.changed(time=[own_date])
    return source.changed(time=[*source.time, *_spare_times(draft, source)])


def pass_over_other_dates(draft: Draft, source: Source) -> None:
    """The user has named the time, which settles them for later files too."""
    draft.seen += [*_last_dates(draft, source), *_other_dates(draft, source)]


def _last_dates(draft: Draft, source: Source) -> list[str]:
    found = times.dates_of_last_test(draft, draft.marker(source.marker).analyte)
    return [header for header in found if draft.is_open(header) and header not in source.time]


def _other_dates(draft: Draft, source: Source) -> list[str]:
    ranks = times.ranked(draft, draft.marker(source.marker).analyte)
    found = filter(names.is_date, sorted(ranks, key=lambda header: -ranks[header]))
    return [header for header in found if draft.is_open(header) and header not in source.time]


def _of_last_test(draft: Draft, patient: str | None, source: Source) -> str | None:
    """A record of visits may carry the last result on, so that it would count at each of them."""
    (own,) = source.time
    if names.is_of_collection(own) or analytes.mentioned(own):
        return None
    for header in _last_dates(draft, source):
        if draft.is_used(header):
            return header
        if patient and times.changes(draft, patient, own) > times.changes(draft, patient, header):
            continue  # It sums up the patient, as a date of birth does.
        draft.ask(
            f"this may be the date of the result on its row, where {own!r} is only that of the "
            f"visit. Give {option('use', [header])} if so, or {option('ignore', [header])}.",
            use=[header],
            column=header,
        )
    return None


def _spare_times(draft: Draft, source: Source) -> list[str]:
    """Other dates, such as that of testing, for the results that lack their own."""
    table = draft.table
    (own,) = source.time
    others = _other_dates(draft, source) if names.is_date(own) else []
    spares = list(filter(draft.is_used, others))
    # One that is used settles all that rank below it.
    rivals = list(takewhile(lambda header: header not in spares, others))
    if not rivals or not (lacks_time := is_among(table.column(own), BLANKS)).any():
        return spares
    has_result = ~is_among(table.column(source.column), BLANKS)
    for header in rivals:
        rescued = (lacks_time & has_result & ~is_among(table.column(header), BLANKS)).sum()
        if rescued > _FEW_WITHOUT_A_TIME * has_result.sum():
            draft.ask(
                f"{rescued:,} results have a date here, and none in {own!r}. Give "
                f"{option('use', [header])} to take it for them, or {option('ignore', [header])} "
                "to leave them out.",
                use=[header],
                column=header,
            )
            return []
    return spares
