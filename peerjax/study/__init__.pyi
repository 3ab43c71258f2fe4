from ._config import run_config
from ._results import Study
from ._run import run

__all__ = ["Study", "run", "run_config"]
