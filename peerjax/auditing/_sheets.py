"""An audit's next sheet, and how many checks it needs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from peerjax.auditing._audit import Audit
from peerjax.inference import checks
from peerjax.sheet_columns import GOALS, Goal

# Where the model doubts nothing, the wrong labels are spread evenly.
_LEAST_DOUBT = 1e-6


def draw(
    found: Audit, n: int, random_state: Any, goal: Goal = "measure", disputed: Any = False
) -> pd.DataFrame:
    """A sheet indexed by position. It also favours the `disputed` rows, however sure the guess."""
    if goal not in GOALS:
        raise ValueError(f"goal must be 'measure' or 'clean', found {goal!r}.")
    rows, labelled, record = found.findings.rows, found.evidence.labelled, found.findings.checks
    doubt = _doubt(found) if goal == "measure" else _doubt_of_advice(found)
    return checks.draw_sheet(
        n,
        pd.Index(labelled),
        found.evidence.checks.given,
        np.where(disputed, (doubt + 0.5) / 2, doubt)[labelled],
        classes=found.evidence.checks.classes,
        known=rows["checked"].to_numpy()[labelled],
        rounds=record["rounds"] if record else 0,
        random_state=random_state,
        samples=found.evidence.checks.samples,
        cleans=goal == "clean",
    )


def next_goal(found: Audit) -> Goal:
    """Cleaning starts from a sample, which also shows where the mistakes are."""
    is_measured = found.basis == "checked" and not len(found.evidence.checks.unreached)
    return "clean" if is_measured else "measure"


def _doubt_of_advice(found: Audit) -> np.ndarray:
    """A row that a checker skipped would head every later sheet, and be skipped again."""
    evidence = found.evidence
    doubt = 1 - found.findings.rows["confidence"].to_numpy()
    doubt = np.where(np.isnan(doubt), _doubt(found), doubt)
    for sample in evidence.checks.samples:
        doubt[evidence.labelled[sample.rows[~sample.answered]]] = 0
    return doubt


def would_mend(found: Audit, n: int) -> float:
    """The doubts of a cleaning sheet's rows, scaled so that all of them add up to `wrong_after`."""
    labelled = found.evidence.labelled
    if found.evidence.checks.is_complete:
        return 0.0
    doubt, rows = _doubt_of_advice(found), draw(found, n, 0, "clean").index
    left = labelled[~found.findings.rows["checked"].to_numpy()[labelled]]
    doubt, wrong = doubt + _LEAST_DOUBT, found.wrong_after[0] * len(labelled)
    return float(min(wrong * doubt[rows].sum() / doubt[left].sum(), len(rows)))


def _doubt(found: Audit) -> np.ndarray:
    """Where nothing else can question a label yet, a low stated confidence does."""
    evidence, doubt = found.evidence, found.findings.rows["p_wrong"].to_numpy(copy=True)
    is_blind = found.findings.status == "no_signal" and found.basis == "assumed"
    if is_blind and evidence.sureness is not None and evidence.voters is None:
        doubt[evidence.labelled] = ndtr(-evidence.sureness) / 2
    return doubt


def checks_needed(found: Audit, margin: float) -> int:
    """Before there is a sample, it plans for a plain one at the top of the assumed range."""
    record = found.findings.checks
    if record is None or (variance := record["variance"]) is None:
        share = min(found.wrong_share[2], 0.5)
        variance = share * (1 - share)
    return checks.checks_needed(margin, variance, len(found.evidence.labelled))
