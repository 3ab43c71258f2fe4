from ._mlp import MLP
from ._parallel import run_parallel
from ._run import run
from ._sweep import predict, run_many, sweep, to_nnx
from ._types import Best, Config, Curves, Data, Result, Settings, Stream, Sweep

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
