"""Reads format 1, which stored the estimator's attributes as they were, in files and in pickles."""

import sys
import types
from typing import Any

import numpy as np
import pandas as pd

_PARAMETERS = (
    "criterion level trusted_label transition_matrix prior estimators random_state verbose"
)
_FINDINGS = (
    "classes status transition_matrix transition_lower transition_upper class_prior label_issues "
    "evaluation oof_proba pool_weights"
)
_DERIVED = ("n_features_in_", "oof_score_", "notes_")
# Where a pickle of format 1 looks for each part, under `peerjax.classifier`.
_PICKLED = {
    "encoding": ("Encoder", "NumberColumn", "CategoryColumn"),
    "_pipeline": ("Posterior",),
    "_blend": ("Blend",),
    "_curve_link": ("CurveLink",),
    "_softmax_link": ("SoftmaxLink",),
    "_ridge": ("Linear", "Kernel"),
    "_clusters": ("Clusters",),
    "_forest": ("Forest",),
    "_networks": ("Networks",),
    "_custom": ("FoldModels",),
}


class _PickledPart:
    """Receives the fields of a pickled part."""


def register_pickled_names() -> None:
    """Lets `pickle` find the modules that format 1 names."""
    for suffix, names in _PICKLED.items():
        module = types.ModuleType(f"peerjax.classifier.{suffix}")
        vars(module).update({name: type(name, (_PickledPart,), {}) for name in names})
        sys.modules[module.__name__] = module


def migrate(attributes: dict[str, Any]) -> dict[str, Any]:
    """The state of format 2."""
    rest, fitted = dict(attributes), None
    parameters = {name: rest.pop(name) for name in _PARAMETERS.split() if name in rest}
    if "classes_" in rest:
        fields = {name: rest.pop(f"{name}_") for name in _FINDINGS.split()}
        for name in ("encoder", "posterior", "class_weights"):
            fields[name] = _described(rest.pop(f"_{name}"))
        fields["column_names"] = rest.pop("_columns")
        fields["has_names"] = rest.pop("feature_names_in_", None) is not None
        fields |= _newer_findings(fields)
        fitted = {"part": "Fitted", "fields": fields}
    extra = {name: value for name, value in rest.items() if name not in _DERIVED}
    return {"peerjax_format": 2, "parameters": parameters, "fitted": fitted, "extra": extra}


def _newer_findings(fields: dict[str, Any]) -> dict[str, Any]:
    """What format 2 adds, as far as it follows from what was stored."""
    prior, classes, issues = fields["class_prior"], fields["classes"], fields["label_issues"]
    matrices = (fields[f"transition_{part}"] for part in ("matrix", "upper", "lower"))
    share = tuple(float(np.clip(prior @ (1 - np.diag(one)), 0, 1)) for one in matrices)
    given = pd.Index(classes).get_indexer(issues["given_label"])
    others = np.where(np.arange(len(classes)) == given[:, None], -1, fields["oof_proba"])
    suggested = pd.Index(classes).get_indexer(issues["suggested_label"])
    alternative = classes[np.where(suggested == given, others.argmax(axis=1), suggested)]
    return {"wrong_share": share, "label_issues": issues.assign(alternative_label=alternative)}


def _described(value: Any) -> Any:
    if isinstance(value, list):
        return [_described(item) for item in value]
    if not isinstance(value, _PickledPart):
        return value
    fields = {name: _described(item) for name, item in vars(value).items()}
    return {"part": type(value).__name__, "fields": fields}
