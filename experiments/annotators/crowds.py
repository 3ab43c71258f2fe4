"""Simulated crowds, whose annotators err independently and whose truth is known."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Simulated(NamedTuple):
    """Long `votes`, each item's true class, and each annotator's chance of a right answer."""

    votes: pd.DataFrame
    truth: np.ndarray
    accuracy: np.ndarray


def simulate(seed: int, items: int, annotators: int, each: int, classes: int) -> Simulated:
    """`each` annotators vote on every item. They differ in skill and in favourite mistakes."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, items, p=rng.dirichlet(np.full(classes, 10)))
    accuracy = 1 / classes + (1 - 1 / classes) * rng.beta(4, 2, annotators)
    mistakes = rng.dirichlet(np.full(classes - 1, 2), annotators).cumsum(axis=1)
    # Steps that sum to less than a whole turn keep an item's annotators distinct.
    steps = rng.integers(1, annotators // each + 1, (items, each)).cumsum(axis=1)
    who = ((rng.integers(annotators, size=(items, 1)) + steps) % annotators).ravel()
    item = np.repeat(np.arange(items), each)
    shift = 1 + (rng.random((len(who), 1)) > mistakes[who, :-1]).sum(axis=1)
    label = (truth[item] + shift * (rng.random(len(who)) > accuracy[who])) % classes
    return Simulated(
        pd.DataFrame({"item": item, "annotator": who, "label": label}), truth, accuracy
    )
