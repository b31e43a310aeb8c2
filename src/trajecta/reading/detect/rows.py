"""The rows that are no results of a marker: voided ones, and those of another specimen."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from trajecta.cohort.plan import VOIDED, RowRule, Source
from trajecta.reading.detect.draft import Draft
from trajecta.reading.parse.labels import NO, YES, Tests, folded_labels
from trajecta.reading.words import analytes, names
from trajecta.reading.words.spellings import BLANKS
from trajecta.runtime.errors import option, quoted

_OF = r"(?:(?:is|was|obs|row|record|result|sample|specimen|test|order|lab|vl) )*"
_VOID = (
    r"void(?:ed)?|deleted|cancell?ed|rejected|invalid|retracted|(?:entered[- _])?in[- _]error"
    r"|annulee?|rejetee?|supprimee?|(?:anula|rechaza|cancela|rejeita|elimina|invali)d[oa]"
)
_VOIDED = re.compile(rf"{_OF}(?:{_VOID})(?: flag| yn| ind)?")
_VALID = re.compile(rf"{_OF}valid(?: flag| yn| ind)?")
_STATUS = re.compile(rf"{_OF}(?:status|statut|estado|qc)(?: result| status)?|(?:lb|mb|cp)stat")
_WITHDRAWN = re.compile(rf"{_VOID}|fail(?:ed)?")
_WHEN_OR_WHY = re.compile(
    r"date voided|voided (?:by|on|at)|deleted (?:at|on)|(?:void|rejection) reason"
)
_SPECIMEN = re.compile(
    r"(?:vl )?(?:(?:specimen|sample|spec) ?(?:type|source|material|matrix)(?: name| desc)?"
    r"|specimen|fluid|matrix|material|compartment|(?:lb|mb|cp)spec"
    r"|type of (?:sample|specimen)|tipo (?:de )?(?:amostra|muestra))"
)
_BLOOD = re.compile(
    r"plasma|blood|serum|\b(?:edta|dbs|dps|psc|ppt|wb|bld|pl|ser|venous|sang\w*|soro|suero)\b"
)
_MOST_SPECIMENS = 30


def row_rules(draft: Draft, sources: Sequence[Source], tests: Sequence[str]) -> list[RowRule]:
    if not sources:
        return []
    return [*_voided(draft), *_other_specimens(draft, sources, tests)]


def _values(draft: Draft, header: str, cells: pl.Series) -> list[str]:
    """The values in a column that no plan has settled."""
    found = sorted(set(folded_labels(cells.unique())) - {*BLANKS, header.lower()})
    return [value for value in found if draft.is_open(f"{header}={value}")]


def _voided(draft: Draft) -> Iterator[RowRule]:
    for header in draft.free():
        words = names.fold(header)
        if _WHEN_OR_WHY.fullmatch(words) and draft.is_open(header):
            draft.seen.append(header)
            yield RowRule(column=header, values=["*"], reason=VOIDED)
        is_flag = _VOIDED.fullmatch(words) or _VALID.fullmatch(words)
        if not (is_flag or _STATUS.fullmatch(words)) or not draft.is_open(header):
            continue
        found = _values(draft, header, draft.table.column(header))
        out = [value for value in found if _WITHDRAWN.fullmatch(value)]
        if is_flag:
            out += [value for value in found if value in (NO if _VALID.fullmatch(words) else YES)]
            if unknown := [value for value in found if value not in (*YES, *NO, *out)]:
                draft.ask(
                    f"this may mark rows to leave out, but {quoted(unknown, 3)} is neither yes nor "
                    "no. List the values under leave_out in a plan, or give "
                    f"{option('ignore', [header])}.",
                    ignore=[header],
                    column=header,
                )
        draft.seen += [f"{header}={value}" for value in out]
        if out:
            yield RowRule(column=header, values=list(out), reason=VOIDED)


def _names_specimens(draft: Draft, header: str) -> bool:
    if _SPECIMEN.fullmatch(names.fold(header)):
        return True
    values = draft.table.sample(header).drop_nulls().unique()
    if len(values) > _MOST_SPECIMENS or names.is_test(header):
        return False
    known = [_BLOOD.search(value.lower()) or analytes.is_other_specimen(value) for value in values]
    return 2 * sum(map(bool, known)) >= max(1, len(values))


def _other_specimens(
    draft: Draft, sources: Sequence[Source], tests: Sequence[str]
) -> Iterator[RowRule]:
    table = draft.table
    for header in draft.unsettled(partial(_names_specimens, draft)):
        index = Tests.of(pl.DataFrame([table.column(name) for name in tests])) if tests else None
        for marker in dict.fromkeys(source.marker for source in sources):
            cells = table.column(header)
            if index:
                cells = cells.filter(
                    index.rows_of([test for s in sources if s.marker == marker for test in s.tests])
                )
            everything = set(folded_labels(cells.unique())) - {*BLANKS, header.lower()}
            if len(everything) > _MOST_SPECIMENS or (
                len(everything) > 5 and 2 * len(everything) > len(cells)
            ):
                break  # These are the specimens' numbers.
            if rule := _specimens_of(draft, marker, header, sorted(everything)):
                yield rule


def _specimens_of(draft: Draft, marker: str, header: str, found: list[str]) -> RowRule | None:
    """Blood is read. So is one other specimen, if the user named a marker that has no other."""
    if len(found) == 1 and (
        marker in draft.options.markers or draft.marker(marker).analyte == "other"
    ):
        return None
    has_blood = any(map(_BLOOD.search, found))
    out: list[str | float] = []
    for value in found:
        is_other = analytes.is_other_specimen(value) and (
            has_blood or draft.marker(marker).analyte != "other"
        )
        if not draft.is_open(f"{header}={value}") and value not in map(
            str.casefold, draft.options.plan.ignore
        ):
            continue
        if draft.is_used(value):
            draft.seen.append(f"{header}={value}")
        elif is_other or not draft.is_open(value):
            out.append(value)
            draft.seen.append(f"{header}={value}")
        elif not _BLOOD.search(value) and len(found) > 1:
            draft.ask(
                f"some results of {marker!r} are of the specimen {value!r}. Give "
                f"{option('use', [value])} to read them with the others, or "
                f"{option('ignore', [value])}.",
                ignore=[value],
                column=header,
            )
    return (
        RowRule(column=header, values=out, reason="another specimen", marker=marker)
        if out
        else None
    )
