"""What summary.json says of the files and their coding."""

from typing import Any

import polars as pl

from trajecta.cohort.account import Account
from trajecta.cohort.coding import Coding
from trajecta.cohort.headers import undated
from trajecta.results.numbers import as_printed

_PUBLIC_OF_A_FILE = ("layout", "sha256", "id_column", "time_columns", "time_unit", "markers")
_PUBLIC_OF_A_VIRAL_LOAD = ("kind", "limit", "inferred", "floor", "older_limits")


def private_reading(account: Account) -> dict[str, Any]:
    """Without the text of any cell, which could be anything."""
    reading = account.to_dict()
    for file in reading["files"]:
        file["unreadable"] = [
            {"column": undated(place["column"]), "row": place["row"]}
            for place in file["unreadable"]
        ]
    return reading


def public_reading(account: Account, rows: pl.DataFrame) -> dict[str, Any]:
    files = [{key: getattr(file, key) for key in _PUBLIC_OF_A_FILE} for file in account.files]
    return {"files": files, "rows": rows.to_dicts()}


def public_coding(coding: Coding) -> dict[str, Any]:
    # Any other marker's floor is half of one patient's value.
    public = _PUBLIC_OF_A_VIRAL_LOAD if coding.kind == "vl" else ("kind",)
    return {key: as_printed(key, getattr(coding, key)) for key in public}
