"""`peerjax demo`: three losses on the same noisy labels, and an estimate of the noise."""

from pathlib import Path

from absl import flags

from peerjax.files import peek_json
from peerjax.storage.outputs import check_writable, claimed_by_first

USAGE = "peerjax demo [--out=DIR]"
EXAMPLE = "peerjax demo --out=results/demo"
ARGUMENTS = ()
SEEDS = 8


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "results/demo", "Folder for summary.json and curves.png.", values)
    flags.DEFINE_bool("overwrite", False, "Replace the results of another job.", values)
    flags.DEFINE_integer("seeds", SEEDS, "Seeds for each loss.", lower_bound=1, flag_values=values)


def run(values: flags.FlagValues) -> None:
    demonstrate(Path(values.out).expanduser(), values.seeds, overwrite=values.overwrite)


def demonstrate(out: Path, seeds: int = SEEDS, steps: int = 1000, overwrite: bool = False) -> None:
    """Trains, prints the comparison and writes `summary.json` and `curves.png`."""
    targets = [out / "summary.json", out / "curves.png"]
    with claimed_by_first(out):
        earlier = peek_json(targets[0])
        is_repeat = "accuracy_by_seed" in earlier and earlier.get("seeds") == seeds
        check_writable(targets, overwrite or is_repeat)
        from peerjax.cli._demo import compare_losses

        compare_losses(targets, seeds, steps)
