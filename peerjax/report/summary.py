"""The findings of an audit as plain data, from which all else is worded."""

from typing import Any

import numpy as np
import pandas as pd

import peerjax
from peerjax.auditing import Audit, checks_needed, class_noise, mix_ups
from peerjax.sheet_columns import GIVEN
from peerjax.tables import counted

Summary = dict[str, Any]
SUMMARY_VERSION = 1
# With more classes, the three matrices would make the file tens of megabytes.
_MOST_CLASSES_IN_A_MATRIX = 100
FURTHER_CHECKS = 100
_MARGINS = (0.05, 0.03, 0.02, 0.01)


def summarize(found: Audit, changes: pd.DataFrame) -> Summary:
    """The command adds what it knows of the file, and replaces the keys that stand in for that."""
    evidence, figures, facts = found.evidence, found.findings, found.facts
    names, values = evidence.spell(figures.classes), figures.classes.tolist()
    plain_numbers = names == list(map(str, values)) and figures.classes.dtype.kind == "i"
    classes = values if plain_numbers else names
    spelled = dict(zip(values, classes, strict=True))
    known = figures.status != "no_signal" or figures.basis == "checked" or evidence.cast.shows_noise
    share, lower, upper = map(float, figures.wrong_share) if known else (None, None, None)
    after = figures.wrong_after if known else (None, None, None)
    is_gap, flagged = changes[GIVEN] == "", figures.rows[figures.rows["flagged"]]
    small, rows = len(classes) <= _MOST_CLASSES_IN_A_MATRIX, len(evidence.labelled)
    evaluation = [] if figures.evaluation is None else figures.evaluation.to_dict("records")
    columns = pd.DataFrame({"used": [], "reason": []}) if facts is None else facts.columns
    return {
        "version": SUMMARY_VERSION,
        "peerjax": peerjax.__version__,
        "file": "your table",
        "command": None,
        "detected": f"{counted(len(evidence.index), 'row')} from Python",
        "label_columns": [evidence.name] * (evidence.voters is None),
        "status": figures.status,
        "source": found.scores.source,
        "rows": rows,
        "rows_without_label": len(evidence.gaps),
        "flagged": len(flagged),
        "classes": classes,
        "label_counts": np.bincount(evidence.checks.given, minlength=len(names)).tolist(),
        "class_prior": figures.class_prior.tolist(),
        "wrong_share": share,
        "wrong_share_lower": lower,
        "wrong_share_upper": upper,
        **dict(zip(("wrong_after", "wrong_after_lower", "wrong_after_upper"), after, strict=True)),
        "changes": {
            "confirmed": int(changes["confirmed"].sum()),
            "unconfirmed": int((~changes["confirmed"] & ~is_gap).sum()),
            "filled": int((~changes["confirmed"] & is_gap).sum()),
        },
        "flagged_and_kept": int((flagged["label"] == flagged[GIVEN]).sum()),
        "conflicts": len(evidence.answered.conflicts),
        "would_mend": {str(FURTHER_CHECKS): found.would_mend(FURTHER_CHECKS) if known else None},
        "transition_matrix": figures.transition_matrix.tolist() if small else None,
        "transition_lower": figures.transition_lower.tolist() if small else None,
        "transition_upper": figures.transition_upper.tolist() if small else None,
        "evaluation": [row | {"label": spelled.get(row["label"])} for row in evaluation],
        "basis": figures.basis,
        "checks": figures.checks,
        "checks_needed": {str(margin): checks_needed(found, margin) for margin in _MARGINS},
        "class_noise": class_noise(found, classes) if known else [],
        "confusions": mix_ups(found, classes) if known else [],
        "near_copies": _near_copies(None if facts is None else facts.near_copies),
        "votes": _votes(figures.ratings),
        "features": [name for name, used in columns["used"].items() if used],
        "columns_left_out": {name: why for name, why in columns["reason"].items() if why},
        "notes": [*evidence.notes, *(facts.notes if facts else [])],
        "warnings": figures.notes,
    }


def _votes(found: dict[str, Any] | None) -> dict[str, Any] | None:
    if found is None:
        return None
    return {
        "annotators": len(found["annotators"]),
        "votes": int(found["annotators"]["votes"].sum()),
        "pair_agreement": found["pair_agreement"],
        "alpha": found.get("alpha"),
        "disputed": int(found["disputed"].sum()),
    }


def _near_copies(copies: pd.DataFrame | None) -> dict[str, int]:
    copies = (
        pd.DataFrame({"group": [], "conflicting": []}, dtype=bool) if copies is None else copies
    )
    conflicting = copies[copies["conflicting"]]
    return {
        "rows": len(copies),
        "groups": copies["group"].nunique(),
        "conflicting_rows": len(conflicting),
        "conflicting_groups": conflicting["group"].nunique(),
    }


def scores(summary: Summary) -> dict[tuple[str | None, str, Any], dict[str, Any]]:
    """The rows of the evaluation, by model, metric and class."""
    return {(row["model"], row["metric"], row["label"]): row for row in summary["evaluation"]}


def own_model(summary: Summary) -> str | None:
    """The name of the model behind the beliefs, if there is one."""
    return next((row["model"] for row in summary["evaluation"]), None)
