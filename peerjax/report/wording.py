"""A summary in plain words. The terminal and the report use the same sentences."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from peerjax.inference.limits import RARE_ROWS
from peerjax.report.summary import score
from peerjax.tables import counted, quote

Summary = dict[str, Any]
# A smaller difference in accuracy is within what another seed would change.
_SAME = 0.005


def percent(share: float | None, digits: int = 0) -> str:
    """A share that never rounds to 0% or 100% unless it is that.

    >>> percent(0.154), percent(0.001), percent(1.0), percent(0.9996, 1)
    ('15%', '<1%', '100%', '>99.9%')
    """
    if share is None or not math.isfinite(share):
        return "unknown"
    step = 10.0 ** -(digits + 2)
    if 1e-9 < share < step / 2:
        return f"<{step:.{digits}%}"
    if 1 - step / 2 <= share < 1 - 1e-9:
        return f">{1 - step:.{digits}%}"
    return f"{share + 0.0:.{digits}%}"


def span(lower: float | None, upper: float | None, digits: int = 0) -> str:
    if lower is None or upper is None or not math.isfinite(lower + upper):
        return "unknown"
    return f"{lower + 0.0:.{digits}%} to {upper + 0.0:.{digits}%}"


def classes(names: Sequence[str], counts: np.ndarray, most: int = 10) -> str:
    shown = [f"{count:,} {quote(name)}" for name, count in zip(names, counts, strict=True)]
    return ", ".join(shown[:most]) + f" and {len(shown) - most} more classes" * (len(shown) > most)


def most_wrong(summary: Summary) -> str:
    """The top of the range of wrong labels, and at least 1%, so that it can follow "up to"."""
    return percent(max(summary["wrong_share_upper"], 0.01))


def noise(summary: Summary) -> str:
    if summary["status"] == "no_signal":
        return "No signal: the columns do not predict the labels, so the noise cannot be estimated."
    share = summary["wrong_share"]
    if summary["status"] == "overlap":
        return (
            f"At most about {most_wrong(summary)} of the labels are wrong, and perhaps none. The "
            f"estimate is {percent(share)}, but the classes overlap, and overlap cannot be told "
            "from noise."
        )
    likely = span(summary["wrong_share_lower"], summary["wrong_share_upper"])
    amount = "Under 1%" if share < 0.005 else f"About {percent(share)}"
    return f"{amount} of the labels are wrong (likely range {likely})."


def class_noise(summary: Summary, most: int) -> list[str]:
    """A sentence for each of the classes that most often get another label."""
    if summary["status"] == "no_signal":
        return []
    names = summary["classes"]
    matrix, lower, upper = (
        np.array(summary[f"transition_{part}"]) for part in ("matrix", "lower", "upper")
    )
    sentences = []
    order = np.argsort(np.diag(matrix), kind="stable")
    for true in [code for code in order if summary["label_counts"][code] >= RARE_ROWS][:most]:
        rate = percent(1 - matrix[true, true])
        rows = f"of true {quote(names[true])} rows are labelled"
        other = quote(names[np.where(np.arange(len(names)) == true, -1, matrix[true]).argmax()])
        label = other if len(names) == 2 else f"otherwise, most often {other}"
        likely = span(1 - upper[true, true], 1 - lower[true, true])
        sentences.append(f"{rate} ({likely}) {rows} {label}.")
    return sentences


def recheck(summary: Summary) -> str:
    flagged = summary["flagged"]
    if not flagged:
        return "No rows are flagged for rechecking."
    doubt = ", though many may just be hard cases" if summary["status"] == "overlap" else ""
    return (
        f"{flagged:,} of {counted(summary['rows'], 'row')} {'is' if flagged == 1 else 'are'} "
        f"flagged for rechecking{doubt}."
    )


def comparison(summary: Summary) -> str:
    ours, plain = score(summary, "peerjax"), score(summary, "plain")
    limit = "at most about " if summary["status"] == "overlap" else ""
    return (
        f"Estimated accuracy on true labels: {limit}{percent(ours['estimate'], 1)} "
        f"({span(ours['lower'], ours['upper'])}), against {percent(plain['estimate'], 1)} without "
        "noise handling."
    )


def benefit(summary: Summary) -> tuple[str, str]:
    """Whether noise handling helped: in a word or two, and in a sentence."""
    ours, plain = score(summary, "peerjax"), score(summary, "plain")
    gain = ours["estimate"] - plain["estimate"]
    if summary["status"] == "no_signal" or not math.isfinite(gain):
        return "Unknown", "Neither model can be scored on the true labels."
    if abs(gain) < _SAME:
        return "About the same", "Both models are about equally accurate on this table."
    clear = ours["lower"] > plain["upper"] or ours["upper"] < plain["lower"]
    change = f"{abs(gain) * 100:.1f} points {'higher' if gain > 0 else 'lower'}"
    sentence = f"Estimated accuracy is {change} with noise handling than without"
    if summary["status"] == "overlap":
        return "Unclear", f"{sentence}, but only if the noise is at its upper bound."
    if clear:
        return "Yes" if gain > 0 else "No", f"{sentence}."
    # The estimates lean towards the model that made them, so the ranges must tell the same story.
    shift = (ours["lower"] + ours["upper"] - plain["lower"] - plain["upper"]) / 2
    if shift * np.sign(gain) < _SAME or abs(gain) < (ours["upper"] - ours["lower"]) / 4:
        return "Unclear", f"{sentence}, which is well within the uncertainty."
    return "Probably" if gain > 0 else "Probably not", f"{sentence}, though their ranges overlap."
