"""What an earlier plan settles for a new table."""

from collections.abc import Sequence

import numpy as np

from trajecta.cohort.plan import ReadPlan, RowRule, Source, TablePlan
from trajecta.reading.detect.draft import Draft
from trajecta.reading.sources.table import Table


def closest_plan(table: Table, plan: ReadPlan) -> TablePlan:
    """The plan of the kind of table that this is, or else an empty one."""

    def likeness(known: TablePlan) -> tuple[int, float]:
        results = sum(table.find(source.column) is not None for source in known.results)
        found = [table.find(name) is not None for name in known.columns]
        return min(results, 1), float(np.mean(found)) if found else 0.5

    best = max(plan.tables, key=likeness, default=TablePlan())
    return best if any(likeness(best)) else TablePlan()


def sources(draft: Draft) -> list[Source]:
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
    planned = [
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
    was_wide = len({old.visit for old in known.results}) > 1
    if was_wide and len({source.visit for source in planned}) == 1:
        planned = []  # This is no table of visits, though it shares a header with one.
    # What was settled for a source that is now dropped must be found again.
    found = {(source.marker, source.column) for source in planned}
    dropped = [old for old in known.results if (old.marker, one(old.column)) not in found]
    loose = {
        name for source in dropped for name in (source.column, *source.tests, *source.qualifiers)
    }
    draft.known = draft.known.changed(seen=[name for name in known.seen if name not in loose])
    return [
        source
        for source in planned
        if all(map(draft.is_not_ignored, (source.column, *source.tests)))
    ]


def rules(draft: Draft) -> list[RowRule]:
    """The plan's rules for rows to leave out, where this table has their column."""
    return [
        rule.changed(column=header)
        for rule in draft.known.leave_out
        if (header := draft.table.find(rule.column))
    ]


def with_stored_form(draft: Draft, source: Source) -> Source:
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
