"""`peerjax study`: compares training methods as a config file describes."""

from pathlib import Path

from absl import flags

from peerjax.cli._terminal import say

USAGE = "peerjax study --config=FILE [--config.NAME=VALUE ...] [flags]"
EXAMPLE = "peerjax study --config=experiments/configs/new_loss.py --config.seeds=16"
ARGUMENTS = ()
PASSED_ON = "--config."


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config",
        None,
        "A Python file whose get_config() returns an ml_collections.ConfigDict; it is executed. "
        "--config.NAME=VALUE changes one entry.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "out",
        None,
        "Folder for the results, from which the same command resumes; results/NAME by default, "
        "after the config file.",
        flag_values=values,
    )
    flags.DEFINE_bool(
        "overwrite", False, "Train again the stored runs whose job has changed.", flag_values=values
    )


def check_flags(values: flags.FlagValues) -> None:
    if not values.config:
        raise flags.Error("--config is required")


def run(values: flags.FlagValues, *overrides: str) -> None:
    out = Path(values.out or Path("results", Path(values.config).stem)).expanduser()
    conduct(values.config, overrides, out, values.overwrite)


def conduct(config: str, overrides: tuple[str, ...], out: Path, overwrite: bool = False) -> None:
    """Runs the study and prints its tables."""
    from peerjax.study import run_config
    from peerjax.train.runtime import hosts

    study = run_config(config, overrides, out=out, overwrite=overwrite)
    if hosts.is_first():
        for line in study.report().splitlines():
            say(line, wrap=False)
        say()
        say(f"Wrote table.csv, curves.csv, summary.md, summary.tex and curves.png in {out}")
