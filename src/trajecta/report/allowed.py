"""What --min-cell lets through. All else is blanked, and numbers keep only their printed digits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from trajecta.analysis.tables import Table
from trajecta.patterns.features import FEATURES
from trajecta.report.display import as_printed

_BY_GROUP = "pattern cluster variable level patients"
_QUARTILES = "median q1 q3"


def _of_features(*parts: str) -> str:
    return " ".join(f"{feature}_{part}" for feature in FEATURES for part in parts)


_COLUMNS = {
    "groups": "pattern cluster description patients share stability verdict",
    "clusters": "cluster name patients stability verdict",
    "marker_clusters": "marker cluster patients share",
    "cross_tables": "markers row column patients",
    "choice_of_k": "k silhouette separation stability support used",
    "profiles": "cluster marker start end slope results follow_up scale",
    "markers": "marker silhouette dunn level_explained change_explained",
    "agreement": "marker against ari cophenetic_correlation df correction",
    "characteristics": f"{_BY_GROUP} share {_QUARTILES}",
    "clinical_status": f"{_BY_GROUP} {_QUARTILES}",
    "confidence": f"{_BY_GROUP} {_QUARTILES}",
    "last_result": _BY_GROUP,
    "truth": _BY_GROUP,
    "earlier_definitions": "definition label pattern patients",
    "events": "outcome pattern cluster patients",
    "survival": "pattern cluster day survival",
    "feature_correlations": "feature other correlation",
    "centres": f"pattern {_of_features('centre', 'radius')}",
    "rules": f"pattern rule {_of_features('above', 'at_most')}",
    "transitions": "from to count probability",
    "states_over_time": "day pattern patients",
    "classifier_comparison": "classifier pattern macro_f1",
    "exclusions": "reason patients",
    "reading": "marker fate rows",
}
_KEYS = {
    "quality": "support silhouette macro_f1 median_follow_up_days log_rank truth",
    "truth": "ari",
    "file": "layout sha256 id_column time_columns time_unit markers",
    "coding": "kind",
    "coding of a viral load": "kind limit inferred floor older_limits",
    "settings": "k marker_k choice_of_k preset differs_from_lynch2022 align linkage combine sample "
    "descriptor solver distance scales weights min_results classifier compare model unchecked",
}


def allowed_columns(name: str, table: Table) -> Table:
    allowed = _COLUMNS[name].split()
    columns = [
        _rounded(column) if column.name in allowed else column.clear(len(column))
        for column in table.frame
    ]
    return replace(table, frame=pl.DataFrame(columns))


def allowed_keys(part: str, content: Mapping[str, Any]) -> dict[str, Any]:
    allowed = _KEYS[part].split()
    return {key: _printed(key, value) for key, value in content.items() if key in allowed}


def _rounded(column: pl.Series) -> pl.Series:
    if not column.dtype.is_float():
        return column
    return pl.Series(column.name, [_printed(column.name, value) for value in column], pl.Float64)


def _printed(name: str, value: Any) -> Any:
    if isinstance(value, dict):  # Its keys are either kinds of number, or markers and models.
        own_names = name in ("log_rank", "truth")
        return {key: _printed(key if own_names else name, part) for key, part in value.items()}
    return as_printed(name, value) if isinstance(value, float) else value
