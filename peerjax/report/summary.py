"""The findings of a fitted classifier as plain data, from which all else is worded."""

from typing import Any

import numpy as np
import pandas as pd

import peerjax

Summary = dict[str, Any]
SUMMARY_VERSION = 1
# With more classes, the three matrices would make the file tens of megabytes.
_MOST_CLASSES_IN_A_MATRIX = 100
_CONFUSIONS = 20
_MARGINS = (0.05, 0.03, 0.02, 0.01)


def summarize(model: Any, names: list[str]) -> Summary:
    """`names` spells the model's classes as the user does."""
    plain_numbers = (
        names == [str(value) for value in model.classes_] and model.classes_.dtype.kind == "i"
    )
    classes = model.classes_.tolist() if plain_numbers else names
    spelled = dict(zip(model.classes_.tolist(), classes, strict=True))
    known = model.status_ != "no_signal" or model.basis_ == "checked"
    share, lower, upper = map(float, model.wrong_share_) if known else (None, None, None)
    small = len(classes) <= _MOST_CLASSES_IN_A_MATRIX
    columns = model.columns_
    return {
        "version": SUMMARY_VERSION,
        "peerjax": peerjax.__version__,
        "status": model.status_,
        "rows": len(model.label_issues_),
        "flagged": int(model.label_issues_["flagged"].sum()),
        "classes": classes,
        "label_counts": np.bincount(given_codes(model), minlength=len(names)).tolist(),
        "class_prior": model.class_prior_.tolist(),
        "wrong_share": share,
        "wrong_share_lower": lower,
        "wrong_share_upper": upper,
        "transition_matrix": model.transition_matrix_.tolist() if small else None,
        "transition_lower": model.transition_lower_.tolist() if small else None,
        "transition_upper": model.transition_upper_.tolist() if small else None,
        "evaluation": [
            row | {"label": None if row["metric"] == "accuracy" else spelled[row["label"]]}
            for row in model.evaluation_.to_dict("records")
        ],
        "basis": model.basis_,
        "checks": model.checks_,
        "checks_needed": {str(margin): model.checks_needed(margin) for margin in _MARGINS},
        "class_noise": _class_noise(model, classes) if known else [],
        "confusions": _confusions(model, classes) if known else [],
        "near_copies": _near_copies(model.near_copies_),
        "votes": _votes(model),
        "columns_left_out": columns["reason"][~columns["used"]].to_dict(),
    }


def given_codes(model: Any) -> np.ndarray:
    return pd.Index(model.classes_).get_indexer(model.label_issues_["given_label"])


def _class_noise(model: Any, classes: list[Any]) -> list[dict[str, Any]]:
    """For each true class, the share that gets another label, and the commonest such label."""
    matrix = model.transition_matrix_
    commonest = np.where(np.eye(len(classes), dtype=bool), -1, matrix).argmax(axis=1)
    return [
        {
            "label": label,
            "estimate": 1 - float(matrix[code, code]),
            "lower": 1 - float(model.transition_upper_[code, code]),
            "upper": 1 - float(model.transition_lower_[code, code]),
            "most_often": classes[commonest[code]],
        }
        for code, label in enumerate(classes)
    ]


def _confusions(model: Any, classes: list[Any]) -> list[dict[str, Any]]:
    """The entries of the noise matrix that account for the most wrong labels."""
    rows = len(model.label_issues_) * model.class_prior_[:, None] * model.transition_matrix_
    np.fill_diagonal(rows, 0)
    largest = np.argsort(-rows, axis=None, kind="stable")[:_CONFUSIONS]
    return [
        {
            "true": classes[true],
            "given": classes[given],
            "rows": round(float(rows[true, given])),
            "estimate": float(model.transition_matrix_[true, given]),
            "lower": float(model.transition_lower_[true, given]),
            "upper": float(model.transition_upper_[true, given]),
        }
        for true, given in zip(*np.unravel_index(largest, rows.shape), strict=True)
        if rows[true, given] > 0.5
    ]


def _votes(model: Any) -> dict[str, Any] | None:
    if (found := model.votes_) is None:
        return None
    return {
        "annotators": len(found["annotators"]),
        "votes": int(found["annotators"]["votes"].sum()),
        "pair_agreement": found["pair_agreement"],
        "disputed": int(found["disputed"].sum()),
    }


def _near_copies(copies: pd.DataFrame) -> dict[str, int]:
    conflicting = copies[copies["conflicting"]]
    return {
        "rows": len(copies),
        "groups": copies["group"].nunique(),
        "conflicting_rows": len(conflicting),
        "conflicting_groups": conflicting["group"].nunique(),
    }


def scores(summary: Summary) -> dict[tuple[str, str, Any], dict[str, Any]]:
    """The rows of the evaluation, by model, metric and class."""
    return {(row["model"], row["metric"], row["label"]): row for row in summary["evaluation"]}
