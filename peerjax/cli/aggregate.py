"""`peerjax aggregate`: from several annotators' votes to one label each, and their ratings."""

from absl import flags

from peerjax.cli._reading import define_feature_flags, define_label_flags, define_reading_flags

USAGE = "peerjax aggregate VOTES [--features=TABLE] [--out=DIR]"
EXAMPLE = "peerjax aggregate votes.csv --id=photo --label=ann,bob,cy"
ARGUMENTS = ("VOTES",)
WRITES_FOLDER = True


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_list(
        "label", [], "Column with the votes, or one for each annotator: A,B,C.", values
    )
    flags.DEFINE_string("annotator", None, "Column that says who voted; detected too.", values)
    flags.DEFINE_string("id", None, "Column that names the items; detected too.", values)
    flags.DEFINE_string("features", None, "Table of the items' features, with their ids.", values)
    flags.DEFINE_string("checked", None, "Table of some items' ids and checked_label.", values)
    flags.DEFINE_list("ignore", [], "Columns to leave out: of --features, if it is given.", values)
    define_label_flags(values)
    flags.DEFINE_string("out", "consensus", "Folder for the results.", values)
    flags.DEFINE_bool("overwrite", False, "Replace earlier results.", values)
    define_feature_flags(values)
    define_reading_flags(values)


def check_flags(values: flags.FlagValues, path: str) -> None:
    for flag in ("free_text", "text_encoder", "image", "image_encoder"):
        if values[flag].present and not values.features:
            raise flags.Error(f"--{flag} describes the table of --features, and there is none")
    if values.annotator and len(values.label) > 1:
        raise flags.Error("with --annotator, --label names the one column that holds the votes")


def run(values: flags.FlagValues, path: str) -> None:
    from peerjax.cli._aggregating import aggregate_file

    aggregate_file(values, path)
