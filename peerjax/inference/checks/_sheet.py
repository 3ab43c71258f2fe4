"""The sheet of rows to recheck, and how long it has to be."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from peerjax.inference.checks._design import draw, priorities, to_clean
from peerjax.inference.checks._record import Round
from peerjax.inference.checks._ticket import (
    Ticket,
    digest,
    encode,
    fingerprints,
    name_digest,
    ranks,
)
from peerjax.kappa import Z95
from peerjax.sheet_columns import ANSWER, DESIGN, ORDER

# Doubt is rounded to this many steps, so that a model draws the same sheet once saved and loaded.
_DOUBT_STEPS = 10_000


def draw_sheet(
    n: int,
    index: pd.Index,
    given: np.ndarray,
    doubt: np.ndarray,
    *,
    classes: np.ndarray | None = None,
    known: np.ndarray | None = None,
    rounds: int = 0,
    random_state: Any = 0,
    samples: Sequence[Round] = (),
    cleans: bool = False,
) -> pd.DataFrame:
    """A probability sample of `n` rows, or of all that are left, with a blank for each answer.

    Args:
        n: How many rows to ask for.
        index: The table's row names.
        given: The code of each row's label.
        doubt: Each label's chance of being wrong. A poor guess costs precision, never validity.
        classes: The names of those codes, by which a later rename is noticed.
        known: Marks the rows that are already checked.
        rounds: The last round whose answers are among `known`.
        random_state: A seed, a NumPy generator, or None for a fresh draw.
        samples: Those that the figures are measured on so far.
        cleans: Whether most of the sheet goes to the most doubtful rows.
    """
    if not isinstance(n, numbers.Integral) or isinstance(n, bool) or n < 1:
        raise ValueError(f"n must be a whole number of rows from 1 up, found {n!r}.")
    left = np.arange(len(given)) if known is None else np.flatnonzero(~np.asarray(known))
    if not len(left):
        raise ValueError("Every row is already checked, so there is nothing left to draw.")
    steps = np.rint(np.clip(doubt, 0, 1)[left] * _DOUBT_STEPS)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    # The start depends on the whole design, so that two rounds with one seed are independent.
    seed = np.random.default_rng(random_state).integers(2**62)
    size, doubt = min(n, len(left)), steps / _DOUBT_STEPS
    sheet = digest(np.array([seed, rounds, *[size] * cleans]), given, left, steps)
    sampled, missed = sum(sample.worth for sample in samples), np.zeros(len(given))
    for sample in samples:
        missed[sample.later] += sample.worth
    # Rows that joined the table late catch up on the checks that they have missed.
    priority = priorities(given[left], doubt) * ((sampled + size) / (sampled + size - missed[left]))
    priority = to_clean(size, priority, doubt, sampled - missed.mean()) if cleans else priority
    found = draw(size, given[left], doubt, priority, np.random.default_rng(sheet))
    rows = left[found.rows]
    shared = (sheet, *fingerprints(given), rounds + 1, len(given) - len(left))
    order = np.arange(1, len(rows) + 1)
    names = map(name_digest, (given[rows] if classes is None else classes[given[rows]]).tolist())
    own = zip(order, found.points, rows, ranks(given)[rows], found.arcs, names, strict=True)
    columns = {
        ORDER: order,
        ANSWER: np.full(len(rows), None, object),
        DESIGN: [encode(Ticket(*shared, *fields)) for fields in own],
    }
    return pd.DataFrame(columns, index=index[rows])


def checks_needed(margin: float, variance: float, rows: int) -> int:
    """How many sampled checks give a share a 95% range of about `margin` on each side.

    `variance` is that of one check: `p (1 - p)` for a plain random sample of a share `p`.

    >>> checks_needed(0.05, 0.25, 10**6), checks_needed(0.05, 0.25, 500)
    (385, 218)
    """
    if not (isinstance(margin, numbers.Real) and 0 < margin < 1):
        raise ValueError(f"margin must be a share between 0 and 1, such as 0.03; found {margin!r}.")
    # Even checks that hold no surprise leave a range of Z² / n.
    unlimited = max(Z95**2 * variance / margin**2, Z95**2 / margin)
    return math.ceil(1 / (1 / unlimited + 1 / rows))
