"""The record of the checked rows: what is known, and how it was drawn."""

import dataclasses
from typing import NamedTuple

import numpy as np

# With fewer sampled answers, a measured range would span most of 0 to 1.
MIN_SAMPLE = 10


class Round(NamedTuple):
    """The part of one sheet that counts as a probability sample.

    Attributes:
        rows: The rows that were reached, answered or skipped.
        chances: Each one's chance of being among them.
        answered: Which of them have an answer.
        before: The rows that were known when the sheet was drawn, and so left out of it.
        deleted: How many skipped rows were also taken off the sheet.
        forgotten: How many of the rows known before have not been passed again.
    """

    rows: np.ndarray
    chances: np.ndarray
    answered: np.ndarray
    before: np.ndarray
    deleted: int
    forgotten: int


@dataclasses.dataclass(frozen=True)
class Checks:
    """Checked rows.

    Attributes:
        classes: The table's classes, with any that only the answers hold.
        given: The code in `classes` of every row's given label.
        columns: The code in `classes` of each of the table's own classes.
        rows: The positions of the checked rows, in rising order.
        truth: The code of each one's answer.
        samples: A `Round` for each sheet that has answers.
        rounds: The number of the latest round.
        remarks: Sentences on how the answers were read.
    """

    classes: np.ndarray
    given: np.ndarray
    columns: np.ndarray
    rows: np.ndarray
    truth: np.ndarray
    samples: list[Round]
    rounds: int
    remarks: list[str]

    @property
    def notes(self) -> list[str]:
        """Sentences for the user."""
        return self.remarks + _cautions(self)

    @property
    def sampled(self) -> np.ndarray:
        """The checked rows that a sheet drew."""
        drawn = [sample.rows[sample.answered] for sample in self.samples]
        return np.unique(np.concatenate([np.empty(0, int), *drawn]))

    @property
    def skipped(self) -> int:
        return sum(int((~sample.answered).sum()) + sample.deleted for sample in self.samples)

    @property
    def is_complete(self) -> bool:
        return len(self.rows) == len(self.given)

    @property
    def is_sample(self) -> bool:
        """Whether figures can be measured: chosen rows say nothing about the others."""
        return self.is_complete or len(self.sampled) >= MIN_SAMPLE

    def shared_samples(self) -> list[tuple[float, Round]]:
        """Each round estimates the whole table, and counts in proportion to its answers."""
        samples = self.samples if self.is_sample and not self.is_complete else []
        answers = [int(sample.answered.sum()) for sample in samples]
        return [(own / sum(answers), sample) for own, sample in zip(answers, samples, strict=True)]

    def weights(self) -> np.ndarray:
        """How many of the table's rows each row stands for in the estimates."""
        weights = np.zeros(len(self.given))
        if not (samples := self.shared_samples()):
            weights[self.rows] = 1
        for share, sample in samples:
            weights[sample.before] += share
            weights[sample.rows] += share / sample.chances
        return weights

    def as_plain_sample(self) -> "Checks":
        """The same rows, on the user's word that each row had the same chance of being checked."""
        size = len(self.rows)
        chances, nothing = np.full(size, size / len(self.given)), np.empty(0, int)
        sample = Round(self.rows, chances, np.ones(size, bool), nothing, 0, 0)
        return dataclasses.replace(self, samples=[sample])

    def widened(self, values: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """`values [N, K]` of the table's own classes, with a column of `fill` for each new one."""
        wide = np.full((len(values), len(self.classes)), fill)
        wide[:, self.columns] = values
        return wide

    def certain(self, probabilities: np.ndarray) -> np.ndarray:
        """A copy of `probabilities` in which each checked row is sure of its answer."""
        result = probabilities.copy()
        result[self.rows] = np.eye(len(self.classes))[self.truth]
        return result


def _cautions(checks: Checks) -> list[str]:
    if checks.is_complete:
        return []
    if not checks.is_sample:
        return [
            f"The checked rows count as known, but the figures stay assumed: measuring them "
            f"takes at least {MIN_SAMPLE} answers from the top of a recheck sheet."
        ]
    notes = []
    if checks.skipped:
        notes.append(
            f"Skipped rows on the sheets: {checks.skipped:,}. The ranges allow for any answer to "
            "them; answer the rows in their order to narrow the ranges."
        )
    if forgotten := max(sample.forgotten for sample in checks.samples):
        notes.append(
            f"A sheet was drawn after checks that were not passed with it ({forgotten:,} rows). "
            "The ranges allow for any answer to them; pass every earlier sheet to narrow them."
        )
    return notes
