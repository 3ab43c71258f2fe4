"""Opens pickles of the trainer's records from releases that defined them in this module."""

from typing import Any

import jax

from peerjax.train import _config, _records
from peerjax.train._records import Best, Curves, Stream, Sweep

__all__ = ["Best", "Config", "Curves", "Data", "Result", "Settings", "Stream", "Sweep"]


class Config(_config.Config):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """A loss was stored even beside a method."""
        object.__setattr__(self, "__class__", _config.Config)
        self.__init__(**state | ({"loss": None} if state.get("method") else {}))  # type: ignore[misc]


def _stored(record: Any) -> type:
    """Its later fields were stored as attributes, which arrive once the tuple is fixed."""

    def values(self: Any) -> list[Any]:
        return list((dict(zip(record._fields, self[:], strict=True)) | vars(self)).values())

    def field(place: int) -> property:
        return property(lambda self: values(self)[place])

    members = {name: field(place) for place, name in enumerate(record._fields)}
    kind = type(record.__name__, (record,), members | {"__iter__": lambda self: iter(values(self))})
    jax.tree_util.register_pytree_node(kind, lambda r: (values(r), None), lambda _, v: record(*v))
    return kind


Data, Result, Settings = map(_stored, (_records.Data, _records.Result, _records.Settings))
