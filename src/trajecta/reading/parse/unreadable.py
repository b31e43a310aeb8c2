"""Stop at cells that were not understood, unless they are as few and as varied as slips are."""

from collections.abc import Sequence

import polars as pl

from trajecta.reading import limits
from trajecta.reading.parse.extract import Extract
from trajecta.reading.parse.marker_rows import UNREADABLE_RESULT, UNREADABLE_TIME
from trajecta.reading.parse.numbers import TOKEN, fold_text
from trajecta.reading.questions import Questions
from trajecta.reading.sources.table import ROW
from trajecta.runtime.errors import option

_SAME_WORDS = 3
_RESULT_REMEDY = (
    f"Correct them, or say what they mean with {option('result_map', 'FILE')} or in a plan. If "
    f"one means that there is no result, give {option('ignore')} with it."
)
_TIME_REMEDY = (
    "Use numbers, dates such as 2017-05-15, or labels such as 'Week 24'. A plan can give a label "
    f"its time, and {option('ignore')} with it leaves its rows out."
)


def check_unreadable(marker: str, extracts: Sequence[Extract], questions: Questions) -> None:
    holders = [extract for extract in extracts if marker in extract.markers]
    parts = [extract.markers[marker] for extract in holders]
    listed = pl.concat(part.listed.with_columns(holder=at) for at, part in enumerate(parts))
    used = sum(len(results) for part in parts for results in part.results)
    filled = used + sum(part.left_out.total() - part.left_out["missing result"] for part in parts)
    for why in (UNREADABLE_RESULT, UNREADABLE_TIME):
        cells = listed.filter(why=why)
        if cells.is_empty():
            continue
        if len(cells) > limits.MOST_UNREADABLE_SHARE * filled:
            reason = f"That holds for {len(cells):,} of {filled:,}, which is over 1%."
        elif len(cells := _recurring(cells)):
            reason = "It recurs, so leaving it out could bias the results."
        else:
            continue
        first = cells.row(0, named=True)
        place = holders[first["holder"]].table.place(first["column"], first[ROW])
        commonest = cells.group_by("text").len().sort("len", "text", descending=[True, False])
        shown = ", ".join(f"{text!r} ({count:,})" for text, count in commonest.head(5).rows())
        evidence = f"{reason} The commonest: {shown}."
        if why == UNREADABLE_RESULT:
            text = f"this result is not understood. {evidence} {_RESULT_REMEDY}"
            questions.ask(place, text, result_map="FILE")
        else:
            text = f"{first['text']!r} is not a time like the others. {evidence} {_TIME_REMEDY}"
            questions.ask(place, text, ignore=commonest["text"].head(5).to_list())


def _recurring(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells whose spelling stands twice, or whose words stand thrice around other numbers."""
    spelling = fold_text(cells["text"])
    words = spelling.str.replace_all(TOKEN, "#")
    counted = cells.with_columns(spelling=spelling, words=words)
    has_words = pl.col("words").str.contains("[a-z]")
    return counted.filter(
        (pl.len().over("spelling") > 1) | (has_words & (pl.len().over("words") >= _SAME_WORDS))
    )
