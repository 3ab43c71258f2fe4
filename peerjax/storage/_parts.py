"""Turns the parts of a model into plain data, `{"part": name, "fields": {...}}`, and back.

The stored names and fields are the format, whatever the classes are called and wherever they live.
A new part, or a new field with a default, needs no new format: an older peerjax that meets one asks
to be upgraded. Removing a field or changing its meaning needs a new format and a migration.
"""

from typing import Any

from peerjax.inference import CurveLink, SoftmaxLink
from peerjax.inference.checks import CheckedPosterior
from peerjax.storage._audit_parts import AUDIT_PARTS
from peerjax.storage._feature_parts import FEATURE_PARTS
from peerjax.storage._pool_parts import POOL_PARTS

PARTS: dict[str, tuple[type, str]] = {
    "CurveLink": (CurveLink, "scores posterior"),
    "SoftmaxLink": (SoftmaxLink, "matrix bias bend"),
    "CheckedPosterior": (CheckedPosterior, "refit assumed columns power"),
    **AUDIT_PARTS,
    **FEATURE_PARTS,
    **POOL_PARTS,
}
_NAMES = {kind: name for name, (kind, _) in PARTS.items()}


class NewerFormatError(ValueError):
    """The model holds something that only a later release knows."""


def describe(value: Any) -> Any:
    """Replaces each part by its plain form. Arrays, frames and other objects stay as they are."""
    if isinstance(value, list):
        return [describe(item) for item in value]
    if (name := _NAMES.get(type(value))) is None:
        return value
    fields = PARTS[name][1].split()
    return {"part": name, "fields": {field: describe(getattr(value, field)) for field in fields}}


def restore(value: Any) -> Any:
    """The inverse of `describe`."""
    if isinstance(value, list):
        return [restore(item) for item in value]
    if not isinstance(value, dict) or value.keys() != {"part", "fields"}:
        return value
    name, fields = value["part"], value["fields"]
    if name not in PARTS or not fields.keys() <= set(PARTS[name][1].split()):
        raise NewerFormatError(f"it holds a kind of {name} that this one does not know")
    return PARTS[name][0](**{field: restore(item) for field, item in fields.items()})
