"""The report: one HTML file that needs no network and runs no script."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.auditing import Audit, beliefs, log_odds
from peerjax.evidence import row_names
from peerjax.report import annotators, charts, findings
from peerjax.report._jinja import environment
from peerjax.report.content import Content
from peerjax.report.sheets import is_private
from peerjax.report.summary import Summary, own_model, scores
from peerjax.report.wording import Figure

_FEWEST_ROWS, _MOST_ROWS = 5, 100
_MOST_GROUPS, _ROWS_IN_A_GROUP = 20, 3
_FIELDS = 4
_CHARTED_CLASSES = 12


def render(summary: Summary, found: Audit, content: Content) -> str:
    evidence, ids = found.evidence, row_names(found.evidence)
    if is_private(ids):
        ids = pd.RangeIndex(len(ids), name="row") if evidence.ids is None else evidence.index
    doubts, conflicts = _doubts(summary, found), _conflicts(found)
    rows = pd.unique(np.array([row for group in (*doubts, *conflicts) for row in group], int))
    shown = found.findings.rows.iloc[rows].set_axis(rows).assign(id=list(map(str, ids[rows])))
    for column in ("given_label", "alternative_label"):
        shown[column] = evidence.spell(shown[column])
    belief, codes = beliefs(found)[evidence.labelled], evidence.checks.given
    is_scored, is_pair = summary["source"] != "shares", belief.shape[1] == 2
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
            own=own_model(summary),
            doubts=doubts,
            conflicts=conflicts,
            id_name=ids.name,
            cards=content.cards(rows, _FIELDS),
            audit=shown.to_dict("index"),
            ranked_classes=_by_error(summary),
            pair=_pair_charts(found, belief, codes) if is_scored and is_pair else None,
            singles=_class_charts(belief, codes) if is_scored and not is_pair else [],
            crowd=annotators.section(found, ids) if found.findings.ratings else None,
        )
    )


def _doubts(summary: Summary, found: Audit) -> list[list[int]]:
    """The most doubtful rows that nobody has checked, each followed by the rows that it is like."""
    rows, similar = found.findings.rows, found.facts.similar_rows if found.facts else None
    doubt = rows["p_wrong"].mask(rows["checked"]).reset_index(drop=True).dropna()
    count = max(summary["flagged"], _FEWEST_ROWS * (summary["status"] != "no_signal"))
    like = pd.DataFrame() if similar is None else similar[["alternative", "given"]]
    listed = like.reindex(doubt.nlargest(min(count, _MOST_ROWS)).index, fill_value=-1)
    return [[row for row in group if row >= 0] for group in listed.itertuples()]


def _conflicts(found: Audit) -> list[list[int]]:
    """For the first groups of near-copies whose labels conflict, a row with each label."""
    index, copies = found.evidence.index, found.facts.near_copies if found.facts else None
    if copies is None or index.has_duplicates:
        return []
    rows = copies[copies["conflicting"]].drop_duplicates(["group", "given_label"])
    rows = rows[rows["group"].isin(rows["group"].unique()[:_MOST_GROUPS])]
    groups = (group.index[:_ROWS_IN_A_GROUP] for _, group in rows.groupby("group"))
    return [index.get_indexer(names).tolist() for names in groups]


def _by_error(summary: Summary) -> list[tuple[Any, float]]:
    """Each class with its share of the rows. If there are many, the costliest come first."""
    classes = list(zip(summary["classes"], summary["class_prior"], strict=True))
    if len(classes) > _CHARTED_CLASSES and (own := own_model(summary)):
        found = scores(summary)
        classes.sort(
            key=lambda one: -np.nan_to_num(one[1] * found[own, "error", one[0]]["estimate"])
        )
    return classes


def _pair_charts(found: Audit, belief: np.ndarray, codes: np.ndarray) -> dict[str, Any]:
    figures, values = found.findings, log_odds(belief)
    low, high = np.quantile(values, [0.005, 0.995])
    e0, e1 = figures.transition_matrix[[0, 1], [1, 0]].tolist()
    # The correction needs one noise matrix for all rows, which checks and votes do not assume.
    by_class = figures.basis == "assumed" and figures.ratings is None
    correctable = by_class and figures.status != "no_signal" and e0 + e1 < 1
    return {
        "scores": charts.histogram([values[codes == 0], values[codes == 1]], low, high),
        "noisy": charts.roc(values, codes),
        "corrected": charts.roc(values, codes, e0, e1) if correctable else None,
    }


def _class_charts(belief: np.ndarray, codes: np.ndarray) -> list[tuple[int, charts.Histogram]]:
    """For the commonest labels, the probability that the model gives to the row's own label."""
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_CHARTED_CLASSES]
    return [
        (code, charts.histogram([belief[codes == code, code]], 0, 1))
        for code in sorted(commonest.tolist())
        if counts[code]
    ]
