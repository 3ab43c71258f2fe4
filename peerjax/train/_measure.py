"""What is measured at each record, and whether a finished run has collapsed."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from peerjax.losses import zero_one
from peerjax.train import _models
from peerjax.train._batches import Rows, split_index
from peerjax.train._types import Config, Curves, Result, Variables

# Rows are scored this many at a time, so that no run holds a copy of them all.
TEST_BLOCK = 1024
# A run has collapsed if the classes that it never predicts hold this share of the labels.
_LOST_SHARE = 0.2
# That is judged on enough rows to meet every class, and not at all on very few.
_PROBE_ROWS, _PROBE_ROWS_A_CLASS, _FEWEST_ROWS_A_CLASS = 256, 20, 5

# Applies a function of `(logits, labels)`, with one result per example, to numbered rows.
Scorer = Callable[[Callable[..., Any], Any, Any], Any]


class Record(NamedTuple):
    """One point of each curve."""

    curves: Curves
    metrics: dict[str, Any]
    history: dict[str, Any]


def scorer(model: Any, variables: Variables, features: Any) -> Scorer:
    """A `Scorer` for features that are on the device."""

    def over(function: Callable[..., Any], held: jax.Array, labels: jax.Array) -> Any:
        def block(rows: jax.Array) -> Any:
            return function(_models.score(model, variables, features[rows]), labels[rows])

        if len(held) <= TEST_BLOCK:
            return block(held)
        blocks = -(-len(held) // TEST_BLOCK)
        values = jax.lax.map(block, jnp.pad(held, (0, -len(held) % blocks)).reshape(blocks, -1))
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[: len(held)], values)

    return over


def measure(
    over: Scorer, rows: Rows, noisy: jax.Array, split: Any, config: Config
) -> tuple[jax.Array, dict[str, Any], dict[str, Any]]:
    """The test accuracy, the metrics and the per-example values."""
    accuracy, metrics, history = jnp.full((), jnp.nan), {}, {}
    if rows.test_rows is not None:
        held = rows.test_rows[split_index(rows.test_rows, split)]
        if config.metrics:
            logits, labels = over(lambda *both: both, held, rows.labels)
            errors = zero_one(logits, labels)
            metrics = {
                name: jnp.mean(one(logits, labels), dtype=float)
                for name, one in config.metrics.items()
            }
        else:
            errors = over(zero_one, held, rows.labels)
        accuracy = (1 - errors.mean()).astype(float)
    if rows.validation_rows is not None:
        held = rows.validation_rows[split_index(rows.validation_rows, split)]
        metrics["validation_accuracy"] = (1 - over(zero_one, held, noisy).mean()).astype(float)
    if config.history:
        history = over(_each(config), jnp.arange(len(noisy)), noisy)
    return accuracy, metrics, history


def probe_rows(rows: Rows, classes: int) -> Any:
    """Evenly spaced training rows, on which to see which classes a model predicts."""
    size = min(len(rows.labels), max(_PROBE_ROWS, _PROBE_ROWS_A_CLASS * classes))
    xp = jnp if isinstance(rows.train_rows, jax.core.Tracer) else np
    usable, count = xp.asarray(rows.train_rows)[0], xp.asarray(rows.train_count)[0]
    return usable[(xp.arange(size) / size * count).astype(int)]


def collapsed(over: Scorer, held: Any, labels: Any, classes: int, loss: Any) -> jax.Array:
    def predict(logits: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (logits > 0).astype(int) if logits.ndim == 1 else logits.argmax(axis=1), labels

    predicted, given = over(predict, held, labels)
    lost = jnp.mean(~jnp.zeros(classes, bool).at[predicted].set(True)[given])
    return ((lost >= _LOST_SHARE) & (len(held) >= _FEWEST_ROWS_A_CLASS * classes)) | _flat(loss)


def warn_of_collapse(result: Result) -> None:
    if result.collapsed is None or not (count := np.sum(result.collapsed & ~result.diverged)):
        return
    if np.any(_flat(np.asarray(result.curves.loss))):
        cause = (
            "the loss never changed, so nothing was learned. dmi is flat like this until the model "
            "tells all classes apart; start from trained variables, or use method='dmi'"
        )
    else:
        cause = (
            f"classes that hold {_LOST_SHARE:.0%} of the labels or more are never predicted. Train "
            f"for longer, or try method='peer', which is stable with many classes"
        )
    runs = np.size(result.collapsed)
    message = f"{count} of {runs} run(s) collapsed: {cause}. See Result.collapsed."
    warnings.warn(message, stacklevel=3)


def _flat(loss: Any) -> Any:
    """Whether a curve of two or more losses is constant, up to the rounding of their sums."""
    spread = loss.max(axis=-1) - loss.min(axis=-1)
    return (spread < 1e-6 * abs(loss[..., 0])) & (loss.shape[-1] > 1)


def _each(config: Config) -> Callable[..., dict[str, Any]]:
    def values(logits: jax.Array, labels: jax.Array) -> dict[str, Any]:
        found = {name: one(logits, labels) for name, one in config.history.items()}
        for name, value in found.items():
            if jnp.shape(value)[:1] != labels.shape:
                raise ValueError(
                    f"history[{name!r}] must return one value per example, found shape "
                    f"{jnp.shape(value)} for {len(labels)}; a single number belongs in metrics."
                )
        return found

    return values
