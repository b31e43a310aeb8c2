"""A per-patient column with some of its values, as in "outcome=Died,Transferred out"."""

from dataclasses import dataclass

import polars as pl

from trajecta.results.tabulation import as_text
from trajecta.runtime.arrays import Bools
from trajecta.runtime.errors import TrajectaError, option, quoted


@dataclass(frozen=True)
class Condition:
    column: str
    values: list[str]

    @classmethod
    def parse(cls, definition: str) -> Condition:
        column, _, listed = definition.partition("=")
        return cls(column, listed.split(","))

    def holds(self, cells: pl.Series) -> Bools:
        wanted = pl.Series(self.values).str.strip_chars()
        if cells.dtype == pl.String:
            cells = cells.str.to_lowercase()
            wanted = wanted.str.to_lowercase()
            if cells.drop_nulls().is_in(["true", "false"]).all():
                wanted = wanted.replace({"1": "true", "0": "false"})
        wanted = wanted.cast(cells.dtype, strict=False)
        return cells.is_in(wanted.implode()).fill_null(False).to_numpy()

    def check(self, cells: pl.Series, parameter: str) -> None:
        """A code may be absent from one cohort, but an absent word is likelier a slip."""
        found = cells.drop_nulls().unique().sort()
        absent = [one for one in self.values if not Condition("", [one]).holds(found).any()]
        if absent and (absent == self.values or cells.dtype == pl.String):
            raise TrajectaError(
                f"No patient has {self.column}={absent[0]}. Check the value in "
                f"{option(parameter)}. The column has {quoted(as_text(found), 8)}."
            )
