"""`peerjax fit`: from a table to a model, a report and a sheet of rows to recheck."""

import math
from pathlib import Path

from absl import flags

from peerjax.cli._reading import define_feature_flags, define_label_flags, define_reading_flags
from peerjax.criteria import CRITERIA, TWO_CLASS_CRITERIA

USAGE = "peerjax fit TABLE --label=COLUMN [--checked=SHEET,...]   or   peerjax fit IMAGE_FOLDER"
EXAMPLE = "peerjax fit data.csv --label=diagnosis --out=run"
ARGUMENTS = ("TABLE",)
WRITES_FOLDER = True
MODEL_FILE = "model.npz"
METADATA_VERSION = 1


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "label", None, "Column with the labels, or A,B,C with each annotator's own.", values
    )
    flags.DEFINE_string("out", "run", "Folder for the results.", values)
    flags.DEFINE_bool("overwrite", False, "Replace earlier results; answers are kept.", values)
    flags.DEFINE_list("checked", [], "Answered recheck sheets, besides those in --out.", values)
    flags.DEFINE_integer("recheck", 200, "Rows on the next recheck sheet.", 0, flag_values=values)
    flags.DEFINE_list("show", [], "Columns to show on the sheet and in the report.", values)
    flags.DEFINE_string("annotator", None, "Column that says who gave each label.", values)
    flags.DEFINE_string("id", None, "Column that names the rows; detected if omitted.", values)
    flags.DEFINE_string("group", None, "Column whose rows are held out together.", values)
    flags.DEFINE_string("weight", None, "Column with a weight for each row.", values)
    flags.DEFINE_list("ignore", [], "Columns to leave out, separated by commas.", values)
    flags.DEFINE_enum("criterion", "accuracy", CRITERIA, "The aim.", values)
    flags.DEFINE_float(
        "level", 0.05, "Error allowed on the negative class by neyman_pearson.", flag_values=values
    )
    flags.DEFINE_list("costs", [], "Cost of a false alarm and of a miss: 1,20.", values)
    flags.DEFINE_string(
        "positive", None, "The class that --costs, f1 and the like look for.", values
    )
    flags.DEFINE_string("trusted_label", None, "A label that is never wrong.", values)
    define_label_flags(values)
    flags.DEFINE_integer("seed", 0, "Seed of the folds and models.", 0, 2**31 - 1, values)
    define_feature_flags(values)
    define_reading_flags(values)


def check_flags(values: flags.FlagValues, path: str) -> None:
    if not values.label and Path(path).is_dir():
        values["label"].value = ["label"]
    if not (values.label and all(values.label)):
        raise flags.Error("--label=COLUMN is required")
    if not 0 < values.level < 1:
        raise flags.Error(f"--level must lie between 0 and 1, found {values.level}")
    if values.costs and not values["criterion"].present:
        values["criterion"].value = "cost"
    if values.costs and values.criterion != "cost":
        raise flags.Error(f"--costs goes with --criterion=cost, not {values.criterion}")
    if values.positive is not None and values.criterion not in TWO_CLASS_CRITERIA:
        raise flags.Error("--positive goes with --costs, or --criterion=f1 or neyman_pearson")
    if values.criterion == "cost":
        values["costs"].value = _costs(values.costs)
    values["checked"].value = [str(Path(name).expanduser()) for name in values.checked if name]


def _costs(typed: list[str]) -> list[float]:
    try:
        costs = [float(cost) for cost in typed]
    except ValueError:
        costs = []
    if len(costs) != 2 or not all(0 < cost < math.inf for cost in costs):
        raise flags.Error(
            "--costs takes two positive numbers, for a false alarm and a miss, such as "
            f"--costs=1,20; found {','.join(typed)!r}"
        )
    return costs


def run(values: flags.FlagValues, path: str) -> None:
    from peerjax.cli._fitting import fit_file

    fit_file(values, path)
