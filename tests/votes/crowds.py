"""Small crowds with a known truth. Their sizes share one compiled fit."""

import numpy as np
import pandas as pd

ITEMS = 600
CLASSES = np.array(["cat", "dog", "owl"], object)
TRUTH = np.random.default_rng(99).integers(3, size=ITEMS)


def answers(rng, accuracy, truth=TRUTH):
    """Right with the given chance, and otherwise either wrong class."""
    return (truth + rng.integers(1, 3, len(truth)) * (rng.random(len(truth)) > accuracy)) % 3


def panel(seed, *accuracies):
    """Wide votes, as codes, from annotators a0, a1, ... who each answer everything."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({f"a{n}": answers(rng, one) for n, one in enumerate(accuracies)})


def named(wide):
    return wide.map(lambda code: CLASSES[int(code)], na_action="ignore")


def long(wide):
    table = wide.rename_axis("item").reset_index()
    return table.melt("item", var_name="annotator", value_name="label").dropna(ignore_index=True)


def features(separation, seed=0):
    noise = np.random.default_rng(seed).normal(size=(ITEMS, 3))
    return pd.DataFrame(noise + separation * np.eye(3)[TRUTH], columns=["x", "y", "z"])


def beliefs(separation, seed=0):
    """The exact posterior of the class given `features`."""
    odds = np.exp(separation * features(separation, seed).to_numpy())
    return odds / odds.sum(axis=1, keepdims=True)
