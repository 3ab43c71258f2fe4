"""The report: one HTML file that needs no network and runs no script."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.report import charts, findings
from peerjax.report._jinja import environment
from peerjax.report.content import Content
from peerjax.report.summary import Summary, given_codes, scores
from peerjax.report.wording import Figure

_FEWEST_ROWS, _MOST_ROWS = 5, 100
_MOST_GROUPS, _ROWS_IN_A_GROUP = 20, 3
_FIELDS = 4
_CHARTED_CLASSES = 12


def render(
    summary: Summary,
    issues: pd.DataFrame,
    content: Content,
    model: Any,
    crowd: dict[str, Any] | None = None,
) -> str:
    """`issues` is the audit in the user's spellings, and `crowd` the annotators' section."""
    codes, pair = given_codes(model), len(summary["classes"]) == 2
    doubts = _doubts(summary, issues, model.similar_rows_)
    conflicts = _conflicts(model.near_copies_)
    rows = [row for group in (*doubts, *conflicts) for row in group]
    return (
        environment()
        .get_template("report.html")
        .render(
            s=summary,
            known=findings.is_known(summary),
            checked=findings.is_checked(summary),
            overlap=summary["status"] == "overlap",
            words=findings,
            figure=Figure.of,
            score=scores(summary),
            doubts=doubts,
            conflicts=conflicts,
            id_name=content.ids.name,
            cards=content.cards(pd.Index(rows).unique(), _FIELDS),
            audit=issues.loc[pd.Index(rows).unique()].to_dict("index"),
            ranked_classes=_by_error(summary),
            pair=_pair_charts(model, codes) if pair else None,
            singles=[] if pair else _class_charts(model, codes),
            crowd=crowd,
        )
    )


def _doubts(summary: Summary, issues: pd.DataFrame, similar: pd.DataFrame) -> list[list[Any]]:
    """The most doubtful rows that nobody has checked, each followed by the rows that it is like."""
    if "checked" in issues:
        similar = similar[~issues["checked"].to_numpy()[similar.index]]
    count = max(summary["flagged"], _FEWEST_ROWS * (summary["status"] != "no_signal"))
    listed = similar[["alternative", "given"]].head(min(count, _MOST_ROWS))
    return [[issues.index[row] for row in rows if row >= 0] for rows in listed.itertuples()]


def _conflicts(copies: pd.DataFrame) -> list[list[Any]]:
    """For the first groups of near-copies whose labels conflict, a row with each label."""
    rows = copies[copies["conflicting"]].drop_duplicates(["group", "given_label"])
    rows = rows[rows["group"].isin(rows["group"].unique()[:_MOST_GROUPS])]
    return [list(group.index[:_ROWS_IN_A_GROUP]) for _, group in rows.groupby("group")]


def _by_error(summary: Summary) -> list[tuple[Any, float]]:
    """Each class with its share of the rows. If there are many, the costliest come first."""
    classes = list(zip(summary["classes"], summary["class_prior"], strict=True))
    if len(classes) > _CHARTED_CLASSES:
        found = scores(summary)
        classes.sort(
            key=lambda one: -np.nan_to_num(one[1] * found["peerjax", "error", one[0]]["estimate"])
        )
    return classes


def _pair_charts(model: Any, codes: np.ndarray) -> dict[str, Any]:
    scored = np.isfinite(model.oof_score_)
    values, codes = np.asarray(model.oof_score_)[scored], codes[scored]
    low, high = np.quantile(values, [0.005, 0.995])
    e0, e1 = model.transition_matrix_[[0, 1], [1, 0]].tolist()
    # The correction needs one noise matrix for all rows, which checks and votes do not assume.
    by_class = model.basis_ == "assumed" and model.votes_ is None
    correctable = by_class and model.status_ != "no_signal" and e0 + e1 < 1
    return {
        "scores": charts.histogram([values[codes == 0], values[codes == 1]], low, high),
        "noisy": charts.roc(values, codes),
        "corrected": charts.roc(values, codes, e0, e1) if correctable else None,
    }


def _class_charts(model: Any, codes: np.ndarray) -> list[tuple[int, charts.Histogram]]:
    """For the commonest labels, the probability that the model gives to the row's own label."""
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_CHARTED_CLASSES]
    return [
        (code, charts.histogram([model.oof_proba_[codes == code, code]], 0, 1))
        for code in sorted(commonest.tolist())
        if counts[code]
    ]
