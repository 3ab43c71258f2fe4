"""The work of `peerjax predict`."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

from peerjax.cli._reading import announce, read
from peerjax.cli._rows import OR_MISSING, check_finite, row_names, with_images
from peerjax.cli._terminal import say, say_all
from peerjax.cli.fit import METADATA_VERSION
from peerjax.features import CategoryColumn, Encoder
from peerjax.report import wording
from peerjax.storage import Fitted, read_model
from peerjax.storage.outputs import check_writable
from peerjax.tables import (
    IMAGE_COLUMN,
    Table,
    counted,
    listing,
    looks_like_id,
    quote,
    schema_of,
    write_csv,
)


def predict(values: flags.FlagValues, model_path: str, path: str, target: Path | None) -> None:
    """Writes the predictions to `target`, or else to standard output."""
    # The record alone will do, and the estimator would load scikit-learn.
    _, model, extra = read_model(model_path)
    assert model is not None
    metadata = _metadata(model, extra.get("metadata_") or {}, model_path)
    images = model.encoder.named("image")
    renamed = _image_source(values, path, images)
    schema = metadata["table"]
    schema = schema | {
        "names": [renamed.get(name, name) for name in schema["names"]],
        "columns": {renamed.get(name, name): spec for name, spec in schema["columns"].items()},
    }
    table = read(values, path, aside=[values.id] if values.id else [], like=schema)
    check_finite(table, table.frame, OR_MISSING)
    images = [renamed.get(name, name) for name in images]
    features, notes = with_images(table, table.frame, images)
    features = features.rename(columns={new: old for old, new in renamed.items()})
    stream = sys.stdout if target else sys.stderr
    announce(table, stream)
    say_all("Note", [*notes, *_unseen(features, model.encoder)], stream)
    if model.status == "no_signal":
        warning = "Warning: This model found no signal, so its predictions mean little."
        say(warning, stream=sys.stderr)

    names = metadata["class_names"]
    probabilities = model.chances(features.reindex(columns=model.column_names), sys.stderr.isatty())
    codes = model.decisions(probabilities)
    result = pd.DataFrame(probabilities, features.index, [f"p_{name}" for name in names])
    result.insert(0, "prediction", np.array(names, dtype=object)[codes])
    id_column = table.find(values.id) if values.id else _id_column(table, metadata, images)
    if id_column or table.has_gaps:
        ids = row_names(table, id_column, result.columns)
        result.insert(0, ids.name, ids)

    if target is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(sys.stdout, result)
        return
    check_writable([target], values.overwrite, [model_path, path])
    write_csv(target, result)
    say(f"Predicted {wording.classes(names, np.bincount(codes, minlength=len(names)))}.")
    say(f"Wrote {counted(len(result), 'row')} to {target}")


def _metadata(model: Fitted, stored: dict[str, Any], path: str) -> dict[str, Any]:
    """What `peerjax fit` stored or, for a model saved from Python, what the model itself shows."""
    if {"version", "table", "class_names"} <= stored.keys():
        if stored["version"] != METADATA_VERSION:
            raise ValueError(f"{path} was written by a newer peerjax; upgrade to use it.")
        return stored
    encoder = model.encoder
    specs: dict[str, Any] = {name: {"kind": None} for name in encoder.columns}
    specs |= {name: {"kind": "text"} for name in encoder.named("text") + encoder.named("image")}
    specs |= {
        part.name: {"kind": "text", "values": list(part.known)} for part in _categories(encoder)
    }
    specs |= encoder.readings or {}
    schema = schema_of(model.column_names, specs, model.has_names)
    return {"table": schema, "id_column": None, "class_names": list(map(str, model.classes))}


def _image_source(values: flags.FlagValues, path: str, images: list[str]) -> dict[str, str]:
    """The name that the model's column of images has in this table, if it differs."""
    is_folder = path != "-" and Path(path).is_dir()
    if not (is_folder or values.image):
        return {}
    if len(images) != 1:
        raise ValueError(
            f"{path}: the model reads {counted(len(images), 'column')} of images, so give it a "
            "table with the columns that it was fitted on."
        )
    return {images[0]: IMAGE_COLUMN if is_folder else values.image[0]}


def _id_column(table: Table, metadata: dict[str, Any], images: list[str]) -> str | None:
    if metadata["id_column"] in table.names:
        return metadata["id_column"]
    spare = (name for name in table.names if name not in table.frame)
    return next(filter(looks_like_id, spare), next(iter(images), None))


def _categories(encoder: Encoder) -> list[CategoryColumn]:
    return [part for part in encoder.parts if isinstance(part, CategoryColumn)]


def _unseen(features: pd.DataFrame, encoder: Encoder) -> list[str]:
    notes = []
    for part in _categories(encoder):
        column = features[part.name].dropna()
        if len(new := column[part.find(column) < 0]):
            notes.append(
                f"Column {quote(part.name)} has values that the model has not learnt, in "
                f"{counted(len(new), 'row')}: {listing(new.unique(), 3)}."
            )
    return notes
