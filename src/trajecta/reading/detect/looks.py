"""What a column's cells look like, to check its header or to do without one."""

import numpy as np
import polars as pl

from trajecta.cohort.marker import Status
from trajecta.reading.parse.dates import are_dates
from trajecta.reading.parse.numbers import Marks, fold_text, parse_numbers
from trajecta.reading.parse.results import Parsed, parse_cells
from trajecta.reading.sources.table import distinct
from trajecta.reading.words.spellings import BLANKS, MISSING
from trajecta.runtime.arrays import Bools, Floats


def as_results(cells: pl.Series) -> Parsed:
    """What each cell would say as a result, on any scale and with no question asked."""
    found, index = distinct(cells.to_frame())
    parsed = parse_cells(found.to_series(), "other", None, {}, Marks("point"))
    return Parsed(
        parsed.status[index], parsed.values[index], parsed.scale[index], parsed.units.gather(index)
    )


def is_censored(parsed: Parsed) -> Bools:
    return (parsed.status >= 0) & (parsed.status != Status.MEASURED)


def could_be_results(cells: pl.Series) -> bool:
    """Mostly results, and not just a flag of 0 and 1."""
    parsed = as_results(cells)
    is_result = parsed.status >= 0
    is_flag = np.isin(parsed.values[is_result], (0, 1)).all()
    return bool(2 * is_result.sum() > (parsed.status != MISSING).sum() and not is_flag)


def filled(cells: pl.Series) -> pl.Series:
    """Folded text, with null for every way of writing a blank."""
    text = fold_text(cells)
    return text.set(text.is_in(BLANKS), None)


def as_numbers(cells: pl.Series) -> Floats | None:
    """A column's numbers, if nearly all its filled cells are such."""
    text = filled(cells)
    numbers = parse_numbers(text.fill_null(""), Marks("point"))
    return numbers.to_numpy() if numbers.count() > 0.95 * text.count() else None


def holds_dates(cells: pl.Series) -> bool:
    found = filled(cells).drop_nulls().unique(maintain_order=True).head(200)
    return bool(are_dates(found).sum() > 0.8 * len(found))


def changes_within(patients: pl.Series, cells: pl.Series) -> bool:
    pairs = pl.DataFrame({"patient": patients, "cell": cells}).drop_nulls()
    return pairs.n_unique() > pairs["patient"].n_unique()


def runs_like_time(patients: pl.Series, numbers: Floats) -> bool:
    """Whether numbers rise (or fall) down each patient's rows, and do not just count the rows."""
    rows = pl.DataFrame(
        {"patient": patients, "number": pl.Series(numbers, nan_to_null=True)}
    ).drop_nulls()
    steps = rows.select(pl.col("number").diff().over("patient")).to_series().drop_nulls().to_numpy()
    moves = steps[steps != 0]
    is_one_way = len(moves) > 0 and max((moves > 0).mean(), (moves < 0).mean()) >= 0.97
    counts_rows = rows["patient"].n_unique() > 1 and (np.diff(rows["number"].to_numpy()) > 0).all()
    return bool(is_one_way and 4 * len(moves) >= len(steps) and not counts_rows)
