"""The former home of `configure`."""

from peerjax.train.runtime import configure

__all__ = ["configure"]
