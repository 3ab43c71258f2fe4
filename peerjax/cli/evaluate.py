"""`peerjax evaluate`: scores any model's predictions on a test set with noisy labels."""

from absl import flags

from peerjax.cli._reading import define_label_flags, define_reading_flags

USAGE = "peerjax evaluate TABLE --label=COLUMN --prediction=COLUMN[,COLUMN] [--checked=FILE,...]"
EXAMPLE = "peerjax evaluate test.csv --label=diagnosis --prediction=old,new --out=scores"
ARGUMENTS = ("TABLE",)
WRITES_FOLDER = True


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("label", None, "Column with the noisy labels.", values)
    flags.DEFINE_multi_string(
        "prediction",
        [],
        "Columns of predicted labels or scores, one for each model. 'p_*' is one model with a "
        "column of scores for each class.",
        values,
    )
    flags.DEFINE_list("checked", [], "Answered recheck sheets, besides those in --out.", values)
    flags.DEFINE_bool("checked_at_random", False, "Those rows are a plain random sample.", values)
    flags.DEFINE_string("positive", None, "The class that a single score is for.", values)
    flags.DEFINE_float("threshold", None, "Score above which it is predicted.", flag_values=values)
    flags.DEFINE_string("trusted_label", None, "A label that is never wrong.", values)
    flags.DEFINE_string("out", None, "Folder for evaluation.csv and a recheck sheet.", values)
    flags.DEFINE_bool("overwrite", False, "Replace earlier results.", values)
    flags.DEFINE_integer("recheck", 200, "Rows on the sheet; 0 for none.", 0, None, values)
    flags.DEFINE_string("id", None, "Column that names the rows; detected if omitted.", values)
    flags.DEFINE_list("show", [], "Columns to show on the sheet.", values)
    flags.DEFINE_list("ignore", [], "Columns to keep off the sheet.", values)
    define_label_flags(values)
    flags.DEFINE_integer("seed", 0, "Seed of the sheet.", 0, 2**31 - 1, values)
    define_reading_flags(values)


def check_flags(values: flags.FlagValues, path: str) -> None:
    for name in ("label", "prediction"):
        if not any(values[name].value or ()):
            raise flags.Error(f"--{name}=COLUMN is required")
    if values.checked_at_random and not values.checked:
        raise flags.Error("--checked_at_random needs --checked=FILE")


def run(values: flags.FlagValues, path: str) -> None:
    from peerjax.cli._evaluating import evaluate_table

    evaluate_table(values, path)
