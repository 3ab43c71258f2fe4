"""All that was said of each row. Opening a stored audit needs these records, and no JAX."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from peerjax.evidence._checks import ANSWER_COLUMNS, Answered, settle
from peerjax.evidence._matching import respelt
from peerjax.inference import Labels
from peerjax.inference import votes as voting
from peerjax.inference.checks import Checks


@dataclasses.dataclass(frozen=True)
class Voters:
    """The annotators, and their votes on the labelled rows.

    Attributes:
        item: Each labelled row's item. Rows share one only if each of them is a single vote.
        scale: As in `Evidence`.
    """

    names: pd.Index
    votes: voting.Votes
    item: np.ndarray
    classes: int
    scale: tuple[int, ...] | None = None

    def columns_in(self, frame: pd.DataFrame) -> list[str]:
        """The columns that are named after an annotator, and so hold their votes."""
        return [name for name in frame.columns.intersection(self.names) if isinstance(name, str)]

    @functools.cached_property
    def panel(self) -> "voting.Panel":
        shape = voting.Shape(int(self.item.max()) + 1, len(self.names), self.classes, self.scale)
        return voting.Panel(self.votes, shape, self.item)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evidence:
    """A table's labels, votes and answers.

    Attributes:
        labels: Each row's label, or its votes' consensus, with the code -1 where it has none.
        name: What the labels are called.
        groups: By labelled row, codes that are shared by rows that belong together.
        answers: A line for each row of every sheet, and for each chosen row: its position as `row`,
            its `answer` and its `design` or `None`, and the `source`.
        departed: The names of rows that have left the table. Their positions follow the others',
            so that their answers are kept.
        populations: By `sample_name`, marks on the rows that a sample was drawn from, the departed
            ones included. By default they are the labelled rows.
        renamed: Today's name for each class of the answers that the table has renamed or merged.
        ids: The rows' names in a file, whose lines are the index.
        spellings: The classes as that file spells them.
        sureness: The stated confidence of each vote, or else of each label, standardised.
        scale: Each class's place, if the classes have an order.
        notes: Sentences on how all this was read.
    """

    index: pd.Index
    labels: Labels
    name: str = "label"
    voters: Voters | None = None
    groups: np.ndarray | None = None
    answers: pd.DataFrame = dataclasses.field(
        default_factory=lambda: pd.DataFrame(columns=ANSWER_COLUMNS, dtype=object)
    )
    departed: list[str] = dataclasses.field(default_factory=list)
    populations: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)
    ids: pd.Index | None = None
    spellings: list[str] | None = None
    sureness: np.ndarray | None = None
    scale: tuple[int, ...] | None = None
    notes: list[str] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def labelled(self) -> np.ndarray:
        """The positions of the rows that have a label. Inference sees only those."""
        return np.flatnonzero(self.labels.codes >= 0)

    @functools.cached_property
    def gaps(self) -> np.ndarray:
        return np.flatnonzero(self.labels.codes < 0)

    @functools.cached_property
    def given(self) -> Labels:
        """The labels without the gaps."""
        return Labels(self.labels.classes, self.labels.codes[self.labelled])

    @functools.cached_property
    def answered(self) -> Answered:
        answers = self.answers.assign(answer=respelt(self.answers["answer"], self.renamed))
        return settle(answers, self.labels, len(self.departed), self.populations)

    @property
    def names(self) -> pd.Index:
        """What a message calls the rows: their ids if those tell them apart, or else the index."""
        return self.index if self.ids is None or self.ids.has_duplicates else self.ids

    @property
    def checks(self) -> Checks:
        return self.answered.checks

    @property
    def panel(self) -> "voting.Panel | None":
        """The votes as a noise model. One annotator's are just labels, unless counted."""
        voters = self.voters
        return (
            voters.panel
            if voters and (len(voters.names) > 1 or voters.panel.sizes.max() > 1)
            else None
        )

    @property
    def cast(self) -> "voting.Panel":
        """The votes, of which one label a row is a crowd of one."""
        if self.voters is not None:
            return self.voters.panel
        rows, classes = np.arange(len(self.labelled)), len(self.labels.classes)
        votes = voting.Votes(rows, 0 * rows, self.given.codes, np.ones(len(rows), np.float32))
        return voting.Panel(votes, voting.Shape(len(rows), 1, classes, self.scale), rows)

    def spell(self, classes: Any) -> list[str]:
        """Classes as the user writes them, and a gap as a blank."""
        known = dict(zip(self.labels.classes.tolist(), self.spellings or (), strict=False))
        codes, found = pd.factorize(pd.Series(classes))
        names = [known.get(one, str(one)) for one in found.tolist()]
        return np.array([*names, ""], object)[codes].tolist()

    def without_names(self) -> "Evidence":
        """For a model, which is passed around: no ids, and no paths of the user's files."""
        answers, departed = (
            self.answers.assign(source="an earlier round"),
            [""] * len(self.departed),
        )
        return dataclasses.replace(self, ids=None, answers=answers, departed=departed, notes=[])
