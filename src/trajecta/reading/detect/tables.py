"""Work out one table's plan. What an earlier plan settled stands, and the rest is detected."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from trajecta.cohort.plan import ReadPlan, Source, TablePlan
from trajecta.reading.detect import ids, looks, times
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.companions import with_companions
from trajecta.reading.detect.draft import Draft
from trajecta.reading.detect.layouts import Layout, find_layout, standards_of
from trajecta.reading.detect.rows import row_rules
from trajecta.reading.questions import option
from trajecta.reading.sources.header import looks_like_data
from trajecta.reading.sources.table import Table
from trajecta.reading.words import names
from trajecta.runtime.errors import quoted


def closest_plan(table: Table, plan: ReadPlan) -> TablePlan:
    """The plan of the kind of table that this is, or else an empty one."""

    def likeness(known: TablePlan) -> tuple[int, float]:
        results = sum(table.find(source.column) is not None for source in known.results)
        found = [table.find(name) is not None for name in known.columns]
        return min(results, 1), float(np.mean(found)) if found else 0.5

    best = max(plan.tables, key=likeness, default=TablePlan())
    return best if any(likeness(best)) else TablePlan()


def detect_table(draft: Draft) -> TablePlan | None:
    """The plan, or None if open questions leave too little to read the table by."""
    table, options, known = draft.table, draft.options, draft.known
    draft.codes |= {
        header: words for name, words in known.codes.items() if (header := table.find(name))
    }
    id_columns = ["id"] if not table.has_header else _standard_id(draft) or ids.id_by_name(draft)
    draft.taken |= set(id_columns)
    stated_time = draft.stated(options.time, "--time")
    draft.taken |= {stated_time} if stated_time else set()
    layout = find_layout(draft, id_columns[-1] if id_columns else None, _planned_sources(draft))
    draft.taken |= {source.column for source in layout.sources}
    draft.found = bool(layout.sources)
    if not id_columns:
        keys = [stated_time] if stated_time else list(times.ranked(draft, None))
        is_per_patient = layout.is_wide or not (layout.sources or keys)
        id_columns = ids.id_by_cells(
            draft, is_per_patient, [*keys, *layout.test_columns] if keys else []
        )
        draft.taken |= set(id_columns)
    patient = id_columns[-1] if id_columns else None

    sources = _with_times(draft, layout, patient, stated_time)
    draft.taken |= {header for source in sources for header in source.time}
    sources = [_with_stored_form(draft, source) for source in sources]
    sources = with_companions(draft, sources, patient, layout.test_columns)
    planned_rules = [
        rule.changed(column=header)
        for rule in known.leave_out
        if (header := table.find(rule.column))
    ]
    rules = [*planned_rules, *layout.rules, *row_rules(draft, sources, layout.test_columns)]
    if not id_columns or not all(source.time or source.visit for source in sources):
        return None
    used = [header for source in sources for header in (source.column, *source.qualifiers)]
    # A stored unit holds for a renamed column too, unless that names its own.
    renamed = {header for source in sources for header in source.time} - set(known.time_columns)
    keeps_times = not any(map(names.duration_unit, renamed))
    return TablePlan(
        layout=layout.name,
        id=id_columns,
        test_columns=layout.test_columns,
        time_unit=options.time_unit
        or (known.time_unit if keeps_times else None)
        or ("days" if not table.has_header else None),
        date_order=options.date_order or known.date_order,
        decimal=options.decimal or known.decimal,
        visits=known.visits,
        codes={header: words for header, words in draft.codes.items() if header in used},
        seen=list(
            dict.fromkeys(
                [*known.seen, *draft.seen, *used, *(rule.column for rule in layout.rules)]
            )
        ),
        results=sources,
        leave_out=rules,
    )


def _standard_id(draft: Draft) -> list[str]:
    standards = standards_of(draft)
    is_said = draft.options.id or len(draft.known.id) > 1
    return [str(draft.table.find(standards[0].id))] if standards and not is_said else []


def _planned_sources(draft: Draft) -> list[Source]:
    """The plan's sources that this table has, and that no option overrides."""
    table, options, known = draft.table, draft.options, draft.known
    kept = {wanted.name for wanted in draft.wanted if not wanted.is_stated}
    has_tests = bool(known.test_columns) and all(map(table.find, known.test_columns))
    if options.test or options.result or (known.test_columns and not has_tests):
        draft.known = known.changed(seen=[])
        return []

    def present(headers: Sequence[str]) -> list[str]:
        return [header for name in headers if (header := table.find(name))]

    def one(name: str | None) -> str | None:
        return table.find(name) if name else None

    draft.known = known.changed(test_columns=present(known.test_columns))
    sources = [
        source.changed(
            column=header,
            time=present(source.time),
            unit_columns=present(source.unit_columns),
            flag_columns=present(source.flag_columns),
            text_columns=present(source.text_columns),
            note_columns=present(source.note_columns),
            lower_limit_column=one(source.lower_limit_column),
            upper_limit_column=one(source.upper_limit_column),
            where_blank=one(source.where_blank),
        )
        for source in known.results
        if source.marker in kept and (header := table.find(source.column))
    ]
    if len({source.visit for source in sources}) == 1 < len({old.visit for old in known.results}):
        sources = []  # This is no table of visits, though it shares a header with one.
    # What was settled for a source that is now dropped must be found again.
    found = {(source.marker, source.column) for source in sources}
    dropped = [old for old in known.results if (old.marker, one(old.column)) not in found]
    loose = {
        name for source in dropped for name in (source.column, *source.tests, *source.qualifiers)
    }
    draft.known = draft.known.changed(seen=[name for name in known.seen if name not in loose])
    return [
        source
        for source in sources
        if all(map(draft.is_not_ignored, (source.column, *source.tests)))
    ]


