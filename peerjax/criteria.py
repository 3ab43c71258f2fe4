"""The aims that a decision can have. This module needs no JAX, so that `--help` can list them."""

from typing import Literal, get_args

Criterion = Literal["accuracy", "balanced", "minmax", "neyman_pearson", "f1", "cost"]
CRITERIA: tuple[str, ...] = get_args(Criterion)
TWO_CLASS_CRITERIA = ("neyman_pearson", "f1", "cost")
