"""What goes into a training run and what comes out."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax

from peerjax.losses import expected_peer_loss, sigmoid
from peerjax.train._mlp import MLP

Array = jax.Array | np.ndarray
Variables = Mapping[str, Any]

_SIGMOID_PEER_LOSS = functools.partial(expected_peer_loss, base=sigmoid)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """What is fixed at compile time. Equal configs share compiled code.

    Attributes:
        model: Any Flax Linen module that maps a batch of features to `[N]`, `[N, 1]` or
            `[N, K]`. If its call takes `train`, `training` or `deterministic`, that is set.
        loss: Any function of `(logits, labels)` or `(key, logits, labels)` that returns a value
            per example or per batch. It also receives whichever of `key`, `alpha`, `transition`,
            `weights` and `axis_name` it names. One that names `weights` must apply them so that
            the plain mean of its result is the risk; for any other, the trainer applies them.
            The default is `expected_peer_loss` over the sigmoid loss, since over the logistic
            loss it is unbounded and, at α = 1, blind to the intercept.
        optimizer: A function from a learning rate to an optax optimiser, such as `optax.adam`,
            or a ready optimiser, which then keeps its own rate.
        steps: Number of optimiser steps.
        batch_size: Rows per step, drawn with replacement from the training rows.
        records: Points on each curve, evenly spread, and at most one a step.
        alpha_schedule: A function of the step whose value multiplies α, such as the warm-up
            `optax.linear_schedule(0.0, 1.0, 200)`.
        check_collapse: Whether to mark, and warn of, runs that end up predicting few classes.
    """

    model: nn.Module = dataclasses.field(default_factory=MLP)
    loss: Callable[..., jax.Array] = _SIGMOID_PEER_LOSS
    optimizer: Callable[..., optax.GradientTransformation] | optax.GradientTransformation = (
        optax.adam
    )
    steps: int = 1000
    batch_size: int = 64
    records: int = 20
    alpha_schedule: Callable[[jax.Array], Any] | None = None
    check_collapse: bool = True

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "records"):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a positive integer, found {value!r}.")
        if not isinstance(self.model, nn.Module):
            raise TypeError(
                f"model must be a flax.linen.Module, found {type(self.model).__name__}; "
                f"wrap an NNX class with flax.nnx.bridge.to_linen."
            )


class Data(NamedTuple):
    """Rows that all runs share. A leading axis on the last two fields holds several splits.

    Attributes:
        features: `[N, ...]`.
        labels: Integers `0..K-1`, `[N]`.
        weights: Row weights or a boolean mask, `[N]` or `[splits, N]`. Rows of weight 0 are
            never trained on, which is how to hold out a fold or to pad to a common size.
        test_rows: Row numbers `[M]` or `[splits, M]`. They are never trained on, and the curves
            score them against `labels` as given, before any injected noise.
    """

    features: Array
    labels: Array
    weights: Array | None = None
    test_rows: Array | None = None


class Stream(NamedTuple):
    """Batches that arrive one at a time, for `run_parallel`.

    Attributes:
        batches: An iterable of `(features, labels)` or `(features, labels, weights)`, each with
            `Config.batch_size` rows, or a function from a step to such an iterable that starts
            at that step. Resuming calls the function, or else skips the batches already used.
            The order must be the same every time, and in every process.
        test: `(features, labels)` for the accuracy curve.
    """

    batches: Iterable[Any] | Callable[[int], Iterable[Any]]
    test: tuple[Array, Array] | None = None


class Settings(NamedTuple):
    """What may differ between runs of one compiled job.

    Attributes:
        alpha: Passed to a loss that names `alpha`; `None` leaves the loss its own default.
        learning_rate: Passed to `Config.optimizer`; `None` means 0.001.
        noise: A transition matrix `[K, K]` by which the labels are flipped once, before
            training. It is also passed to a loss that names `transition`.
        l2: Adds `l2 / 2` times the squared norm of the weight matrices to the objective.
        split: Which split of `Data` to use.
        loss_args: Further traced keyword arguments for the loss.
    """

    alpha: Any = None
    learning_rate: Any = None
    noise: Any = None
    l2: Any = None
    split: Any = 0
    loss_args: Mapping[str, Any] | None = None


class Curves(NamedTuple):
    """Measurements during training, each `[records]`.

    Attributes:
        step: Steps taken so far.
        loss: Mean training loss since the previous record, without the L2 term.
        accuracy: Accuracy on `Data.test_rows`; NaN without them or once the run has diverged.
    """

    step: Array
    loss: Array
    accuracy: Array


class Result(NamedTuple):
    """A finished run. From `run_many` and `sweep`, every array has a leading axis over runs.

    Attributes:
        variables: The Flax variables, ready for `model.apply`.
        curves: Loss and test accuracy during training.
        diverged: Whether the loss or a variable ever stopped being finite.
        noisy_labels: The labels after `Settings.noise`, `[N]`; `None` if there was none.
    """

    variables: Variables
    curves: Curves
    diverged: Array
    noisy_labels: Array | None


class Sweep(NamedTuple):
    """The runs of a grid. Entry `i` of every array belongs to run `i`.

    Attributes:
        seed: Each run's seed; its key is `jax.random.key(seed)`.
        settings: Each run's settings.
        result: Each run's outcome.
    """

    seed: np.ndarray
    settings: Settings
    result: Result
