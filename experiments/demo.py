"""`peerjax demo`, for `launch.py`."""

from experiments import Options
from peerjax.cli.demo import SEEDS, demonstrate


def main(options: Options) -> None:
    if options.tiny:
        demonstrate(options.out, options.seeds or 2, steps=40, overwrite=True)
    else:
        demonstrate(options.out, options.seeds or SEEDS, overwrite=True)
