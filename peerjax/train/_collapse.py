"""Whether a finished run has stopped telling the classes apart."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peerjax._checks import is_traced
from peerjax.train._batches import Rows
from peerjax.train._config import Config
from peerjax.train._measure import Scorer, predicted, scorer
from peerjax.train._models import Model, classes_of
from peerjax.train._records import Result

# A run has collapsed if the classes that it never predicts hold this share of the labels.
_LOST_SHARE = 0.2
# That is judged on equally many rows of each class, and not at all on very few.
_PROBE_ROWS, _PROBE_ROWS_A_CLASS, _FEWEST_ROWS_A_CLASS = 256, 20, 5


def judge(rows: Rows, config: Config, over: Scorer | None = None) -> Callable[[Result], Result]:
    """Fills in `collapsed`, for one run or many. `over` scores in place of their variables."""
    if not config.check_collapse:
        return lambda result: result
    xp: Any = jnp if is_traced(rows) else np
    classes, count = classes_of(config.model, rows.features), xp.asarray(rows.train_count)[0]
    usable = xp.asarray(rows.train_rows)[0]
    labels = xp.where(xp.arange(len(usable)) < count, xp.asarray(rows.labels)[usable], classes)
    order = xp.argsort(labels)
    edges = xp.searchsorted(labels[order], xp.arange(classes + 1))
    each = np.linspace(0, 1, max(_PROBE_ROWS // classes, _PROBE_ROWS_A_CLASS), endpoint=False)
    places = (edges[:-1] + (each[:, None] * xp.diff(edges)).astype(int)).ravel()
    held, shares = usable[order[xp.minimum(places, count - 1)]], xp.diff(edges) / count

    def judged(result: Result) -> Result:
        if over is None:
            many = np.ndim(result.diverged) > 0
            seen: Any = _classes_seen(config.model, many, result.variables, rows.features[held])
        else:
            seen = _seen(over, held, rows.labels, classes)
        seen = seen if is_traced(seen) else np.asarray(seen)
        lost = (~seen * shares).sum(axis=-1)
        narrow = (lost >= _LOST_SHARE) | ((lost > 0) & (seen.sum(axis=-1) == 1))
        enough = count >= _FEWEST_ROWS_A_CLASS * classes
        return result._replace(collapsed=(narrow & enough) | _flat(result.curves.loss))

    return judged


def warned(result: Result) -> Result:
    if result.collapsed is None or is_traced(result.collapsed):
        return result
    if np.any(result.collapsed & _flat(np.asarray(result.curves.loss))):
        cause = (
            "the loss never changed, so nothing was learned. dmi is flat like this until the model "
            "tells all classes apart; start from trained variables, or use method='dmi'"
        )
    else:
        cause = (
            f"one class is always predicted, or classes with {_LOST_SHARE:.0%} of the labels never "
            f"are. Train for longer, or use the default method='peer' if you chose another"
        )
    if count := np.sum(result.collapsed & ~result.diverged):
        runs = np.size(result.collapsed)
        message = f"{count} of {runs} run(s) collapsed: {cause}. See Result.collapsed."
        warnings.warn(message, stacklevel=3)
    return result


@functools.partial(jax.jit, static_argnums=(0, 1))
def _classes_seen(model: Model, many: bool, variables: Any, features: jax.Array) -> jax.Array:
    def seen(variables: Any) -> jax.Array:
        every = jnp.arange(len(features))
        return _seen(scorer(model, variables, features), every, every, classes_of(model, features))

    return jax.lax.map(seen, variables) if many else seen(variables)


def _seen(over: Scorer, held: Any, labels: Any, classes: int) -> jax.Array:
    return jnp.bincount(over(lambda logits, _: predicted(logits), held, labels), length=classes) > 0


def _flat(loss: Any) -> Any:
    """Whether a curve of two or more losses is constant, up to the rounding of their sums."""
    spread = loss.max(axis=-1) - loss.min(axis=-1)
    return (spread < 1e-6 * abs(loss[..., 0])) & (loss.shape[-1] > 1)
