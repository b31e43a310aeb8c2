"""A file with no header, whose rows are a patient's id and then pairs of day and result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.reading.sources.table import ROW, File, Table, trimmed
from trajecta.runtime.arrays import offsets_of, places_among_equals
from trajecta.runtime.errors import TrajectaError

HEADER = ("id", "day", "result")


def from_rows_of_pairs(file: File, lines: pl.Series, first_row: int) -> Table:
    """A row per pair. `lines` holds each row as a list of cells."""
    lengths = lines.list.len().to_numpy().astype(np.int64)
    cells = trimmed(lines.explode()).extend_constant(None, 1)
    offsets, blank = offsets_of(lengths), len(cells) - 1
    line = np.repeat(np.arange(len(lines)), np.maximum(lengths // 2, 1))
    pair = places_among_equals(line)
    places = {"0": np.zeros_like(pair), "1": 2 * pair + 1, "2": 2 * pair + 2}
    rows = pl.DataFrame(
        {
            key: cells.gather(np.where(place < lengths[line], offsets[line] + place, blank))
            for key, place in places.items()
        }
    ).with_columns(pl.Series(ROW, line + first_row, pl.UInt32))
    # Padding goes, but a patient without any pair stays.
    rows = rows.filter(pl.Series(pair == 0) | pl.col("1").is_not_null() | pl.col("2").is_not_null())
    if _is_a_long_table(lengths[lengths > 1].tolist(), cells.gather(offsets[:-1][lengths > 1])):
        raise TrajectaError(
            f"{file.name}: the file has no header row. Add one that names its columns."
        )
    return Table([replace(file, rows=len(lines))], HEADER, rows.lazy(), first_row, has_header=False)


def _is_a_long_table(widths: Sequence[int], ids: pl.Series) -> bool:
    """One that lost its header has several rows per id, all of one width."""
    ids = ids.drop_nulls()
    return len(set(widths)) == 1 and widths[0] > 3 and 2 * ids.n_unique() <= len(ids)
