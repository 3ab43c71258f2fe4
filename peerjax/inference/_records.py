"""What a model makes of the labelled rows. Opening a stored audit needs these, and no JAX."""

import dataclasses
from typing import Literal

import numpy as np

Status = Literal["ok", "overlap", "no_signal"]
Range = tuple[float, float, float]


@dataclasses.dataclass(frozen=True)
class Noise:
    """The noise to report. Each figure has a 95% range.

    Attributes:
        wrong_share: The share of these labels that are wrong: estimate, lower and upper.
        most_random: For each class, the most noise that is plausible if mistakes are random.
        overlap: How often the best classifier may err on true labels.
    """

    transition: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    status: Status
    wrong_share: Range
    most_random: np.ndarray
    overlap: float = 0.0


@dataclasses.dataclass(frozen=True)
class Refit:
    """What a refit on the checks believes. No row's own answer has a part in it.

    Attributes:
        classes: The labels' classes, with any that only the answers hold.
        belief: `[N, K]`, the chances of the true class from the features alone.
        guess: `[N, K]`, the chances given the features and the row's labels.
        predicted: The class that `belief` gives under the criterion.
        checks: How many checked rows it learnt from.
    """

    classes: np.ndarray
    belief: np.ndarray
    guess: np.ndarray
    predicted: np.ndarray
    checks: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scores:
    """Each labelled row's chances of the true class, from its features and never from its label.

    Attributes:
        held_out: `[N, K]`, for measuring.
        noise: The noise, with one label a row, under which they are calibrated.
        source: The pool, the user's own probabilities, or the labels' shares if there is neither.
        sharpened: `[N, K]`, for advice, if that has a better belief. A row's label echoes in it.
        counted: The rows that count towards assumed figures, if not all do.
        prior: The true class shares, if the user knows them.
        predictions: Each model's held-out class codes, with -1 where it was not asked.
        unlabelled: The belief in each row that has no label, if it is known; of `refit`'s classes.
        notes: Sentences on whatever the scores contradict.
    """

    held_out: np.ndarray
    noise: Noise
    source: Literal["pool", "probabilities", "shares"]
    sharpened: np.ndarray | None = None
    counted: np.ndarray | None = None
    prior: np.ndarray | None = None
    predictions: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    unlabelled: np.ndarray | None = None
    refit: Refit | None = None
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def for_advice(self) -> np.ndarray:
        return self.held_out if self.sharpened is None else self.sharpened

    @property
    def counting(self) -> np.ndarray | slice:
        return slice(None) if self.counted is None else self.counted
