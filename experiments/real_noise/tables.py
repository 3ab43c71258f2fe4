"""The experiment's tables, and the headline figures that they add up to."""

from typing import Any

import pandas as pd

from experiments._results import markdown
from peerjax.kappa import Z95

_BUDGETS = {"none": "0", "few": "50", "main": "200", "many": "800"}
_RIVALS = {"cleanlab": "cleanlab, corrected", "checked_alone": "Checked rows alone"}


def report(results: pd.DataFrame, sheets: pd.DataFrame) -> tuple[str, dict[str, Any]]:
    accuracy, own = _means(results, "accuracy"), results[results["method"] == "peerjax"]
    rivals = [name for name in _RIVALS if (name, "main") in accuracy]
    by_set = pd.DataFrame(
        {
            "No checks": accuracy["peerjax", "none"],
            "With checks": accuracy["peerjax", "main"],
            **{_RIVALS[name]: accuracy[name, "main"] for name in rivals},
            "True labels": accuracy["true_labels", "all"],
            "AUC before": _means(own, "auc_before")["peerjax", "main"],
            "AUC after": _means(own, "auc")["peerjax", "main"],
        }
    )
    by_budget = accuracy.mean().unstack("budget").drop(index="true_labels")
    by_budget = by_budget[[name for name in _BUDGETS if name in by_budget]]
    by_budget = by_budget.rename(columns=_BUDGETS, index=_RIVALS)
    ranges, refits, mean = _ranges(sheets), _refits(own), by_set.mean()
    gain = by_set["With checks"] - by_set["No checks"]
    summary = {
        "gap_closed": gain.mean() / ((mean["True labels"] - mean["No checks"]) or float("nan")),
        "lead_over_best_rival": mean["With checks"] - mean[map(_RIVALS.get, rivals)].max(),
        "least_gain": gain.min(),
        "auc_gain": mean["AUC after"] - mean["AUC before"],
        "least_coverage": ranges["Coverage"].min(),
        "width_ratio": ranges["Ratio of widths"].mean(),
        "accuracy_coverage": refits.loc[_BUDGETS["main"], "Accuracy: coverage"],
    }
    sections = {
        "Test accuracy, and the AUC for the wrong labels left, at 200 checks": _table(by_set),
        "Mean test accuracy by number of checks": _table(by_budget, "Method", mean=False),
        "The wrong share's 95% range over many sheets, and a plain sample's": _table(ranges),
        "The ranges of the refits": _table(refits, "Checks", mean=False),
    }
    page = "\n".join(f"## {title}\n\n{table}" for title, table in sections.items())
    return (
        f"{page}\nSets under 1,000 training rows get 100 and 400 checks for 200 and 800.\n",
        summary,
    )


def _means(results: pd.DataFrame, value: str) -> pd.DataFrame:
    return results.pivot_table(value, "dataset", ["method", "budget"], sort=False)


def _ranges(sheets: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "True share": sheets["wrong"],
        "Mean estimate": sheets["estimate"],
        "Coverage": sheets["wrong"].between(sheets["lower"], sheets["upper"]),
        "Width": sheets["upper"] - sheets["lower"],
        "Plain sample's coverage": sheets["wrong"].between(
            sheets["plain_lower"], sheets["plain_upper"]
        ),
        "Plain sample's width": sheets["plain_upper"] - sheets["plain_lower"],
    }
    means = pd.DataFrame(columns).groupby(sheets["dataset"], sort=False).mean()
    return means.assign(**{"Ratio of widths": means["Width"] / means["Plain sample's width"]})


def _refits(own: pd.DataFrame) -> pd.DataFrame:
    """The accuracy's range is held to the test accuracy, which has a sampling error of its own.

    The second figure allows for that error, by adding it in quadrature to the range's side.
    """
    tested, said = own["accuracy"], own["accuracy_estimate"]
    side = own["accuracy_upper"].where(tested > said, own["accuracy_lower"]) - said
    luck = Z95**2 * tested * (1 - tested) / own["test_rows"]
    columns = {
        "Accuracy: coverage": tested.between(own["accuracy_lower"], own["accuracy_upper"]),
        "Accuracy: coverage, allowing for the test set": (tested - said) ** 2 <= side**2 + luck,
        "Accuracy: width": own["accuracy_upper"] - own["accuracy_lower"],
        "Accuracy: mean error": (said - tested).abs(),
        "Wrong share: coverage": own["wrong"].between(own["lower"], own["upper"]),
        "Mistakes called systematic": own["mistakes"] == "systematic",
    }
    return pd.DataFrame(columns).groupby(own["budget"].map(_BUDGETS), sort=False).mean()


def _table(figures: pd.DataFrame, corner: str = "Set", *, mean: bool = True) -> str:
    rows = [*figures.iterrows(), *([("**Mean**", figures.mean())] if mean else [])]
    lines = [
        [name, *("–" if pd.isna(value) else f"{value:.3f}" for value in row)] for name, row in rows
    ]
    return markdown([corner, *figures.columns], lines)
