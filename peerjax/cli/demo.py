"""`peerjax demo`: three losses on the same noisy labels, and an estimate of the noise."""

import argparse
from pathlib import Path

import peerjax
from peerjax.cli import _flags
from peerjax.files import peek_json
from peerjax.storage.outputs import check_writable, claimed_by_first
from peerjax.workflow import UsageError

USAGE = "peerjax demo [--out=DIR]"
EXAMPLE = "peerjax demo --out=results/demo"
ARGUMENTS = ()
SEEDS = 8


def define_flags(parser: argparse.ArgumentParser) -> None:
    _flags.add_output(parser, "Folder for summary.json and curves.png. Default: results/demo.")
    _flags.add(parser, "seeds", f"Seeds for each loss. Default: {SEEDS}.", type=int)


def run(out: str = "results/demo", seeds: int = SEEDS, overwrite: bool = False) -> None:
    if seeds < 1:
        raise UsageError(f"--seeds must be at least 1, found {seeds}")
    peerjax.configure()
    demonstrate(Path(out).expanduser(), seeds, overwrite=overwrite)


def demonstrate(out: Path, seeds: int = SEEDS, steps: int = 1000, overwrite: bool = False) -> None:
    """Trains, prints the comparison and writes `summary.json` and `curves.png`."""
    targets = [out / "summary.json", out / "curves.png"]
    with claimed_by_first(out):
        earlier = peek_json(targets[0])
        is_repeat = "accuracy_by_seed" in earlier and earlier.get("seeds") == seeds
        check_writable(targets, overwrite or is_repeat)
        from peerjax.cli._demo import compare_losses

        compare_losses(targets, seeds, steps)
