"""Find each result's unit, and what brings it to the marker's."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.plan import STANDARD_UNITS, MarkerPlan, Source
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.results import SAID_LOG, SAID_VALUE, UNSAID, Parsed
from trajecta.reading.sources.table import distinct, trimmed
from trajecta.reading.words.spellings import OTHER_TEST, UNREADABLE
from trajecta.reading.words.units import is_share, parse_unit, standard_factor
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.errors import option, quoted


@dataclass(frozen=True)
class Conversion:
    factors: Floats
    unit: str | None
    """The marker's unit, which the results of an analyte that we do not know have named."""

    @classmethod
    def of(
        cls, reading: Reading, source: Source, parsed: Parsed, cells: pl.DataFrame, counts: Ints
    ) -> Conversion:
        """This also marks in `parsed` what the units say: a logarithm, or another test."""
        marker = reading.markers[source.marker]
        columns = [trimmed(column) for column in cells.select(pl.selectors.starts_with("unit"))]
        if not (columns or source.unit or parsed.units.count()):
            return cls(np.ones(len(counts)), marker.unit)
        named, index = distinct(pl.DataFrame([parsed.units.alias("cell"), *columns]))
        units = [_chosen([*row, source.unit], marker) for row in named.rows()]
        has_number = (parsed.status >= 0) & (np.nan_to_num(parsed.values) != 0)
        uses = np.bincount(index, counts * has_number, len(units))
        used = Counter[str]()
        for unit, count in zip(units, uses, strict=True):
            used[unit] += int(count)
        used = Counter(
            {unit: count for unit, count in used.items() if count and parse_unit(unit).key}
        )
        own = marker.unit or STANDARD_UNITS.get(marker.analyte)
        without_factor = [unit for unit in sorted(used) if _factor(unit, marker, None) is None]
        own = own or max(without_factor, key=used.__getitem__, default=None)

        factors = np.ones(len(counts))
        for at, unit in enumerate(units):
            rows, (key, is_log) = index == at, parse_unit(unit)
            factor = _factor(unit, marker, own)
            if marker.analyte == "cd4" and factor is None and is_share(key):
                parsed.status[rows] = OTHER_TEST
            elif (
                factor is None
                and used[unit] == 1
                and named["cell"][at]
                and marker.analyte != "other"
            ):
                parsed.status[rows] = UNREADABLE  # One cell's slip.
            elif factor is None and used[unit] and _is_in_doubt(unit, used, marker):
                _ask(reading, source, unit, own, used)
            factors[rows] = factor or 1
            if (is_log and marker.analyte == "hiv_rna") or (factor or 1) != 1:
                parsed.scale[rows & (parsed.scale == UNSAID)] = SAID_LOG if is_log else SAID_VALUE
            elif key and source.stored_as == "log10":  # A row in copies, of a test in logarithms.
                parsed.scale[rows & (parsed.scale == UNSAID) & (parsed.values > 10)] = SAID_VALUE
        return cls(factors, own)

    def apply(self, parsed: Parsed) -> None:
        converted = self.factors != 1
        with np.errstate(over="ignore"):
            products = parsed.values[converted] * self.factors[converted]
        # 0.804 thousand must be just the 804 that another lab writes.
        parsed.values[converted] = pl.Series(products).round_sig_figs(12).to_numpy()


def _chosen(names: list[str | None], marker: MarkerPlan) -> str:
    """Of a row's several names for its unit, the first that is understood, or else the first."""
    given = [name for name in names[:-1] if name and any(parse_unit(name))] or [names[-1] or ""]
    understood = (
        name
        for name in given
        if _factor(name, marker, marker.unit) or is_share(parse_unit(name).key)
    )
    return next(understood, given[0])


def _factor(unit: str, marker: MarkerPlan, own: str | None) -> float | None:
    key, is_log = parse_unit(unit)
    stated = {parse_unit(name).key: factor for name, factor in marker.units.items()}
    if key in stated:
        return stated[key]
    if not key or (own and parse_unit(own) == (key, is_log)):
        return 1.0
    return standard_factor(marker.analyte, key)


def _is_in_doubt(unit: str, used: Counter[str], marker: MarkerPlan) -> bool:
    """The only unit of a viral load or a count is the usual one, in words that we do not know."""
    key = parse_unit(unit).key
    is_alone = len({parse_unit(other).key for other in used}) == 1
    is_another = key.startswith("iu") or any(map(str.isdigit, key)) or key.endswith("/l")
    return marker.analyte == "other" or not is_alone or is_another


def _ask(reading: Reading, source: Source, unit: str, own: str | None, used: Counter[str]) -> None:
    column = next(iter(source.unit_columns), source.column)
    answer = {unit: "FACTOR"}
    found = f"comes in the units {quoted(sorted(used), 5)}" if len(used) > 1 else f"is in {unit!r}"
    reading.questions.ask(
        reading.table.place(column),
        f"{source.marker!r} {found}. Give the number that brings {unit!r} to {own}, as in "
        f"{option('units', answer)}. For IU/mL it depends on the assay.",
        units=answer,
    )
