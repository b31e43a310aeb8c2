"""Open the inputs as tables, joining many files that have one header."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from trajecta.reading.options import ReadOptions
from trajecta.reading.sources.formats import Loaded, open_file
from trajecta.reading.sources.table import Table
from trajecta.reading.sources.text import TextHead, count_rows, from_text, read_head

_FEWEST_STACKED = 8


def open_tables(inputs: Sequence[Loaded | Table], options: ReadOptions, stack: bool) -> list[Table]:
    """With `stack`, many files that have one header become one table, which is far quicker."""
    tables: list[Table] = []
    texts: dict[bytes, tuple[TextHead, list[Loaded]]] = {}
    for given in inputs:
        for opened in [given] if isinstance(given, Table) else open_file(given, options):
            if isinstance(opened, Table):
                tables.append(opened)
                continue
            above = next(
                (above for above in texts if stack and opened.data.startswith(above)), None
            )
            if above is None:
                head, data = read_head(opened.file.name, opened.data, options)
                has_whole_header = head.start.has_header and head.lines[-1].endswith(head.line_end)
                if not (stack and has_whole_header):
                    tables.append(from_text([opened.file], head, data))
                    continue
                above = head.above_body
                opened = Loaded(opened.file, data)
                texts.setdefault(above, (head, []))
            texts[above][1].append(opened)
    tables = _stacked_tables(tables) if stack else tables
    return tables + [
        table for head, files in texts.values() for table in _stacked_text(head, files)
    ]


def can_stack(inputs: Sequence[Loaded | Table]) -> bool:
    return len(inputs) >= _FEWEST_STACKED or any(
        isinstance(given, Loaded) and given.file.name.lower().endswith(".zip") for given in inputs
    )


def _stacked_text(head: TextHead, files: Sequence[Loaded]) -> list[Table]:
    if len(files) < _FEWEST_STACKED:
        return [from_text([file], head, data) for file, data in files]
    end, above = head.line_end.encode(), head.above_body
    bodies = [data[len(above) :] for _, data in files]
    bodies = [body + end if body and not body.endswith(end) else body for body in bodies]
    counted = [
        replace(file, rows=count_rows(body, head.line_end))
        for (file, _), body in zip(files, bodies, strict=True)
    ]
    return [from_text(counted, head, b"".join([above, *bodies]))]


def _stacked_tables(tables: Sequence[Table]) -> list[Table]:
    alike: dict[object, list[Table]] = defaultdict(list)
    for table in tables:
        form = (
            table.format,
            table.first_row,
            table.serial_1970,
            table.cells.collect_schema().dtypes(),
        )
        alike[(*table.header, str(form)) if table.has_header else id(table)].append(table)
    stacked = []
    for group in alike.values():
        if len(group) < _FEWEST_STACKED:
            stacked += group
            continue
        frames = [table.load(table.header) for table in group]
        files = [
            replace(table.files[0], rows=len(rows))
            for table, rows in zip(group, frames, strict=True)
        ]
        stacked.append(replace(group[0], files=files, cells=pl.concat(frames, rechunk=True).lazy()))
    return stacked
