"""A table whose mistakes lean one way, and a model of it that has no idea."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from peerjax.evidence import Evidence, with_answers
from peerjax.inference import ClassNoise, Labels, posterior
from peerjax.inference.checks import Rows, Survey, draw_sheet

_RNG = np.random.default_rng(0)
CLASSES = np.array(["ant", "bee", "cat"], object)
TRUTH = _RNG.choice(3, 900, p=[0.5, 0.35, 0.15])
FEATURES = _RNG.normal(size=(900, 4)) + 3 * np.eye(4)[TRUTH]
# Bees with a high last feature are called ants, and one label in ten is a guess.
GIVEN = np.where((TRUTH == 1) & (FEATURES[:, 3] > 0), 0, TRUTH)
GIVEN = np.where(_RNG.random(900) < 0.1, _RNG.choice(3, 900), GIVEN)
WRONG = GIVEN != TRUTH
INDEX = pd.Index([f"{row:04}" for row in range(900)], name="id")

_LEAN = 3 * (FEATURES[:, 1] > 1.5) * FEATURES[:, 3].clip(-1, 1)
BELIEF = softmax(2 * FEATURES[:, :3] + np.outer(_LEAN, [2, 0, 0]), axis=1)
ROWS = Rows(BELIEF, ClassNoise(0.9 * np.eye(3) + 0.1 / 3).likelihood(GIVEN), GIVEN)
DOUBT = 1 - posterior(ROWS.belief, ROWS.likelihood)[np.arange(900), GIVEN]
ANSWERS = pd.Series(CLASSES[TRUTH], INDEX)


def filled(n=100, seed=0, after=None):
    """A sheet with true answers, drawn once the checks `after` were known."""
    known, rounds = None, 0
    if after is not None:
        earlier = read(after)
        known, rounds = np.isin(np.arange(900), earlier.rows), earlier.rounds
    sheet = draw_sheet(
        n, INDEX, GIVEN, DOUBT, classes=CLASSES, known=known, rounds=rounds, random_state=seed
    )
    return sheet.assign(checked_label=ANSWERS).astype({"checked_label": object})


def read_checks(checked, index, classes, given):
    return with_answers(Evidence(index=index, labels=Labels(classes, given)), checked).checks


def read(checked):
    return read_checks(checked, INDEX, CLASSES, GIVEN)


def survey(checked):
    return Survey.of(read(checked), ROWS)
