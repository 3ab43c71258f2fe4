"""Warnings that the data cannot support the usual conclusions."""

import inspect
import warnings
from typing import Any

import numpy as np
import pandas as pd

from peerjax import inference
from peerjax.inference import Known, Labels
from peerjax.inference.limits import RARE_ROWS

_ROWS_PER_CLASS_OF_A_COPY = 10
# A column is compared with the labels on this many rows first, which rules out nearly all.
_FIRST_ROWS = 50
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
    """The data cannot support the usual conclusions: no signal, overlap, a rare class or a leak."""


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


def warn_of_contradiction(scores: np.ndarray, labels: Labels, known: Known) -> None:
    if known.trusted is not None and inference.contradicts_trust(
        scores, labels.codes, len(labels.classes), known.trusted
    ):
        caution(
            f"The data contradict trusted_label={labels.classes.tolist()[known.trusted]!r}: many "
            f"rows with that label plainly belong to another class. trusted_label is the label "
            f"that is never wrong; with positive and unlabelled rows, the positive one."
        )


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


def warn_of_label_copies(frame: pd.DataFrame, used: list[str], labels: Labels) -> None:
    """A column that recodes the labels agrees with the wrong ones too, and so hides them all."""
    if len(frame) < _ROWS_PER_CLASS_OF_A_COPY * len(labels.classes):
        return

    def recodes(column: Any) -> bool:
        values = pd.factorize(column, use_na_sentinel=False)[0]
        return np.array_equal(values, codes[: len(values)])

    names, codes = set(used), pd.factorize(labels.codes)[0]
    first = frame.iloc[:_FIRST_ROWS].to_numpy().T
    for place, name in enumerate(frame.columns):
        if str(name) in names and recodes(first[place]) and recodes(frame.iloc[:, place]):
            caution(
                f"Column {str(name)!r} matches the labels on every row. If it was made from them, "
                f"leave it out: with it, no wrong label can be found."
            )
