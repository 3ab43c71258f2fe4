"""`peerjax kappa`: how much of one table is like another."""

from absl import flags

from peerjax.cli._reading import define_reading_flags

USAGE = "peerjax kappa MIXTURE COMPONENT [--mutual] [--out=DIR]"
EXAMPLE = "peerjax kappa run.csv gammas.csv --false_alarm=0.01"
ARGUMENTS = ("MIXTURE", "COMPONENT")
WRITES_FOLDER = True


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "results/kappa", "Folder for the results.", values)
    flags.DEFINE_bool("overwrite", False, "Replace earlier results.", values)
    flags.DEFINE_bool("mutual", False, "COMPONENT is contaminated too; estimate both.", values)
    flags.DEFINE_float(
        "delta", 0.05, "Chance that the bound or the interval may fail.", flag_values=values
    )
    flags.DEFINE_enum(
        "select", "other", ["other", "component"], "The kind of row that the cut keeps.", values
    )
    flags.DEFINE_float(
        "false_alarm", 0.01, "Share of the unwanted kind that may pass the cut.", flag_values=values
    )
    flags.DEFINE_list("ignore", [], "Columns to leave out, such as a run number.", values)
    flags.DEFINE_string(
        "score", None, "Learn nothing: use this column, higher for the component.", values
    )
    flags.DEFINE_integer(
        "seed", 0, "Seed of the folds and the bootstrap.", 0, 2**31 - 1, flag_values=values
    )
    define_reading_flags(values)


def check_flags(values: flags.FlagValues, *paths: str) -> None:
    for name in ("delta", "false_alarm"):
        if not 0 < (share := getattr(values, name)) < 1:
            raise flags.Error(f"--{name} must lie strictly between 0 and 1, found {share}")


def run(values: flags.FlagValues, mixture: str, component: str) -> None:
    from peerjax.cli._kappa import compare

    compare(values, (mixture, component))
