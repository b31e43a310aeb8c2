"""Recognise a table's layout, and find where its results stand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trajecta.cohort.plan import RowRule, Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.columns import sources_of_columns
from trajecta.reading.detect.companions.quantities import is_unit_column
from trajecta.reading.detect.draft import Draft
from trajecta.reading.detect.standards import STANDARDS, UNKNOWN_DATES, Standard
from trajecta.reading.detect.tests import sources_of_tests
from trajecta.reading.words import names


@dataclass(frozen=True)
class Layout:
    name: str
    sources: list[Source]
    test_columns: list[str] = field(default_factory=list)
    rules: list[RowRule] = field(default_factory=list)

    @property
    def is_wide(self) -> bool:
        return self.name == "a column per visit"


def standards_of(draft: Draft) -> list[Standard]:
    """The standards whose columns the table has. IeDEA's two tables are often merged."""
    find = draft.table.find
    found = [
        standard
        for standard in STANDARDS
        if all(map(find, (standard.id, standard.result, *standard.tests[:1])))
        and any(map(find, filter(None, (*standard.times, standard.days))))
    ]
    return found[:1] if found and found[0].tests else found


def find_layout(draft: Draft, patient: str | None, known: list[Source]) -> Layout:
    if not draft.table.has_header:
        source = draft.wanted[0].source("result", None, time=["day"])
        return Layout("a row per patient", known or [source])
    if standards := standards_of(draft):
        return _of_standards(draft, standards, known)
    long = _row_per_result(draft, known)
    if long and long.sources:
        return long
    sources = sources_of_columns(draft, patient, [source for source in known if not source.tests])
    if not sources:
        return long or Layout("a row per patient", [])
    is_wide = any(source.visit for source in sources) or _has_several_times(sources)
    return Layout("a column per visit" if is_wide else "a row per visit", sources)


def _has_several_times(sources: Sequence[Source]) -> bool:
    timed = {(source.marker, *source.time) for source in sources if source.time}
    return len(timed) > len({marker for marker, *_ in timed})


def _row_per_result(draft: Draft, known: list[Source]) -> Layout | None:
    table, options = draft.table, draft.options
    known = [source for source in known if source.tests]
    test = draft.stated(options.test, "test")
    result = draft.stated(options.result, "result")
    tests = list(draft.known.test_columns) if known else draft.free(names.is_test)
    results = [known[0].column] if known else draft.free(names.is_result)
    if test:
        tests = [test]
    if result:
        results = [result]
    if not tests or not results:
        return None
    numeric = [header for header in results if names.result_form(header) == "numbers"]
    plain = [header for header in results if names.result_form(header) is None]
    mains = numeric or plain or results
    units = [header for header in table.header if is_unit_column(header)]
    sources = sources_of_tests(draft, tests, mains[0], units, known)
    if sources:
        draft.only(mains, "the result", "result")
        # A number's column is blank, or holds a stand-in, where the result is in words.
        texts = [header for header in results if header not in mains]
        if result:
            texts = [
                header
                for header in draft.unsettled(names.is_result)
                if header != result
                and looks.is_censored(looks.as_results(table.sample(header))).any()
            ]
        fresh = known[0].text_columns if known else texts
        sources = [
            source if source in known else source.changed(text_columns=fresh) for source in sources
        ]
        draft.taken |= {*tests, *results}
    return Layout("a row per result", sources, tests)


def _of_standards(draft: Draft, standards: Sequence[Standard], known: list[Source]) -> Layout:
    table = draft.table

    def present(wanted: Sequence[str]) -> list[str]:
        return [header for name in wanted if (header := table.find(name))]

    sources, rules, tests = [], [], []
    for standard in standards:
        result = draft.stated(draft.options.result, "result") or str(table.find(standard.result))
        draft.codes = {
            header: dict(words)
            for name, words in standard.codes.items()
            for header in present([name])
        } | draft.codes
        qualifiers = {
            role: next(iter(present([named])), None) if isinstance(named, str) else present(named)
            for role, named in standard.qualifiers.items()
        }
        planned = [source for source in known if source.column == result]
        tests = present(standard.tests)
        if tests:
            units = present(standard.qualifiers["unit_columns"])
            found = sources_of_tests(draft, tests, result, units, planned)
        else:
            found = (
                planned
                or [
                    wanted.source(result, None, iedea_codes=True)
                    for wanted in draft.wanted
                    if wanted.by_meaning == standard.analyte or names.same_name(wanted.name, result)
                ][:1]
            )
        time = present(standard.times)
        if standard.days and not (time and looks.filled(table.sample(time[0])).count()):
            time = present([standard.days]) or time
        for source in found:
            fresh = (
                qualifiers | {"time": time}
                if source not in planned
                else {"time": source.time or time}
            )
            sources.append(source.changed(**fresh))
        for header in present(
            [standard.date_precision] if standard.date_precision and found else []
        ):
            if draft.is_open(header):
                rules.append(
                    RowRule(
                        column=header,
                        values=list(UNKNOWN_DATES),
                        reason="no time",
                        marker=found[0].marker,
                    )
                )
        draft.taken |= {result, *tests, *time}
    return Layout(" and ".join(standard.name for standard in standards), sources, tests, rules)
