"""`peerjax example`: writes a table with noisy labels to try the other subcommands on."""

import argparse
from pathlib import Path

from peerjax.cli import _flags
from peerjax.cli._terminal import say
from peerjax.storage.outputs import check_writable
from peerjax.workflow import UsageError

USAGE = "peerjax example [--out=FILE]   or   peerjax example --answer=SHEET"
EXAMPLE = "peerjax example && peerjax fit example.csv --label=diagnosis --out=run"
ARGUMENTS = ()


def define_flags(parser: argparse.ArgumentParser) -> None:
    _flags.add_output(parser, "CSV file to write. Default: example.csv.")
    _flags.add(
        parser, "answer", "The example's blank recheck.csv, to fill in from the true labels."
    )


def run(out: str = "", overwrite: bool = False, answer: str = "") -> None:
    if answer and out:
        raise UsageError("--answer fills in the sheet where it is, so it takes no --out")
    if answer:
        _answer(Path(answer).expanduser())
    else:
        _write(Path(out or "example.csv").expanduser(), overwrite)


def _write(target: Path, overwrite: bool) -> None:
    check_writable([target], overwrite)
    from peerjax.datasets.example import FLIP_RATES, example_table
    from peerjax.tables import write_csv

    table, truth = example_table()
    write_csv(target, table)
    wrong = int((table["diagnosis"] != truth).sum())
    rates = " and ".join(f"{rate:.0%} of {name}" for name, rate in FLIP_RATES.items())
    say(f"Wrote {target}: {len(table)} breast biopsies (Wolberg, Street & Mangasarian).")
    say(f"{wrong} diagnoses were flipped on purpose: {rates} ones.")


def _answer(target: Path) -> None:
    import pandas as pd

    from peerjax.datasets.example import example_table
    from peerjax.tables import counted, read_table, write_csv

    found = read_table(target)
    sheet = pd.DataFrame({name: found.written(name) for name in found.names})
    table, truth = example_table()
    if not {"id", "checked_label"} <= set(sheet) or not sheet["id"].isin(table["id"]).all():
        raise ValueError(
            f"{target} is not a recheck sheet of the example table, the only one whose true labels "
            "are known here."
        )
    if (sheet["checked_label"] != "").any():
        raise ValueError(f"{target} holds answers already, so it is left as it is.")
    check_writable([target], overwrite=True)
    sheet["checked_label"] = sheet["id"].map(pd.Series(truth, table["id"]))
    write_csv(target, sheet, for_editing=True)
    say(f"Answered {counted(len(sheet), 'row')} in {target}.")
    say("These answers are simulated: they are the labels from before the flips.")
