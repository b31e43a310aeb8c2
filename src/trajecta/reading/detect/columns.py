"""Results in columns of their own: one for each marker, or one for each visit of it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.draft import FOUND_AS, Draft, Wanted, matching
from trajecta.reading.words import analytes, names
from trajecta.reading.words.analytes import Meaning
from trajecta.reading.words.spellings import MISSING
from trajecta.reading.words.visits import HYPHENATED, Visit, split_visit
from trajecta.runtime.errors import option, quoted

_NOW = ("current", "latest", "recent")
_WHICH = re.compile(
    rf"\b({'|'.join(_NOW)}|last|previous|prior|first|second|third|initial|repeat)\b"
)
_ANTIGEN = re.compile(r"cd ?\d{1,3}")
_HIGHEST_LOG10 = 8.5


@dataclass(frozen=True)
class Slot:
    """A header, parted into what it holds and which visit's."""

    header: str
    stem: str
    visit: Visit | str | None
    """A word such as "previous" names a visit too, but gives it no time."""

    @staticmethod
    @lru_cache(maxsize=2**14)
    def of(header: str) -> Slot:
        words = names.fold(header)
        if not _ANTIGEN.fullmatch(words) and (parts := split_visit(header)):
            return Slot(header, *parts)
        which = _WHICH.search(words)
        return (
            Slot(header, _WHICH.sub("", words), which[0]) if which else Slot(header, header, None)
        )

    @property
    def meaning(self) -> Meaning | None:
        return analytes.recognise(self.stem, is_header=True)

    def whole(self) -> Slot:
        return Slot(self.header, self.header, None)


def sources_of_columns(draft: Draft, patient: str | None, known: list[Source]) -> list[Source]:
    """The known sources, and one for each further column of a wanted marker."""
    sources = list(known)
    draft.taken |= {source.column for source in known}
    for wanted in draft.wanted:
        planned = [source for source in known if source.marker == wanted.name]
        headers = draft.free() if wanted.name in draft.options.markers else draft.unsettled()
        slots = [slot for slot in map(Slot.of, headers) if draft.is_not_ignored(slot.stem)]
        plain, series = _candidates(draft, wanted, slots, bool(planned))
        is_wide = (
            any(source.visit for source in planned) or len({tuple(s.time) for s in planned}) > 1
        )
        if series and (is_wide or _is_a_series(draft, patient, plain, series)):
            own = _of_visits(draft, wanted, [*plain, *series])
        elif is_wide:
            own = []
        else:
            own = _of_one_time(draft, wanted, plain, next(iter(planned), None))
        draft.taken |= {source.column for source in own}
        if wanted.by_meaning and not _is_found_by_label(wanted, [*planned, *own]):
            _ask_about_similar(draft, wanted, [*planned, *own])
        sources += own
    return sources


def _is_found_by_label(wanted: Wanted, sources: Sequence[Source]) -> bool:
    return wanted.by_label and any(
        names.same_name(wanted.name, source.column) for source in sources
    )


def _candidates(
    draft: Draft, wanted: Wanted, slots: list[Slot], is_planned: bool
) -> tuple[list[Slot], list[Slot]]:
    """The marker's columns that name no visit, and those that do."""
    visited = [slot for slot in slots if slot.visit is not None]
    plain, series = [], []
    if wanted.by_label:
        plain = [
            slots[at].whole() for at in matching(wanted.name, [[slot.header] for slot in slots])
        ]
        series = [visited[at] for at in matching(wanted.name, [[slot.stem] for slot in visited])]
        series = [slot for slot in series if slot.whole() not in plain]
    is_generic = FOUND_AS.get(wanted.name) == wanted.plan.analyte
    is_found = plain or series or (is_planned and wanted.by_label)
    if not wanted.by_meaning or (is_found and not is_generic):
        return plain, series

    def is_it(slot: Slot) -> bool:
        meaning = slot.meaning
        if meaning and (draft.is_used(slot.stem) or draft.is_used(slot.header)):
            # A date or a flag that names the marker is used in a role of its own.
            holds_results = meaning.certainty != "other" or (
                not names.is_date(slot.header)
                and looks.could_be_results(draft.table.sample(slot.header))
            )
            return meaning.analyte == wanted.by_meaning and holds_results
        is_known = meaning and meaning.certainty == "known" and not meaning.is_text
        if not (meaning and is_known and meaning.analyte == wanted.by_meaning):
            return False
        return not meaning.is_vague or looks.could_be_results(draft.table.sample(slot.header))

    series = list(dict.fromkeys([*series, *filter(is_it, visited)]))
    is_one_of_several = {
        slot.header for slot in series if len(series) > 1 and slot.visit not in _NOW
    }
    found = [
        slot.whole()
        for slot in slots
        if slot.header not in is_one_of_several and is_it(slot.whole())
    ]
    if plain:  # Named outright, it has no rival; but its logarithms may still fill its blanks.
        found = [slot for slot in found if slot.meaning and slot.meaning.stored_as]
    return list(dict.fromkeys([*plain, *found])), series


