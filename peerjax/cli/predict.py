"""`peerjax predict`: applies a saved model to a table."""

import contextlib
import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import peerjax
from peerjax.cli._outputs import check_writable, written_together
from peerjax.cli._reading import announce, define_reading_flags, read, say, say_all
from peerjax.cli._rows import check_finite, row_names
from peerjax.cli.fit import METADATA_VERSION, MODEL_FILE
from peerjax.features import CategoryColumn
from peerjax.report import wording
from peerjax.tables import Table, counted, listing, looks_like_id, quote, schema_of, write_csv

USAGE = "peerjax predict MODEL TABLE [--out=FILE]"
EXAMPLE = "peerjax predict run/model.npz new.csv --out=predictions.csv"
ARGUMENTS = ("MODEL", "TABLE")


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "predictions.csv", "CSV file to write, or - for stdout.", values)
    flags.DEFINE_bool("overwrite", False, "Replace that file if it exists.", values)
    flags.DEFINE_string("id", None, "Column that names the rows; as in fit if omitted.", values)
    define_reading_flags(values)


def run(values: flags.FlagValues, model_path: str, path: str) -> None:
    if Path(model_path).is_dir():
        model_path = str(Path(model_path) / MODEL_FILE)
    target = None if values.out == "-" else Path(values.out).expanduser()
    if target:
        check_writable([target], values.overwrite, [model_path, path])
    model = peerjax.load(model_path)
    metadata = _metadata(model, model_path)
    table = read(values, path, aside=[values.id] if values.id else [], like=metadata["table"])
    check_finite(table, table.frame)
    stream = sys.stdout if target else sys.stderr
    announce(table, stream)
    say_all("Note", _unseen(table, metadata["table"]), stream)
    if model.status_ == "no_signal":
        say(
            "Warning: This model found no signal, so its predictions mean little.",
            stream=sys.stderr,
        )

    names = metadata["class_names"]
    features = table.frame.reindex(columns=model.column_names_)
    codes = pd.Index(model.classes_).get_indexer(model.predict(features))
    columns = [f"p_{name}" for name in names]
    result = pd.DataFrame(model.predict_proba(features), table.frame.index, columns)
    result.insert(0, "prediction", np.array(names, dtype=object)[codes])
    id_column = table.find(values.id) if values.id else _id_column(table, metadata["id_column"])
    if id_column or table.has_gaps:
        ids = row_names(table, id_column, result.columns)
        result.insert(0, ids.name, ids)

    if target is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        # A reader such as `head` may stop listening early.
        with contextlib.suppress(BrokenPipeError):
            write_csv(sys.stdout, result)
        return
    with written_together([target]) as (partial,):
        write_csv(partial, result)
    say(f"Predicted {wording.classes(names, np.bincount(codes, minlength=len(names)))}.")
    say(f"Wrote {counted(len(result), 'row')} to {target}")


def _metadata(model: Any, path: str) -> dict[str, Any]:
    """What `peerjax fit` stored or, for a model saved from Python, what the model itself shows."""
    stored = getattr(model, "metadata_", None) or {}
    if {"version", "table", "class_names"} <= stored.keys():
        if stored["version"] != METADATA_VERSION:
            raise ValueError(f"{path} was written by a newer peerjax; upgrade to use it.")
        return stored
    used = {
        part.name: part.levels if isinstance(part, CategoryColumn) else None
        for part in model.encoder_.parts
    }
    schema = schema_of(model.column_names_, used, hasattr(model, "feature_names_in_"))
    return {"table": schema, "id_column": None, "class_names": list(map(str, model.classes_))}


def _id_column(table: Table, earlier: str | None) -> str | None:
    if earlier in table.names:
        return earlier
    spare = (name for name in table.names if name not in table.frame)
    return next(filter(looks_like_id, spare), None)


def _unseen(table: Table, schema: dict[str, Any]) -> list[str]:
    notes = []
    for name, spec in schema["columns"].items():
        if spec["kind"] == "text":
            column = table.frame[name]
            new = column[column.notna() & ~column.isin(spec.get("values", []))]
            if len(new) and "values" in spec:
                notes.append(
                    f"Column {quote(name)} has values that the model has not seen, in "
                    f"{counted(len(new), 'row')}: {listing(new.unique(), 3)}."
                )
    return notes
