"""What is measured at each record."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from peerjax.losses import zero_one
from peerjax.methods.forms import in_form_for
from peerjax.train._batches import Rows, split_index
from peerjax.train._config import Config
from peerjax.train._models import Model, classes_of
from peerjax.train._records import MEMORISATION, Callback, Curves, Variables

# Rows are scored this many at a time, so that no run holds a copy of them all.
TEST_BLOCK = 1024
# Memorisation is measured on at most this many training rows, evenly spread, so that on a large
# set it costs less than the test rows do. A share is then good to about 0.01.
MEMORISATION_ROWS = 5000

# Applies a function of `(logits, labels)`, with one result per example, to numbered rows.
Scorer = Callable[[Callable[..., Any], Any, Any], Any]


class Record(NamedTuple):
    """One point of each curve."""

    curves: Curves
    metrics: dict[str, Any]
    history: dict[str, Any]

    def report(self, callback: Callback, run: dict[str, Any]) -> None:
        values = {"loss": self.curves.loss, "accuracy": self.curves.accuracy, **self.metrics}
        callback(run, int(self.curves.step), {name: float(one) for name, one in values.items()})


def scorer(model: Model, variables: Variables, features: Any) -> Scorer:
    """A `Scorer` for features that are on the device."""

    def over(function: Callable[..., Any], held: jax.Array, labels: jax.Array) -> Any:
        def block(rows: jax.Array) -> Any:
            return function(model.score(variables, features[rows]), labels[rows])

        if len(held) <= TEST_BLOCK:
            return block(held)
        blocks = -(-len(held) // TEST_BLOCK)
        values = jax.lax.map(block, jnp.pad(held, (0, -len(held) % blocks)).reshape(blocks, -1))
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[: len(held)], values)

    return over


def all_logits(over: Scorer, labels: Any) -> jax.Array:
    return over(lambda logits, _: logits, jnp.arange(len(labels)), labels)


def measure(
    over: Scorer, rows: Rows, flipped: Any, split: Any, config: Config
) -> tuple[jax.Array, dict[str, Any], dict[str, Any]]:
    """The test accuracy, the metrics and the per-example values. `flipped` is any noisy labels."""
    accuracy, metrics, history = jnp.full((), jnp.nan), {}, {}
    noisy = rows.labels if flipped is None else flipped
    if rows.test_rows is not None:
        held = rows.test_rows[split_index(rows.test_rows, split)]
        if config.metrics:
            logits, labels = over(lambda *both: both, held, rows.labels)
            errors = zero_one(logits, labels)
            metrics = {
                name: jnp.mean(_called(one, logits, labels), dtype=float)
                for name, one in config.metrics.items()
            }
        else:
            errors = over(zero_one, held, rows.labels)
        accuracy = (1 - errors.mean()).astype(float)
    if rows.validation_rows is not None:
        held = rows.validation_rows[split_index(rows.validation_rows, split)]
        pair = over(lambda logits, labels: (predicted(logits), labels), held, noisy)
        shares = [jnp.bincount(one, length=classes_of(config.model, rows.features)) for one in pair]
        metrics["validation_accuracy"] = agreed = jnp.mean(pair[0] == pair[1], dtype=float)
        # Less the agreement with other rows' labels: flips by class only rescale what is left.
        by_chance = jnp.sum((shares[0] / len(held)) * (shares[1] / len(held)))
        metrics["validation_peer_score"] = agreed - by_chance
    if config.memorisation and flipped is not None:
        metrics = _memorisation(over, rows, jnp.asarray(flipped), split) | metrics
    if config.history:
        history = over(_each(config), jnp.arange(len(noisy)), noisy)
    return accuracy, metrics, history


def predicted(logits: jax.Array) -> jax.Array:
    return (logits > 0).astype(int) if logits.ndim == 1 else logits.argmax(axis=1)


def _memorisation(over: Scorer, rows: Rows, noisy: jax.Array, split: Any) -> dict[str, Any]:
    split = split_index(rows.train_rows, split)
    held_out = sum(
        part.shape[1] for part in (rows.test_rows, rows.validation_rows) if part is not None
    )
    size, count = min(MEMORISATION_ROWS, max(1, len(noisy) - held_out)), rows.train_count[split]
    places = (jnp.arange(size) * jnp.maximum(1, count / size)).astype(int)
    held = rows.train_rows[split, places]
    guess, truth = over(lambda logits, labels: (predicted(logits), labels), held, rows.labels)
    right, wrong = ((places < count) & one for one in (noisy[held] == truth, noisy[held] != truth))
    pairs = (guess == truth, right), (guess == truth, wrong), (guess == noisy[held], wrong)
    shares = [jnp.mean(hit, where=among, dtype=float) for hit, among in pairs]
    return dict(zip(MEMORISATION, shares, strict=True))


def _called(function: Callable[..., Any], logits: jax.Array, labels: jax.Array) -> Any:
    return function(in_form_for(function, lambda some: function(some, labels), logits), labels)


def _each(config: Config) -> Callable[..., dict[str, Any]]:
    def values(logits: jax.Array, labels: jax.Array) -> dict[str, Any]:
        found = {name: _called(one, logits, labels) for name, one in config.history.items()}
        for name, value in found.items():
            if jnp.shape(value)[:1] != labels.shape:
                raise ValueError(
                    f"history[{name!r}] must return one value per example, found shape "
                    f"{jnp.shape(value)} for {len(labels)}; a single number belongs in metrics."
                )
        return found

    return values