def _is_a_series(draft: Draft, patient: str | None, plain: list[Slot], series: list[Slot]) -> bool:
    """Beside a column of its own, "baseline_vl" is a patient's trait if patients have many rows."""
    if len({slot.header for slot in (*plain, *series)}) < 2:
        return False
    if not any(looks.could_be_results(draft.table.sample(slot.header)) for slot in series):
        return not plain
    is_numbered = sum(isinstance(slot.visit, Visit) for slot in series) > 1
    if not plain and is_numbered:
        return True
    if patient is None:
        return is_numbered
    ids = draft.table.column(patient).drop_nulls()
    return ids.n_unique() >= 0.95 * len(ids)


def _of_one_time(
    draft: Draft, wanted: Wanted, slots: list[Slot], first: Source | None = None
) -> list[Source]:
    """The first column, and the others where that is blank. Values come before logarithms."""
    table = draft.table
    if len(slots) > 1 or first:
        plausible = [slot for slot in slots if looks.could_be_results(table.sample(slot.header))]
        slots = plausible if plausible or first else slots
    sources = [_checked_for_ln(draft, wanted.source(slot.header, slot.meaning)) for slot in slots]
    sources.sort(key=lambda source: source.stored_as is not None)
    first = first or next(iter(sources), None)
    if first is None:
        return []
    spares = [source for source in sources if source is not first]
    rivals = [
        source.column
        for source in spares
        if (source.stored_as or "value") == (first.stored_as or "value")
        and _disagree(draft, first, source)
    ]
    if rivals:
        draft.ask(
            f"each of {quoted([first.column, *rivals])} could be the marker {wanted.name!r}, and "
            f"they disagree. Pass over all but one, as with {option('ignore', [rivals[0]])}.",
            ignore=rivals,
        )
    spares = [source.changed(where_blank=first.column) for source in spares]
    return [first, *spares] if first in sources else spares


def _checked_for_ln(draft: Draft, source: Source) -> Source:
    """R calls the natural logarithm "log", and no viral load has a log10 of 9."""
    if (
        source.stored_as != "log10"
        or "10" in source.column
        or draft.marker(source.marker).analyte == "other"
    ):
        return source
    values = looks.as_results(draft.table.sample(source.column)).values
    values = values[values > 0]
    highest = _HIGHEST_LOG10 if draft.marker(source.marker).analyte == "hiv_rna" else 4
    is_natural = len(values) and (values > highest).mean() > 0.05 and np.median(values) < 20
    return source.changed(stored_as="ln") if is_natural else source


def _disagree(draft: Draft, one: Source, other: Source) -> bool:
    a, b = (looks.as_results(draft.table.column(source.column)) for source in (one, other))
    both = (a.status == Status.MEASURED) & (b.status == Status.MEASURED)
    return bool((np.abs(a.values - b.values)[both] > 0.5).any())


