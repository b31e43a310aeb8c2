"""What every step of reading one table needs at hand."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from trajecta.cohort.plan import MarkerPlan, TablePlan
from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.numbers import Marks
from trajecta.reading.questions import Questions
from trajecta.reading.sources.table import Table


@dataclass(frozen=True)
class Reading:
    table: Table
    plan: TablePlan
    markers: Mapping[str, MarkerPlan]
    options: ReadOptions
    questions: Questions

    @property
    def marks(self) -> Marks:
        return Marks(self.options.decimal, self.plan.decimal, self.table.decimal)

    def cells(self, header: str) -> pl.Expr:
        """A column of the loaded rows."""
        return pl.col(self.table.keys[header])
