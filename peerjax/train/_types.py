"""What goes into a training run and what comes out."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax

from peerjax import methods
from peerjax.losses import expected_peer_loss, sigmoid
from peerjax.train._extended import Extended
from peerjax.train._mlp import MLP
from peerjax.train._models import check_model

Array = jax.Array | np.ndarray
Variables = Mapping[str, Any]
Measures = Mapping[str, Callable[[jax.Array, jax.Array], Any]]

_SIGMOID_PEER_LOSS = functools.partial(expected_peer_loss, base=sigmoid)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """What is fixed at compile time. Equal configs share compiled code.

    Attributes:
        model: Maps a batch of features to `[N]`, `[N, 1]` or `[N, K]`. It is a Flax Linen module,
            a function from `nnx.Rngs` to an NNX module, or an NNX module, from whose present
            weights every run starts. If its call takes `train`, `training` or `deterministic`,
            that is set.
        loss: Any function of `(logits, labels)` or `(key, logits, labels)` that returns a value
            per example or per batch. It also receives whichever of `key`, `alpha`, `weights`
            and `axis_name` it names, and the true rates if it names `transition` with no default.
            One that names `weights` must apply them so that the plain mean of its result is the
            risk; for any other, the trainer applies them.
            The default is `expected_peer_loss` over the sigmoid loss, since over the logistic
            loss it is unbounded and, at α = 1, blind to the intercept.
        optimizer: A function from a learning rate to an optax optimiser, such as `optax.adam`,
            or a ready optimiser, which then keeps its own rate.
        steps: Number of optimiser steps.
        batch_size: Rows per step, drawn with replacement from the training rows.
        records: Points on each curve, evenly spread, and at most one a step.
        alpha_schedule: A function of the step whose value multiplies α, such as the warm-up
            `optax.linear_schedule(0.0, 1.0, 200)`.
        method: In place of `loss`: one of `methods.NAMES`, such as `"peer"`, or a `Method`.
        epochs: In place of `steps`: passes over the training rows, each in a new order.
        augment: A function `(key, features)` that changes each training batch.
        metrics: Functions `(logits, labels)` by name. At each record, the mean of what each
            returns for the test rows goes into `Result.metrics`.
        history: Functions `(logits, labels)` by name, with one value per example. At each record,
            their values for every row and its noisy label go into `Result.history`.
        check_collapse: Whether to mark, and warn of, runs that end up predicting few classes.
    """

    model: Any = dataclasses.field(default_factory=MLP)
    loss: Callable[..., jax.Array] = _SIGMOID_PEER_LOSS
    optimizer: Callable[..., optax.GradientTransformation] | optax.GradientTransformation = (
        optax.adam
    )
    steps: int = 1000
    batch_size: int = 64
    records: int = 20
    alpha_schedule: Callable[[jax.Array], Any] | None = None
    method: str | methods.Method | Callable[..., jax.Array] | None = None
    epochs: int | None = None
    augment: Callable[[jax.Array, jax.Array], jax.Array] | None = None
    metrics: Measures = dataclasses.field(default_factory=dict, hash=False)
    history: Measures = dataclasses.field(default_factory=dict, hash=False)
    check_collapse: bool = True

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "records", *["epochs"] * (self.epochs is not None)):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a positive integer, found {value!r}.")
        check_model(self.model)
        if not callable(self.loss):
            raise TypeError(f"loss must be a function, found {self.loss!r}; pass that as method.")
        if self.method is not None:
            methods.get(self.method)
            # A copied or unpickled config holds an equal partial, not the same one.
            if repr(self.loss) != repr(_SIGMOID_PEER_LOSS):
                raise ValueError("Both loss and method were given; leave one of them out.")
        for name in ("metrics", "history"):
            value = getattr(self, name)
            if not (isinstance(value, Mapping) and all(map(callable, value.values()))):
                raise TypeError(f"{name} must map names to functions, found {value!r}.")
            # A copy, since compiled code is looked up by this config.
            object.__setattr__(self, name, dict(value))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A config pickled by the first release lacks the fields that have no class default."""
        self.__dict__.update({"metrics": {}, "history": {}} | state)

    @property
    def objective(self) -> methods.Method | Callable[..., jax.Array]:
        """The method or plain loss that is trained on."""
        return self.loss if self.method is None else methods.get(self.method)


class _Data(NamedTuple):
    features: Array
    labels: Array
    weights: Array | None = None
    test_rows: Array | None = None


