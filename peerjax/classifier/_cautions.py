"""Warnings that the data cannot support the usual conclusions."""

import inspect
import warnings

import numpy as np

from peerjax import inference
from peerjax.inference import Known, Labels
from peerjax.inference.limits import RARE_ROWS

_NAMED_CLASSES = 10
NO_SIGNAL = "No signal: the features do not predict the labels better than chance"
_STATUS = {
    "overlap": (
        "The classes overlap, and overlap cannot be told from label noise: read the estimated "
        "rates as upper bounds. Only the clearest rows are flagged."
    ),
    "no_signal": f"{NO_SIGNAL}, so no noise rates are estimated and no rows are flagged.",
}


class NoiseWarning(UserWarning):
    """The data cannot support the usual conclusions: no signal, overlap or a rare class."""


def caution(message: str, category: type[Warning] = NoiseWarning) -> None:
    """Warns at the line of the user's own code."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("peerjax."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_status(status: str, basis: str = "assumed") -> None:
    if status == "no_signal" and basis == "checked":
        caution(f"{NO_SIGNAL}. The noise is measured on the checked rows alone.")
    elif status in _STATUS:
        caution(_STATUS[status])


def tested_trust(scores: np.ndarray, labels: Labels, known: Known) -> Known:
    """`known`, but without its trusted label if the data contradict that."""
    if known.trusted is None or not inference.contradicts_trust(
        scores, labels.codes, len(labels.classes), known.trusted
    ):
        return known
    caution(
        f"The data contradict trusted_label={labels.classes.tolist()[known.trusted]!r}, so it is "
        "not used: many rows with that label plainly belong to another class. With positive and "
        "unlabelled rows, the label that is never wrong is the positive one."
    )
    return known._replace(trusted=None)


def warn_of_rare_classes(labels: Labels) -> None:
    counts = np.bincount(labels.codes, minlength=len(labels.classes))
    sizes = zip(labels.classes.tolist(), counts, strict=True)
    rare = [f"{label!r} has {n} row{'s' * int(n != 1)}" for label, n in sizes if n < RARE_ROWS]
    if rare:
        more = f" and {len(rare) - _NAMED_CLASSES} more are as rare" * (len(rare) > _NAMED_CLASSES)
        caution(
            f"A class needs {RARE_ROWS} rows to be learnt and to have its noise estimated, and "
            f"{', '.join(rare[:_NAMED_CLASSES])}{more}. Such rows are kept; check them for typing "
            f"mistakes."
        )
