"""What users say that their own spellings mean."""

from collections.abc import Mapping

import polars as pl

from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.numbers import Marks, fold_text
from trajecta.reading.parse.results import parse_cells
from trajecta.reading.sources.formats import read_file
from trajecta.reading.sources.text import as_utf8, split_rows
from trajecta.reading.words.spellings import UNREADABLE
from trajecta.runtime.errors import TrajectaError, option, quoted


def load_result_map(options: ReadOptions) -> dict[str, str]:
    """The user's spellings and the known ones that they stand for, both folded."""
    source = options.result_map
    if not source:
        return {}
    if isinstance(source, Mapping):
        rows = [[str(spelling), str(meaning)] for spelling, meaning in source.items()]
    else:
        text = as_utf8(str(source), read_file(source), None).decode()
        rows = [row for row in split_rows(text)[1] if any(row)]
    if not rows or any(len(row) != 2 for row in rows):
        raise TrajectaError(
            f"{option('result_map')} needs two columns: your spelling, and a known one such as "
            "TND, <50, 1200 or missing."
        )
    spellings, meanings = (fold_text(pl.Series(column)) for column in zip(*rows, strict=True))
    unknown = parse_cells(meanings, "hiv_rna", None, {}, Marks("point")).status == UNREADABLE
    has_header = bool(unknown[0]) and len(rows) > 1 and not isinstance(source, Mapping)
    if unknown[has_header:].any():
        listed = quoted(meanings.filter(unknown)[has_header:])
        raise TrajectaError(
            f"{option('result_map')}: {listed} is no known result. Use one such as "
            "TND, <50, 1200 or missing."
        )
    return dict(zip(spellings[has_header:], meanings[has_header:], strict=True))
