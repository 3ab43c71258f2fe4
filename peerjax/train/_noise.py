"""Noise models are drawn before training, so runs under different models share compiled code."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peerjax._checks import is_traced
from peerjax.noise import draw_labels
from peerjax.train._records import Data, Settings
from peerjax.train._validate import check_noise


def listed(noise: Any) -> np.ndarray | list[Any]:
    """From the forms that `sweep` accepts: a stack of matrices, or a list if any is a model."""
    if callable(noise):
        return [noise]
    if isinstance(noise, list | tuple) and any(callable(one) or np.ndim(one) == 3 for one in noise):
        items = [item for one in noise for item in listed(one)]
        return items if any(map(callable, items)) else np.stack(items)
    values = np.asarray(noise, float)
    if values.ndim == 3 or (values.ndim == 2 and values.shape[0] == values.shape[1] > 2):
        return values.reshape(-1, *values.shape[-2:])
    if values.ndim not in (1, 2) or values.shape[-1] != 2:
        raise ValueError(
            f"noise must be a pair (e0, e1), a list of pairs or a list of transition matrices "
            f"and models, found shape {values.shape}."
        )
    # Read as two pairs, a 2×2 transition matrix would have e0 + e1 = 1 twice.
    if values.shape == (2, 2) and np.allclose(values.sum(axis=1), 1) and np.trace(values) > 1:
        return values[None]
    e0, e1 = np.atleast_2d(values).T
    return np.stack([1 - e0, e0, e1, 1 - e1], axis=1).reshape(-1, 2, 2)


def draw(key: jax.Array, noise: Any, data: Data, classes: int) -> jax.Array:
    """The labels of the run with this key; for a matrix, those that the loop itself would draw."""
    return draw_labels(jax.random.split(key, 3)[0], noise, data.features, data.labels, classes)


def draw_each(
    keys: jax.Array, models: Sequence[Any], data: Data, settings: Settings, classes: int
) -> tuple[Data, Settings]:
    """Makes a split of each distinct model, key and split, with its own labels and rates."""
    words = np.asarray(jax.random.key_data(keys))
    numbers = {identity: place for place, identity in enumerate(dict.fromkeys(map(id, models)))}
    triples = np.column_stack([[numbers[id(model)] for model in models], words, settings.split])
    _, firsts, split = np.unique(triples, axis=0, return_index=True, return_inverse=True)
    labels = []
    for run in firsts:
        if not callable(model := models[run]):
            check_noise(model, classes)
        labels.append(np.asarray(draw(keys[run], model, data, classes), np.int32))
    parts = {
        name: np.asarray(part)[settings.split[firsts]]
        for name in ("weights", "test_rows", "validation_rows")
        if (part := getattr(data, name)) is not None and part.ndim == 2 and len(part) > 1
    }
    data = data._replace(noisy_labels=np.stack(labels), **parts)
    measured = zip(firsts, measured_rates(data, classes), strict=True)
    rates = np.stack([own if callable(models[run]) else models[run] for run, own in measured])
    return data, settings._replace(noise=rates[split.ravel()], split=split.ravel())


def measured_rates(data: Data, classes: int) -> Any:
    """Each true class's shares of the noisy labels, `[splits, K, K]`; no flips for an empty one.

    Test rows that all kept their true labels were never open to the noise, and are left out.
    """
    xp: Any = jnp if is_traced(data.labels, data.noisy_labels, data.test_rows) else np
    size = {"length" if xp is jnp else "minlength": classes**2}

    def counted(cells: Any) -> Any:
        return xp.stack([xp.bincount(one, **size) for one in cells]).reshape(-1, classes, classes)

    cells = xp.asarray(data.labels, int) * classes + xp.atleast_2d(data.noisy_labels).astype(int)
    counts = counted(cells)
    if data.test_rows is not None:
        tested = counted(xp.take_along_axis(cells, xp.atleast_2d(data.test_rows), axis=1))
        is_spared = xp.trace(tested, axis1=1, axis2=2) == data.test_rows.shape[-1]
        counts = counts - tested * is_spared[:, None, None]
    totals = counts.sum(axis=2, keepdims=True)
    return xp.where(totals > 0, counts / xp.maximum(totals, 1), xp.eye(classes))
