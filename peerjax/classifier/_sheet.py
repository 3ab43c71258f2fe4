"""A fitted model's recheck sheet. It needs only the stored record, so a loaded model has one."""

from typing import Any

import pandas as pd

from peerjax.inference import checks
from peerjax.storage import Fitted


def recheck_sheet(fitted: Fitted, n: int, random_state: Any) -> pd.DataFrame:
    issues = fitted.label_issues
    return checks.draw_sheet(
        n,
        issues.index,
        pd.Index(fitted.classes).get_indexer(issues["given_label"]),
        issues["p_wrong"].to_numpy(),
        known=issues["checked"].to_numpy() if "checked" in issues else None,
        rounds=fitted.checks["rounds"] if fitted.checks else 0,
        random_state=random_state,
    )


def checks_needed(fitted: Fitted, margin: float) -> int:
    """Before there is a sample, it plans for a plain one at the top of the assumed range."""
    if fitted.checks is None or (variance := fitted.checks["variance"]) is None:
        share = 0.5 if fitted.wrong_share is None else min(fitted.wrong_share[2], 0.5)
        variance = share * (1 - share)
    return checks.checks_needed(margin, variance, len(fitted.label_issues))
