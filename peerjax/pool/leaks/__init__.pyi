from ._find import REASON, find_groups, find_leaks, repeats_as_group
from ._foretelling import forecast

__all__ = ["REASON", "find_groups", "find_leaks", "forecast", "repeats_as_group"]