def _of_visits(draft: Draft, wanted: Wanted, slots: list[Slot]) -> list[Source]:
    by_visit: dict[Visit | str | None, list[Slot]] = defaultdict(list)
    hyphenated = {slot.header for slot in slots if HYPHENATED.search(slot.header)}
    is_minus = any(
        isinstance(slot.visit, Visit) and slot.visit.parts[0] and slot.header not in hyphenated
        for slot in slots
    )
    for slot in {slot.header: slot for slot in slots}.values():
        if is_minus and slot.header in hyphenated and isinstance(slot.visit, Visit):
            slot = replace(slot, visit=Visit((-slot.visit.parts[0],), slot.visit.unit))
        by_visit[slot.visit].append(slot)
    draft.taken |= {slot.header for slot in slots}
    clocks = _time_columns(draft, wanted)
    is_timed = any(visit in clocks for visit in by_visit if visit is not None)
    if not is_timed:
        _ask_about_dates(draft, list(by_visit))
    sources = []
    for visit, own in by_visit.items():
        when: dict[str, object]
        if is_timed and visit in clocks:
            when = {"time": [clocks[visit]]}
        elif not is_timed and (own_time := _time_in_header(own[0], list(by_visit))):
            when = {"visit": str(own_time)}
        else:
            why = (
                "other visits have a column of times, but not this one"
                if is_timed
                else "its header gives no time"
            )
            header = own[0].header
            remedy = f"Put its time in the file or in a plan, or give {option('ignore', [header])}."
            draft.ask(f"{why}. {remedy}", ignore=[header], column=header)
            continue
        sources += [source.changed(**when) for source in _of_one_time(draft, wanted, own)]
    return sources


def _ask_about_dates(draft: Draft, visits: Sequence[Visit | str | None]) -> None:
    """Where headers only count the visits, as many columns of dates must be their times."""
    if any(isinstance(visit, Visit) and visit.unit for visit in visits):
        return
    dated = draft.unsettled(lambda header: names.is_date(header) and names.may_be_time(header))
    dated = [header for header in dated if looks.holds_dates(draft.table.sample(header))]
    if len(dated) >= len(visits) > 1:
        draft.ask(
            f"{quoted(dated, 3)} may be the visits' dates, but their headers do not say whose. "
            "Number them as the results are, as in date_1 and vl_1; or pair them in a plan; or "
            f"give {option('ignore')} with each.",
            ignore=dated,
        )


def _time_columns(draft: Draft, wanted: Wanted) -> dict[Visit | str | None, str]:
    """Each visit's likeliest column of times. No column of results is free to be one."""
    ranked = []
    for slot in map(Slot.of, draft.free()):
        about = analytes.mentioned(slot.stem)
        if names.time_rank(slot.stem) > 1 and about in (
            None,
            wanted.plan.analyte.removesuffix("_percent"),
        ):
            ranked.append((about is not None, names.time_rank(slot.stem), slot.header, slot.visit))
    return {visit: header for *_, header, visit in sorted(ranked, key=lambda entry: entry[:3])}


def _time_in_header(slot: Slot, visits: Sequence[Visit | str | None]) -> Visit | None:
    if isinstance(slot.visit, Visit):  # In "Month 6" the stem is the unit.
        return Visit(slot.visit.parts, slot.visit.unit or names.time_unit(slot.stem))
    others = [visit for visit in visits if isinstance(visit, Visit)]
    if slot.visit is not None or any(
        len(visit.parts) > 1 or visit.parts[0] <= 0 or visit.parts[0] > 1900 for visit in others
    ):
        return None
    # Beside vl_m6 a bare vl is the baseline, and beside vl2 and vl3 it is the first.
    numbers = sorted(visit.parts[0] for visit in others if not visit.unit)
    return Visit((1.0 if numbers[:2] == [2, 3] else 0.0,), None)


def _ask_about_similar(draft: Draft, wanted: Wanted, sources: Sequence[Source]) -> None:
    """Ask about a column with an unknown word, if it could add results."""
    table = draft.table
    stems: dict[str, None] = {}
    for slot in map(Slot.of, draft.unsettled()):
        slot = slot.whole() if isinstance(slot.visit, str) else slot
        meaning = slot.meaning
        if not (
            meaning and meaning.analyte == wanted.by_meaning and meaning.certainty == "similar"
        ):
            continue
        cells = table.sample(slot.header)
        if not looks.could_be_results(cells):
            continue
        is_spare = (
            bool(sources)
            and not (
                (looks.as_results(table.column(slot.header)).status >= 0)
                & (looks.as_results(table.column(sources[0].column)).status == MISSING)
            ).any()
        )
        is_wide = any(Slot.of(source.column).visit for source in sources) and len(sources) > 1
        # "RDW-CV" is nothing to ask about, unless it reads like a viral load or stands among them.
        if meaning.is_vague and not (is_wide or looks.is_censored(looks.as_results(cells)).any()):
            continue
        if is_wide or not is_spare:
            stems[slot.stem if slot.visit else slot.header] = None
    for stem in stems:
        if draft.is_open(stem):
            draft.ask_about_similar("column", stem, wanted, "but not all of its name is known")
