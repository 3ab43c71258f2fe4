"""What training needs from the machine: devices, several hosts and checkpoint folders."""

from peerjax.train.runtime.lifeline import leave
from peerjax.train.runtime.placement import configure

__all__ = ["configure", "leave"]
