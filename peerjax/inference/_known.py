"""What the user knows about the noise beforehand."""

from typing import NamedTuple

import numpy as np


class Known(NamedTuple):
    """A transition matrix, the true class shares, or the code of a label that is never wrong."""

    transition: np.ndarray | None = None
    prior: np.ndarray | None = None
    trusted: int | None = None

    def possible_flips(self, classes: int) -> np.ndarray:
        """Which entries of the transition matrix may be positive."""
        return (np.arange(classes) != self.trusted) | np.eye(classes, dtype=bool)
