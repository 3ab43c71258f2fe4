"""`peerjax example`: writes a table with noisy labels to try the other subcommands on."""

from pathlib import Path

from absl import flags

from peerjax.cli._reading import say
from peerjax.datasets.example import FLIP_RATES, example_table
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import write_csv

USAGE = "peerjax example [--out=FILE]"
EXAMPLE = "peerjax example && peerjax fit example.csv --label=diagnosis --out=run"
ARGUMENTS = ()


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "example.csv", "CSV file to write.", values)
    flags.DEFINE_bool("overwrite", False, "Replace that file if it exists.", values)


def run(values: flags.FlagValues) -> None:
    target = Path(values.out).expanduser()
    check_writable([target], values.overwrite)
    table, truth = example_table()
    with written_together([target]) as (partial,):
        write_csv(partial, table)
    wrong = int((table["diagnosis"] != truth).sum())
    rates = " and ".join(f"{rate:.0%} of {name}" for name, rate in FLIP_RATES.items())
    say(f"Wrote {target}: {len(table)} breast biopsies (Wolberg, Street & Mangasarian).")
    say(f"{wrong} diagnoses were flipped on purpose: {rates} ones.")
