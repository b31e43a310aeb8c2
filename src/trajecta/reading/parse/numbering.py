"""Match the files' ids, and number the patients."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from trajecta.cohort.plan import ReadPlan
from trajecta.reading.parse.extract import Extract
from trajecta.reading.questions import Questions
from trajecta.runtime.errors import option, quoted


def number_patients(
    extracts: Sequence[Extract], plan: ReadPlan, questions: Questions
) -> tuple[pl.Series, list[pl.Series]]:
    """All ids in order, and for each table the place of its own ids among them."""
    ids = pl.concat(extract.ids for extract in extracts).alias("patient")
    sizes = [len(extract.ids) for extract in extracts]
    files = quoted((extract.table.place() for extract in extracts), 4)
    place = f"{files}, column {extracts[0].plan.id[-1]!r}"
    if plan.id_case != "distinct" and ids.str.contains(r"\p{Ll}").any():
        lower = ids.str.to_lowercase()
        if not lower.equals(ids) and lower.n_unique() < ids.n_unique():
            ids = ids.to_frame().select(pl.first().min().over(lower)).to_series()
            if plan.id_case is None:
                _ask(questions, place, "letter case", "id_case")
    if plan.id_zeros == "same" or (plan.id_zeros is None and _differ_in_zeros(ids, extracts)):
        bare = ids.str.replace(r"^0+(\d+)$", "${1}")
        longest = pl.first().sort_by(pl.first().str.len_bytes()).last()
        ids = ids.to_frame().select(longest.over(bare)).to_series()
        if plan.id_zeros is None:
            _ask(questions, place, "leading zeros, as 007 and 7 do, between files", "id_zeros")

    order = ids.arg_sort().to_numpy()
    whole = ids.gather(order).cast(pl.Int64, strict=False)
    if not whole.has_nulls():  # 9 comes before 10.
        order = order[np.argsort(whole.to_numpy(), kind="stable")]
    ordered = ids.gather(order)
    is_new = ordered.ne_missing(ordered.shift()).to_numpy()
    numbers = np.empty(len(ids), np.uint32)
    numbers[order] = np.cumsum(is_new) - 1
    parts = np.split(numbers, np.cumsum(sizes[:-1], dtype=np.int64))
    return ordered.filter(is_new), list(map(pl.Series, parts))


def _differ_in_zeros(ids: pl.Series, extracts: Sequence[Extract]) -> bool:
    """A spreadsheet drops the zeros of a whole file. Within one file, both forms are meant."""
    if (
        sum(len(extract.table.files) for extract in extracts) == 1
        or not ids.str.starts_with("0").any()
    ):
        return False
    is_one_file = [len(extract.table.files) == 1 for extract in extracts]
    forms = pl.DataFrame(
        {
            "id": ids,
            "bare": ids.str.replace(r"^0+(\d+)$", "${1}"),
            "table": np.repeat(
                np.arange(len(extracts)), [len(extract.ids) for extract in extracts]
            ),
        }
    )
    in_one_file = pl.col("id").n_unique().over("bare", "table") * pl.lit(
        pl.Series(is_one_file)
    ).gather("table")
    in_all = pl.col("id").n_unique().over("bare")
    forms = forms.with_columns(in_one_file=in_one_file, in_all=in_all)
    return forms.select(
        (pl.col("in_all") > pl.col("in_one_file").max().over("bare").clip(1)).any()
    ).item()


def _ask(questions: Questions, place: str, difference: str, parameter: str) -> None:
    questions.ask(
        place,
        f"some ids differ only in {difference}. Give {option(parameter, 'same')} if they are one "
        f"patient's, or {option(parameter, 'distinct')} if not.",
        **{parameter: "same"},
    )
