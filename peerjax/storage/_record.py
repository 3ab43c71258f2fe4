"""The records that a file or a pickle stores: an audit, and perhaps the model beside it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence import Evidence
from peerjax.inference import Range, Scores, Status
from peerjax.pool import Predictor


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """What was inferred. It is stored, so that a later release shows the same figures.

    Attributes:
        rows: `Audit.rows`, and each row's `flagged` and `alternative_label`.
        classes: The labels' classes, with any that only the answers hold.
        evaluation: The scores of the models behind the beliefs, if there are any.
        checks: What `PeerClassifier.checks_` documents.
        ratings: With annotators: `annotators`, `confusion`, `pair_agreement`, `notes` and, by row,
            `votes`, `agreement` and `disputed`.
        notes: Sentences on what the data cannot support.
    """

    rows: pd.DataFrame
    classes: np.ndarray
    basis: str
    status: Status
    wrong_share: Range
    wrong_after: Range
    transition_matrix: np.ndarray
    transition_lower: np.ndarray
    transition_upper: np.ndarray
    class_prior: np.ndarray
    evaluation: pd.DataFrame | None
    checks: dict[str, Any] | None
    ratings: dict[str, Any] | None
    notes: list[str]


class FeatureFacts(NamedTuple):
    """What only the features show. `PeerClassifier` documents each as an attribute."""

    columns: pd.DataFrame
    notes: list[str]
    near_copies: pd.DataFrame | None
    similar_rows: pd.DataFrame | None


class StoredAudit(NamedTuple):
    evidence: Evidence
    scores: Scores
    findings: Findings
    facts: FeatureFacts | None


class Ledger(NamedTuple):
    """What a folder of the command's keeps for its next round. Paths start from the folder.

    Attributes:
        project: Names the table through all of its editions.
        table: Where the table was: from the folder, and in full. Standard input has no path.
        settings: The fields of `Options` that were set, and `keep_model`.
        labels: The columns of labels.
        cells: Those that tell one row from another.
        content: Those that a checker sees.
        marks: `[rows, MARKS]`, what tells each row again, the departed ones included.
        lines: The line that each row had in earlier runs, or 0, where those were not today's.
        drawn: For each design on any sheet, its row and the name that it had there.
        answered: The designs that have had an answer, even one that was taken back.
        files: By source, the digest and the full path of a file of answers when it was last read.
        merged: For each class that went into another, how many answers there were by then.
    """

    project: str
    table: list[str]
    settings: dict[str, Any]
    labels: list[str]
    cells: list[str]
    content: list[str]
    marks: np.ndarray
    lines: list[np.ndarray]
    drawn: dict[str, tuple[int, str]]
    answered: list[str]
    files: dict[str, tuple[str, str]]
    merged: Mapping[str, int] = {}


class Stored(NamedTuple):
    """An audit alone, or an estimator: its parameters, its fit and what its user added."""

    audit: StoredAudit | None
    predictor: Predictor | None = None
    parameters: dict[str, Any] | None = None
    extra: dict[str, Any] | None = None
    ledger: Ledger | None = None
