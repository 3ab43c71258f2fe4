"""Named tuples that have gained fields, and still unpack as they did in the first release."""

from typing import Any, ClassVar, Self

import jax


class Extended:
    """Put before a `NamedTuple` base. The subclass's annotations name the further fields.

    They are keyword-only, `None` by default, and part of the pytree, but not of the tuple.
    """

    _further: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls._further = (*getattr(cls, "_further", ()), *cls.__annotations__)
        names = (*cls._fields, *cls._further)  # type: ignore[attr-defined]
        jax.tree_util.register_pytree_with_keys(
            cls,
            lambda node: ([(jax.tree_util.GetAttrKey(n), getattr(node, n)) for n in names], None),
            lambda _, children: cls(**dict(zip(names, children, strict=True))),
            lambda node: ([getattr(node, name) for name in names], None),
        )

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**every_field(self) | changes)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in every_field(self).items())
        return f"{type(self).__name__}({fields})"


def every_field(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in (*record._fields, *record._further)}
