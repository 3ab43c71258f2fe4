"""`peerjax fit`: `peerjax audit`, and a stored model."""

import argparse
from typing import Any

from peerjax.cli import _flags, audit
from peerjax.criteria import CRITERIA

USAGE = "peerjax fit TABLE --label=COLUMN [--checked=SHEET,...]   or   peerjax fit IMAGE_FOLDER"
EXAMPLE = "peerjax fit data.csv --label=diagnosis --out=run"
ARGUMENTS = ("TABLE",)


def define_flags(parser: argparse.ArgumentParser) -> None:
    audit.define_roles(parser)
    _flags.add(parser, "criterion", f"The aim: {', '.join(CRITERIA)}.", choices=CRITERIA)
    _flags.add(
        parser, "level", "Error that neyman_pearson allows on the negative class.", type=float
    )
    _flags.add_list(parser, "costs", "Cost of a false alarm and of a miss: 1,20.")
    _flags.add(parser, "positive", "The class that --costs, f1 and the like look for.")
    _flags.add_features(parser)
    _flags.add_reading(parser)


def run(path: str, **flags: Any) -> None:
    audit.run(path, keep_model=True, **flags)
