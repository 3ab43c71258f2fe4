"""Training methods: losses with state, as `init` and `update`, and the baselines by name."""

from peerjax.methods._baselines import CORES, DMI, ELR, CoTeaching
from peerjax.methods._corrected import Backward, Forward
from peerjax.methods._method import Batch, Method, Task
from peerjax.methods._names import NAMES, get, sees_true_rates, settings_of
from peerjax.methods._peer import Peer

__all__ = [
    "CORES",
    "DMI",
    "ELR",
    "NAMES",
    "Backward",
    "Batch",
    "CoTeaching",
    "Forward",
    "Method",
    "Peer",
    "Task",
    "get",
    "sees_true_rates",
    "settings_of",
]
