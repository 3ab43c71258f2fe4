"""`peerjax predict`: applies a saved model to a table or a folder of images."""

import argparse
import functools
import io
import sys
from typing import Any

from peerjax import workflow
from peerjax.cli import _flags
from peerjax.cli._terminal import say

USAGE = "peerjax predict MODEL TABLE [--out=FILE]   (TABLE may be a folder of images)"
EXAMPLE = "peerjax predict run/model.npz new.csv --out=predictions.csv"
ARGUMENTS = ("MODEL", "TABLE")


def define_flags(parser: argparse.ArgumentParser) -> None:
    _flags.add_output(parser, "CSV file to write, or - for stdout. Default: predictions.csv.")
    _flags.add(parser, "id", "Column that names the rows; as in fit if omitted.")
    _flags.add_list(parser, "image", "Column of image paths, if its name differs.")
    _flags.add_reading(parser)


def run(model: str, path: str, out: str = "predictions.csv", **flags: Any) -> None:
    from peerjax.report import wording
    from peerjax.tables import counted, write_csv

    aside = functools.partial(say, stream=sys.stderr)
    options = _flags.options(flags, aside) if out == "-" else _flags.options(flags | {"out": out})
    table, classes, has_signal = workflow.predict_file(model, path, options)
    if not has_signal:
        aside("Warning: This model found no signal, so its predictions mean little.")
    if out == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(sys.stdout, table)
        return
    counts = table["prediction"].value_counts().reindex(classes, fill_value=0)
    say(f"Predicted {wording.classes(classes, counts)}.")
    say(f"Wrote {counted(len(table), 'row')} to {out}")
