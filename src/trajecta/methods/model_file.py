"""model.json: a model's fields as plain, versioned JSON. docs/results.md describes the format."""

import hashlib
import json
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

import msgspec
import numpy as np

from trajecta.methods.model import KINDS, Model
from trajecta.runtime.errors import TrajectaError

FORMAT = "trajecta-model"
VERSION = 2
_MOST_BYTES = 2**28


def model_text(model: Model) -> str:
    content = msgspec.to_builtins(model, enc_hook=_as_list, str_keys=True)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": model.kind,
        "holds_patient_values": model.holds_patient_values,
        "sha256": _checksum(content),
        "model": content,
    }
    lines = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_model(path: str | os.PathLike[str], built_in: dict[str, str]) -> Model:
    """`built_in` says where to import the kinds of model that may not have been imported yet."""
    document = _document(path)
    kind = str(document.get("kind"))
    if kind not in built_in and kind not in KINDS:
        raise TrajectaError(
            f"{path} is a model of the kind {kind[:60]!r}, which this Trajecta does not know. "
            "Upgrade Trajecta, or from Python import the module that defines it."
        )
    model_type = resolve_name(built_in[kind]) if kind in built_in else KINDS[kind]
    try:
        content = document["model"]
        if document["version"] not in (1, VERSION) or document["sha256"] != _checksum(content):
            raise ValueError
        if document["version"] == 1:
            content = model_type.from_version_1(content)
        model = msgspec.convert(content, model_type, dec_hook=_as_array, str_keys=True)
        model.check()
    except KeyError, TypeError, ValueError, IndexError, msgspec.ValidationError:
        raise TrajectaError(
            f"The model {path} is damaged or was edited. Copy or fit it again."
        ) from None
    return model


def _document(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            document = json.loads(file.read(_MOST_BYTES))
    except OSError as error:
        raise TrajectaError(
            f"Cannot read the model {path}: {error.strerror}. Check the path."
        ) from None
    except ValueError, RecursionError:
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
    return document


def _as_list(array: Any) -> Any:
    if not hasattr(array, "tolist"):
        raise TrajectaError(
            f"A model cannot be saved with a {type(array).__name__} in it. Its fields may be "
            "numbers, text, lists, dicts and arrays."
        )
    return array.tolist()


def _as_array(annotation: Any, values: Any) -> Any:
    """An array of the type that its field names, such as NDArray[np.int64]."""
    parts = get_args(annotation)
    return np.array(values, get_args(parts[-1])[0] if parts else None)


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
