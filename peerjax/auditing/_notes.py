"""Sentences on what the data cannot support. An audit holds them, and the library raises them."""

import inspect
import warnings
from collections.abc import Iterable

import numpy as np

from peerjax.evidence import Evidence
from peerjax.inference import Labels, Scores
from peerjax.inference.limits import RARE_ROWS

_NAMED_CLASSES = 10
OVERLAP = (
    "The classes overlap, and overlap cannot be told from label noise: read the estimated rates as "
    "upper bounds. Only the clearest rows are flagged."
)
_NO_SIGNAL = {
    "pool": "No signal: the features do not predict the labels better than chance.",
    "probabilities": (
        "No signal: the predictions agree with the labels no better than chance; check which class "
        "the scores are for."
    ),
    "shares": "There are no features or second opinions to question a label.",
}


class NoiseWarning(UserWarning):
    """The data cannot support the usual conclusions: no signal, overlap or a rare class."""


def warn(notes: Iterable[str], category: type[Warning] = NoiseWarning) -> None:
    """Warns at the line of the user's own code."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("peerjax."):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, category, stacklevel=level)


def cautions(evidence: Evidence, scores: Scores, status: str) -> list[str]:
    notes = [*scores.notes, *evidence.checks.notes]
    notes += _rare_classes(evidence.given) if scores.source == "pool" else []
    if status != "no_signal":
        return notes + [OVERLAP] * (status == "overlap")
    if scores.source == "shares" and evidence.cast.is_unrelated:  # The ratings' notes say so.
        return notes
    if evidence.checks.is_sample:
        rest = "The noise is measured on the checked rows alone."
    elif evidence.cast.sizes.max() > 1 and not evidence.cast.is_unrelated:
        rest = "The audit and the annotators' ratings rest on the votes alone."
    else:
        rest = "So no noise rates are estimated and no rows are flagged."
    return [*notes, f"{_NO_SIGNAL[scores.source]} {rest}"]


def _rare_classes(labels: Labels) -> list[str]:
    counts = np.bincount(labels.codes, minlength=len(labels.classes))
    sizes = zip(labels.classes.tolist(), counts, strict=True)
    rare = [f"{label!r} has {n} row{'s' * int(n != 1)}" for label, n in sizes if n < RARE_ROWS]
    more = f" and {len(rare) - _NAMED_CLASSES} more are as rare" * (len(rare) > _NAMED_CLASSES)
    return [
        f"A class needs {RARE_ROWS} rows to be learnt and to have its noise estimated, and "
        f"{', '.join(rare[:_NAMED_CLASSES])}{more}. Such rows are kept; check them for typing "
        f"mistakes."
    ] * bool(rare)