def _with_times(
    draft: Draft, layout: Layout, patient: str | None, stated: str | None
) -> list[Source]:
    if stated and not layout.is_wide:
        return [source.changed(time=[stated]) for source in layout.sources]
    chosen = {source.marker: source.time for source in layout.sources if source.time}
    by_analyte: dict[str, list[str]] = {}
    sources = []
    for source in layout.sources:
        if not source.time and not source.visit:
            analyte = draft.marker(source.marker).analyte
            if source.marker not in chosen and analyte not in by_analyte:
                header = times.time_column(draft, patient, analyte)
                by_analyte[analyte] = [header] if header else []
            source = source.changed(time=chosen.get(source.marker) or by_analyte[analyte])
        sources.append(source)
    return sources


def _with_stored_form(draft: Draft, source: Source) -> Source:
    """A column that is new keeps the form of the plan's, if its name gives none.

    Its cells still have the last word, where they are plainly copies or counts.
    """
    planned = [
        old
        for table in draft.options.plan.tables
        for old in table.results
        if old.marker == source.marker
    ]
    forms = {old.stored_as for old in planned if not old.where_blank}
    is_stated = any(wanted.is_stated and wanted.name == source.marker for wanted in draft.wanted)
    if source.stored_as or is_stated or len(forms) != 1 or forms <= {None, "value"}:
        return source
    return source.changed(stored_as=forms.pop())


def ask_for_markers(draft: Draft) -> None:
    """Say that nothing was found, and offer what the table does hold."""
    table, named = draft.table, [wanted.name for wanted in draft.wanted if not wanted.plan.optional]
    if table.sample(table.header[0]).is_empty() and not looks_like_data(table.header):
        raise table.error("there are no rows under the header. Check that the export finished.")
    what = f"marker {quoted(named)}" if named else "viral load or CD4"
    text = f"no {what} was found. Name each with --marker NAME, or --marker NAME=KIND."
    if draft.tests:
        draft.ask(f"{text} Its tests are {quoted(draft.tests)}.", "--marker", draft.tests[0])
        return
    stems: dict[str, list[str]] = defaultdict(list)
    for header in draft.free(lambda header: not names.is_id(header)):
        slot = Slot.of(header)
        stems[slot.stem if slot.visit else header].append(header)
    offers: list[str] = []
    for stem, headers in stems.items():
        parsed = looks.as_results(table.sample(headers[0]))
        name = stem if len(headers) > 1 else headers[0]
        if looks.could_be_results(table.sample(headers[0])) and looks.is_censored(parsed).any():
            offers.insert(0, f"{name}=vl" if names.is_result(name) else name)
        elif len(headers) > 2 or names.is_result(name):
            offers.append(name)
    hint = f" Its cells suggest {option('--marker', offers[0])}." if offers else ""
    draft.ask(f"{text}{hint}{table.listing()}", "--marker", next(iter(offers), "NAME"))
