"""What is compiled into a training run."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import optax

from peerjax import methods
from peerjax.train._mlp import MLP
from peerjax.train._models import check_model

Measures = Mapping[str, Callable[[jax.Array, jax.Array], Any]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """What is fixed at compile time. Equal configs share compiled code.

    Attributes:
        model: Maps a batch of features to `[N]`, `[N, 1]` or `[N, K]`, or to a pair of that
            and an embedding. It is a Flax Linen module, a function from `nnx.Rngs` to an NNX
            module, or an NNX module, from whose present weights every run starts. If its call
            takes `train`, `training`, `is_train`, `is_training` or `deterministic`, that is set.
        method: One of `methods.NAMES`, a `Method` or a loss. The default is `"peer"`.
        loss: In place of `method`: any function of `(logits, labels)` or `(key, logits, labels)`
            that returns a value per example or per batch. It also receives whichever of `key`,
            `alpha`, `weights` and `axis_name` it names, and the true rates if it names
            `transition` with no default. One that names `weights` must apply them so that the
            plain mean of its result is the risk; for any other, the trainer applies them.
        optimizer: A function from a learning rate to an optax optimiser, such as `optax.adam`,
            or a ready optimiser, which then keeps its own rate.
        steps: Number of optimiser steps.
        batch_size: Rows per step, drawn with replacement from the training rows.
        records: Points on each curve, evenly spread, and at most one a step.
        alpha_schedule: A function of the step whose value multiplies α, such as the warm-up
            `optax.linear_schedule(0.0, 1.0, 200)`.
        epochs: In place of `steps`: passes over the training rows, each in a new order.
        augment: A function `(key, features)` that changes each training batch. It may return a
            tuple of views, of which the first is the one that most methods train on.
        metrics: Functions `(logits, labels)` by name. At each record, the mean of what each
            returns for the test rows goes into `Result.metrics`.
        history: Functions `(logits, labels)` by name, with one value per example. At each record,
            their values for every row and its noisy label go into `Result.history`.
        check_collapse: Whether to mark, and warn of, runs that end up predicting few classes.
        schedule: A function of the epoch, with its fraction, whose value multiplies the learning
            rate, such as `optax.piecewise_constant_schedule(1.0, {60: 0.1})`.
        memorisation: Whether to measure, at each record, what the model predicts for the rightly
            and the wrongly labelled training rows. Studies always do.
    """

    model: Any = dataclasses.field(default_factory=MLP)
    method: str | methods.Method | Callable[..., jax.Array] | None = None
    loss: Callable[..., jax.Array] | None = None
    optimizer: Any = optax.adam
    steps: int = 1000
    batch_size: int = 64
    records: int = 20
    alpha_schedule: Callable[[jax.Array], Any] | None = None
    epochs: int | None = None
    augment: Callable[[jax.Array, jax.Array], Any] | None = None
    metrics: Measures = dataclasses.field(default_factory=dict, hash=False)
    history: Measures = dataclasses.field(default_factory=dict, hash=False)
    check_collapse: bool = True
    schedule: Callable[[jax.Array], Any] | None = None
    memorisation: bool = False

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "records", *["epochs"] * (self.epochs is not None)):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a positive integer, found {value!r}.")
        check_model(self.model)
        for name in ("schedule", "alpha_schedule", "augment"):
            if not ((value := getattr(self, name)) is None or callable(value)):
                raise TypeError(f"{name} must be a function, found {value!r}.")
        if not (self.loss is None or callable(self.loss)):
            raise TypeError(f"loss must be a function, found {self.loss!r}; pass that as method.")
        if self.loss is not None and self.method is not None:
            raise ValueError("Both loss and method were given; leave one of them out.")
        methods.get(self.objective)
        for name in ("metrics", "history"):
            value = getattr(self, name)
            if not (isinstance(value, Mapping) and all(map(callable, value.values()))):
                raise TypeError(f"{name} must map names to functions, found {value!r}.")
            # A copy, since compiled code is looked up by this config.
            object.__setattr__(self, name, dict(value))

    @property
    def objective(self) -> methods.Method | Callable[..., jax.Array]:
        """The method or plain loss that is trained on."""
        return self.loss or methods.get("peer" if self.method is None else self.method)
