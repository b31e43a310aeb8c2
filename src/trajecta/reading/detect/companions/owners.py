"""Which results a qualifying column belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.plan import Source
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.draft import Draft
from trajecta.reading.parse.labels import Tests
from trajecta.reading.words import analytes, names
from trajecta.runtime.arrays import Bools
from trajecta.runtime.errors import option


@dataclass
class Owners:
    """A table's sources of results, while they gain their companions."""

    draft: Draft
    sources: list[Source]
    test_columns: Sequence[str]

    def mains(self) -> list[Source]:
        """Those that do not merely fill another's blanks."""
        return [source for source in self.sources if not source.where_blank]

    def analyte(self, source: Source) -> str:
        return self.draft.marker(source.marker).analyte

    def viral_loads(self) -> list[Source]:
        return [source for source in self.mains() if self.analyte(source) == "hiv_rna"]

    def named_by(self, header: str) -> list[Source]:
        """The results that a header names, by their analyte or by their own header."""
        about = None if analytes.is_plainly_other(header) else analytes.mentioned(header)
        return [
            source
            for source in self._of_same_visit(header)
            if about == self.analyte(source)
            or (not source.tests and _words(source.column) <= _words(header))
        ]

    def likeliest(self, header: str) -> list[Source]:
        """For censoring, which is a matter of viral loads before any other marker."""
        return self.named_by(header) or self.viral_loads() or self.mains()

    def of(self, header: str) -> list[Source]:
        """The results that a comparator or a unit belongs to. If that is not clear, this asks."""
        named = self.named_by(header)
        if named or analytes.mentioned(header) or self._names_another_column(header):
            return named
        mains = self._of_same_visit(header)
        if share_a_column(mains) or len({source.marker for source in mains}) == 1:
            return mains
        if viral_loads := [source for source in mains if self.analyte(source) == "hiv_rna"]:
            return viral_loads
        self.draft.ask(
            "it is not clear which marker this belongs to. Put the marker's name in its header, or "
            f"give {option('ignore', [header])}.",
            ignore=[header],
            column=header,
        )
        return []

    def may_own(self, header: str) -> bool:
        """Whether a header names no other thing than a marker that is read."""
        if analytes.is_plainly_other(header):
            return False
        return analytes.mentioned(header) is None or bool(self.named_by(header))

    def rows_of(self, sources: Sequence[Source]) -> Bools:
        table = self.draft.table
        if not self.test_columns:
            return np.ones(len(table.column(sources[0].column)), bool)
        tests = Tests.of(pl.DataFrame([table.column(header) for header in self.test_columns]))
        return tests.rows_of([test for source in sources for test in source.tests])

    def attach(self, header: str, role: str, owners: Sequence[Source]) -> None:
        """`role` is a field of Source, which holds one column or a list of them."""
        for at, source in enumerate(self.sources):
            if source not in owners:
                continue
            earlier = getattr(source, role)
            value = list(dict.fromkeys([*earlier, header])) if isinstance(earlier, list) else header
            self.sources[at] = source.changed(**{role: value})
            self.draft.taken.add(header)

    def _of_same_visit(self, header: str) -> list[Source]:
        visit = Slot.of(header).visit
        mains = self.mains()
        return [source for source in mains if Slot.of(source.column).visit == visit] or mains

    def _names_another_column(self, header: str) -> bool:
        """As "crp_sign" names "crp"."""
        others = (
            _words(other)
            for other in self.draft.table.header
            if not names.is_result(other) and not names.is_test(other)
        )
        own = _words(header)
        return any(other and other < own for other in others)


def share_a_column(sources: Sequence[Source]) -> bool:
    return len({source.column for source in sources}) == 1


def _words(header: str) -> set[str]:
    return set(names.fold(header).split())
