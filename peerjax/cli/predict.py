"""`peerjax predict`: applies a saved model to a table or a folder of images."""

from pathlib import Path

from absl import flags

from peerjax.cli._reading import define_reading_flags
from peerjax.cli.fit import MODEL_FILE
from peerjax.storage.outputs import check_writable, recover

USAGE = "peerjax predict MODEL TABLE [--out=FILE]   (TABLE may be a folder of images)"
EXAMPLE = "peerjax predict run/model.npz new.csv --out=predictions.csv"
ARGUMENTS = ("MODEL", "TABLE")
USES_JAX = False


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "predictions.csv", "CSV file to write, or - for stdout.", values)
    flags.DEFINE_bool("overwrite", False, "Replace that file if it exists.", values)
    flags.DEFINE_string("id", None, "Column that names the rows; as in fit if omitted.", values)
    flags.DEFINE_list("image", None, "Column of image paths, if its name differs.", values)
    define_reading_flags(values)


def run(values: flags.FlagValues, model_path: str, path: str) -> None:
    if Path(model_path).is_dir():
        model_path = str(Path(model_path) / MODEL_FILE)
    recover(Path(model_path).parent)
    target = None if values.out == "-" else Path(values.out).expanduser()
    if target:
        check_writable([target], values.overwrite, [model_path, path])
    from peerjax.cli._predicting import predict

    predict(values, model_path, path, target)
