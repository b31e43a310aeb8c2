"""Work out one table's plan. What an earlier plan settled stands, and the rest is detected."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from trajecta.cohort.plan import Source, TablePlan, TimeUnit
from trajecta.reading.detect import earlier, ids, looks, times
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.companions import with_companions
from trajecta.reading.detect.draft import Draft
from trajecta.reading.detect.layouts import Layout, find_layout, standards_of
from trajecta.reading.detect.other_dates import pass_over_other_dates, with_other_dates
from trajecta.reading.detect.rows import row_rules
from trajecta.reading.sources.header import looks_like_data
from trajecta.reading.words import analytes, names
from trajecta.runtime.errors import option, quoted


def detect_table(draft: Draft) -> TablePlan | None:
    """The plan, or None if open questions leave too little to read the table by."""
    table, options, known = draft.table, draft.options, draft.known
    draft.codes |= {
        header: words for name, words in known.codes.items() if (header := table.find(name))
    }
    id_columns = ["id"] if not table.has_header else _standard_id(draft) or ids.id_by_name(draft)
    draft.taken |= set(id_columns)
    stated_time = draft.stated(options.time, "time")
    draft.taken |= {stated_time} if stated_time else set()
    layout = find_layout(draft, id_columns[-1] if id_columns else None, earlier.sources(draft))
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
    sources = [earlier.with_stored_form(draft, source) for source in sources]
    sources = with_companions(draft, sources, patient, layout.test_columns)
    rules = [*earlier.rules(draft), *layout.rules, *row_rules(draft, sources, layout.test_columns)]
    if not id_columns or not all(source.time or source.visit for source in sources):
        return None
    used = [header for source in sources for header in (source.column, *source.qualifiers)]
    seen = [*known.seen, *draft.seen, *used, *(rule.column for rule in layout.rules)]
    return TablePlan(
        layout=layout.name,
        id=id_columns,
        test_columns=layout.test_columns,
        time_unit=_time_unit(draft, known, sources),
        date_order=options.date_order or known.date_order,
        decimal=options.decimal or known.decimal,
        visits=known.visits,
        codes={header: words for header, words in draft.codes.items() if header in used},
        seen=list(dict.fromkeys(seen)),
        results=sources,
        leave_out=rules,
    )


def _time_unit(draft: Draft, known: TablePlan, sources: Sequence[Source]) -> TimeUnit | None:
    if draft.options.time_unit:
        return draft.options.time_unit
    # A stored unit holds for a renamed column too, unless that names its own.
    renamed = {header for source in sources for header in source.time} - set(known.time_columns)
    if known.time_unit and not any(map(names.duration_unit, renamed)):
        return known.time_unit
    return None if draft.table.has_header else "days"


def _standard_id(draft: Draft) -> list[str]:
    standards = standards_of(draft)
    is_said = draft.options.id or len(draft.known.id) > 1
    return [str(draft.table.find(standards[0].id))] if standards and not is_said else []


def _with_times(
    draft: Draft, layout: Layout, patient: str | None, stated: str | None
) -> list[Source]:
    if stated and not layout.is_wide:
        for source in layout.sources:
            pass_over_other_dates(draft, source)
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
    if layout.is_wide or standards_of(draft) or not draft.table.has_header:
        return sources
    firsts = {(one.marker, *one.time): one for one in reversed(sources)}
    settled = {key: with_other_dates(draft, patient, one).time for key, one in firsts.items()}
    return [one.changed(time=settled[one.marker, *one.time]) for one in sources]


def is_of_patients(draft: Draft, plan: TablePlan | None) -> bool:
    """Whether a table has a row per patient, and nothing that looks like a result."""
    table = draft.table
    if (
        plan is None
        or any(map(analytes.mentioned, draft.free()))
        or any(map(names.is_result, draft.free()))
    ):
        return False
    ids = pl.DataFrame([table.column(header) for header in plan.id]).drop_nulls()
    has_a_time = any(map(names.is_of_collection, draft.free(names.is_date)))
    return len(ids) == ids.n_unique() > 0 and not has_a_time


def ask_for_markers(draft: Draft) -> None:
    """Say that nothing was found, and offer what the table does hold."""
    table, named = draft.table, [wanted.name for wanted in draft.wanted if not wanted.plan.optional]
    if table.sample(table.header[0]).is_empty() and not looks_like_data(table.header):
        raise table.error("there are no rows under the header. Check that the export finished.")
    what = f"marker {quoted(named)}" if named else "viral load or CD4"
    with_kind = option("markers", {"NAME": "KIND"})
    text = f"no {what} was found. Name each with {option('markers', ['NAME'])}, or {with_kind}."
    if named:  # The name itself is wrong, so no further option could settle it.
        tests = f" Its tests are {quoted(draft.tests)}." if draft.tests else table.listing()
        draft.ask(f"no {what} was found. Check {option('markers')}.{tests}")
        return
    if draft.tests:
        draft.ask(f"{text} Its tests are {quoted(draft.tests)}.", markers={draft.tests[0]: None})
        return
    stems: dict[str, list[str]] = defaultdict(list)
    for header in draft.free(lambda header: not names.is_id(header)):
        slot = Slot.of(header)
        stems[slot.stem if slot.visit else header].append(header)
    offers: list[dict[str, str | None]] = []
    for stem, headers in stems.items():
        parsed = looks.as_results(table.sample(headers[0]))
        name = stem if len(headers) > 1 else headers[0]
        if looks.could_be_results(table.sample(headers[0])) and looks.is_censored(parsed).any():
            offers.insert(0, {name: "vl" if names.is_result(name) else None})
        elif len(headers) > 2 or names.is_result(name):
            offers.append({name: None})
    hint = f" Its cells suggest {option('markers', offers[0])}." if offers else ""
    draft.ask(f"{text}{hint}{table.listing()}", markers=next(iter(offers), {"NAME": None}))
