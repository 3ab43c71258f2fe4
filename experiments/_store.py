"""The former home of `peerjax.storage.results`."""

from peerjax.storage.results import Row, Store, environment

__all__ = ["Row", "Store", "environment"]