class Data(Extended, _Data):
    """Rows that all runs share. A leading axis on any but the first two holds several splits.

    Attributes:
        features: `[N, ...]`.
        labels: Integers `0..K-1`, `[N]`.
        weights: Row weights or a boolean mask, `[N]` or `[splits, N]`. Rows of weight 0 are
            never trained on, which is how to hold out a fold or to pad to a common size.
        test_rows: Row numbers `[M]` or `[splits, M]`. They are never trained on, and the curves
            score them against `labels` as given, before any injected noise.
        validation_rows: Row numbers likewise. They are scored against the *noisy* labels, and
            choose `Result.best`.
        noisy_labels: Labels to train and validate on, `[N]` or `[splits, N]`, where `labels`
            holds a known truth.
    """

    validation_rows: Array | None = None
    noisy_labels: Array | None = None

    def __new__(
        cls,
        features: Array,
        labels: Array,
        weights: Array | None = None,
        test_rows: Array | None = None,
        *,
        validation_rows: Array | None = None,
        noisy_labels: Array | None = None,
    ) -> Self:
        self = super().__new__(cls, features, labels, weights, test_rows)
        self.validation_rows, self.noisy_labels = validation_rows, noisy_labels
        return self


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


class _Settings(NamedTuple):
    alpha: Any = None
    learning_rate: Any = None
    noise: Any = None
    l2: Any = None
    split: Any = 0
    loss_args: Mapping[str, Any] | None = None


class Settings(Extended, _Settings):
    """What may differ between runs of one compiled job.

    Attributes:
        alpha: Passed to a loss or method that names `alpha`; `None` leaves it its own default.
        learning_rate: Passed to `Config.optimizer`; `None` means 0.001.
        noise: A transition matrix `[K, K]` or a model from `peerjax.noise`, by which the labels
            are flipped once, before training.
        l2: Adds `l2 / 2` times the squared norm of the weight matrices to the objective.
        split: Which split of `Data` to use.
        loss_args: Further traced keyword arguments for the loss, or fields of the method.
        optimizer_args: Further traced keyword arguments for `Config.optimizer`.
        variables: A warm start, such as `Result.variables`, in place of new weights.
    """

    optimizer_args: Mapping[str, Any] | None = None
    variables: Variables | None = None

    def __new__(
        cls,
        alpha: Any = None,
        learning_rate: Any = None,
        noise: Any = None,
        l2: Any = None,
        split: Any = 0,
        loss_args: Mapping[str, Any] | None = None,
        *,
        optimizer_args: Mapping[str, Any] | None = None,
        variables: Variables | None = None,
    ) -> Self:
        self = super().__new__(cls, alpha, learning_rate, noise, l2, split, loss_args)
        self.optimizer_args, self.variables = optimizer_args, variables
        return self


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


class Best(NamedTuple):
    """The record with the highest accuracy on the noisy validation rows; of equals, the last.

    Attributes:
        variables: The Flax variables at that record.
        step: Steps taken by then.
        validation_accuracy: Against the noisy labels.
        accuracy: Accuracy on `Data.test_rows`, which plays no part in the choice.
    """

    variables: Variables
    step: Array
    validation_accuracy: Array
    accuracy: Array


class _Result(NamedTuple):
    variables: Variables
    curves: Curves
    diverged: Array
    noisy_labels: Array | None


class Result(Extended, _Result):
    """A finished run. From `run_many` and `sweep`, every array has a leading axis over runs.

    Attributes:
        variables: The Flax variables, ready for `model.apply`, or `to_nnx` for an NNX model.
        curves: Loss and test accuracy during training.
        diverged: Whether the loss or a variable ever stopped being finite.
        noisy_labels: The labels after `Settings.noise`, `[N]`; `None` if there was none.
        collapsed: Whether the model never predicts classes that hold a fifth of the labels, or
            its loss never moved.
        best: The state chosen on `Data.validation_rows`; `None` without them.
        metrics: `[records]` by name: the method's own, averaged since the previous record, those
            of `Config.metrics`, and `validation_accuracy`.
        history: `[records, N]` by name, from `Config.history`.
    """

    collapsed: Array | None = None
    best: Best | None = None
    metrics: Mapping[str, Array] | None = None
    history: Mapping[str, Array] | None = None

    def __new__(
        cls,
        variables: Variables,
        curves: Curves,
        diverged: Array,
        noisy_labels: Array | None,
        *,
        collapsed: Array | None = None,
        best: Best | None = None,
        metrics: Mapping[str, Array] | None = None,
        history: Mapping[str, Array] | None = None,
    ) -> Self:
        self = super().__new__(cls, variables, curves, diverged, noisy_labels)
        self.collapsed, self.best, self.metrics, self.history = collapsed, best, metrics, history
        return self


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
