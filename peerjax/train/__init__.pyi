from ._config import Config
from ._mlp import MLP
from ._parallel import run_parallel
from ._records import Best, Curves, Data, Result, Settings, Stream, Sweep
from ._run import run
from ._sweep import predict, run_many, sweep, to_nnx

__all__ = [
    "MLP",
    "Best",
    "Config",
    "Curves",
    "Data",
    "Result",
    "Settings",
    "Stream",
    "Sweep",
    "predict",
    "run",
    "run_many",
    "run_parallel",
    "sweep",
    "to_nnx",
]
