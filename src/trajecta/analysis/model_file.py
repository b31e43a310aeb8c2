"""model.json: plain, versioned JSON. docs/results.md describes the format."""

import hashlib
import json
import os
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from trajecta.analysis.cluster_model import ClusterModel, MarkerModel
from trajecta.analysis.outcome import Model
from trajecta.analysis.pattern_model import PatternModel
from trajecta.cohort.coding import Coding
from trajecta.cohort.days import Window
from trajecta.cohort.plan import KINDS, ReadPlan
from trajecta.cohort.series import SeriesSet
from trajecta.patterns.centres import CENTRES
from trajecta.patterns.classifiers import Logistic, Neighbours, Radial, Tree
from trajecta.patterns.features import FEATURES, Scale
from trajecta.patterns.naming import PATTERNS
from trajecta.runtime.arrays import Ints, offsets_of
from trajecta.runtime.errors import TrajectaError
from trajecta.shapes.distances import Distance

FORMAT, VERSION = "trajecta-model", 2
REFERENCE = Path(__file__).with_name("reference_model.json")
_MOST_BYTES = 2**28
_CLASSIFIERS: dict[str, Any] = {
    **dict.fromkeys(("knn5", "knn3", "knn1"), Neighbours),
    **dict.fromkeys(CENTRES, Radial),
    "tree5": Tree,
    "logistic": Logistic,
}


def dumps(model: Model) -> str:
    content = asdict(model) if isinstance(model, PatternModel) else _cluster_content(model)
    content["plan"] = model.plan.to_dict()
    content = json.loads(json.dumps(content, default=lambda array: array.tolist()))
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": "patterns" if isinstance(model, PatternModel) else "cluster",
        "holds_patient_values": model.holds_patient_values,
        "sha256": _checksum(content),
        "model": content,
    }
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
        for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a saved model of either kind.

    Parameters
    ----------
    path : path, optional
        A ``model.json``. By default, the built-in reference model of viral-load patterns.

    Returns
    -------
    PatternModel or ClusterModel
        Its ``predict(cohort)`` gives a polars DataFrame.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.load_model().classes
    ['DSVL', 'HVLS', 'RVL', 'SHVL', 'SLVL']
    """
    if path is None:
        return reference_model()
    try:
        with Path(path).open("rb") as file:
            document = json.loads(file.read(_MOST_BYTES))
    except OSError as error:
        raise TrajectaError(
            f"Cannot read the model {path}: {error.strerror}. Check the path."
        ) from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise TrajectaError(
            f"{path} is damaged or is not a Trajecta model. Give the model.json of an "
            "output folder."
        )
    if isinstance(document.get("version"), int) and document["version"] > VERSION:
        raise TrajectaError(
            f"{path} has format version {document['version']}, and this Trajecta reads up to "
            f"{VERSION}. Upgrade Trajecta to open this newer model."
        )
    try:
        return _model(document)
    except (KeyError, TypeError, ValueError, IndexError, msgspec.ValidationError):
        raise TrajectaError(
            f"The model {path} is damaged or was edited. Copy or fit it again."
        ) from None


@cache
def reference_model() -> PatternModel:
    return _pattern_model(json.loads(REFERENCE.read_bytes())["model"])


def _model(document: dict[str, Any]) -> Model:
    content = document["model"]
    if document["version"] not in (1, VERSION) or document["sha256"] != _checksum(content):
        raise ValueError
    is_cluster = document["kind"] == "cluster"
    if document["version"] == 1:
        content = (
            _clusters_from_version_1(content) if is_cluster else _patterns_from_version_1(content)
        )
    return _cluster_model(content) if is_cluster else _pattern_model(content)


def _clusters_from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    markers = {part["name"]: KINDS[part["coding"]["kind"]][0] for part in content["parts"]}
    return content | {"plan": ReadPlan(markers=markers).to_dict()}


def _patterns_from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    window, markers = Window(**content["window"]), {content["marker"]: KINDS["vl"][0]}
    # A viral load called "vl" was found by default, as any CD4 count then was.
    if window and window.origin == "first" and content["marker"] == "vl":
        markers["cd4"] = KINDS["cd4"][0].changed(optional=True)
    return content | {
        "plan": ReadPlan(markers=markers).to_dict(),
        # The labels of tests/models_v1 are a promise, and SLVL's bounds would change one.
        "unchecked": ["SLVL"],
    }


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _pattern_model(content: dict[str, Any]) -> PatternModel:
    def arrays(kind: Any, stored: dict[str, Any]) -> Any:
        values = (stored[field.name] for field in fields(kind))
        return kind(*(np.array(value) if isinstance(value, list) else value for value in values))

    built: dict[str, Any] = {
        "classifier": arrays(_CLASSIFIERS[content["method"]], content["classifier"]),
        "envelope": arrays(Radial, content["envelope"]),
        "scale": arrays(Scale, content["scale"]),
        "coding": Coding(**content["coding"]),
        "window": Window(**content["window"]),
        "plan": msgspec.convert(content["plan"], ReadPlan),
    }
    model = PatternModel(**content | built)
    if not set(model.classes) <= set(PATTERNS):
        raise ValueError
    trial = model.scale.apply(np.zeros((1, len(FEATURES))))
    for part in (model.classifier, model.envelope):
        if part.shares(trial).shape[1] != len(model.classes):
            raise ValueError
    return model


def _cluster_content(model: ClusterModel) -> dict[str, Any]:
    content = asdict(model)
    for stored, part in zip(content["parts"], model.parts, strict=True):
        series = part.exemplars
        # Visit days could help to identify someone, so they are kept only if they are used.
        days = series.times if model.distance.time_scale else None
        stored["exemplars"] = {"lengths": series.lengths, "values": series.values, "days": days}
    return content


def _cluster_model(content: dict[str, Any]) -> ClusterModel:
    labels = np.array(content["labels"], np.int64)
    built: dict[str, Any] = {
        "parts": [_marker_model(stored, labels) for stored in content["parts"]],
        "labels": labels,
        "distance": Distance(**content["distance"]),
        "window": Window(**content["window"]),
        "plan": msgspec.convert(content["plan"], ReadPlan),
    }
    return ClusterModel(**content | built)


def _marker_model(stored: dict[str, Any], labels: Ints) -> MarkerModel:
    lengths = np.array(stored["exemplars"]["lengths"], np.int64)
    values = np.array(stored["exemplars"]["values"], np.float64)
    days = np.array(stored["exemplars"]["days"] or np.zeros(len(values)), np.float64)
    # The kernel trusts these, and would read past the arrays' ends.
    is_whole = values.shape == days.shape == (lengths.sum(),) and lengths.shape == labels.shape
    if not is_whole or lengths.min() < 1:
        raise ValueError
    costs = stored["costs"] and np.reshape(stored["costs"], (len(labels), labels.max() + 1))
    series = SeriesSet(values, days, offsets_of(lengths))
    return MarkerModel(stored["name"], Coding(**stored["coding"]), series, stored["weight"], costs)
