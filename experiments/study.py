"""`peerjax study`, for `launch.py`."""

from experiments import Options
from peerjax.cli.study import conduct


def main(options: Options) -> None:
    if options.config is None:
        raise ValueError("study needs --config=FILE; experiments/configs has examples.")
    seeds = [f"--config.seeds={options.seeds}"] if options.seeds else []
    conduct(options.config, (*options.overrides, *seeds), options.out)
