"""The settings of a fit, and their checks."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from peerjax.criteria import CRITERIA, TWO_CLASS_CRITERIA, positive_by_names
from peerjax.evidence import as_known
from peerjax.features import Settings
from peerjax.inference import Known
from peerjax.pool._decide import Aim


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """The parameters of `PeerClassifier`, which documents them."""

    criterion: str = "accuracy"
    level: float = 0.05
    costs: tuple[float, float] | None = None
    positive: Any = None
    trusted_label: Any = None
    transition_matrix: Any = None
    prior: Any = None
    estimators: Sequence[Any] | None = None
    keep_columns: Any = None
    random_state: Any = 0

    @classmethod
    def of(cls, model: Any) -> Self:
        """The settings of a `PeerClassifier`, or the defaults for `None`."""
        if model is None:
            return cls()
        names = [field.name for field in dataclasses.fields(cls)]
        if not all(hasattr(model, name) for name in names):
            raise TypeError(
                f"model must be a PeerClassifier, found {type(model).__name__}; to learn with "
                "another classifier, pass PeerClassifier(estimators=[...])."
            )
        return cls(**{name: getattr(model, name) for name in names})

    def known(self, classes: np.ndarray) -> Known:
        return as_known(classes, self.transition_matrix, self.prior, self.trusted_label)


def as_aim(settings: Recipe, classes: np.ndarray) -> Aim:
    criterion, level, costs = settings.criterion, settings.level, settings.costs
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}, found {criterion!r}.")
    if criterion in TWO_CLASS_CRITERIA and len(classes) != 2:
        raise ValueError(f"The {criterion} criterion needs 2 classes, found {len(classes)}.")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, found {level!r}.")
    if (criterion == "cost") != (costs is not None):
        raise ValueError(
            'Give costs=(false_positive, false_negative) with criterion="cost", and with no other.'
        )
    pair = np.asarray((1, 1) if costs is None else costs, float)
    if pair.shape != (2,) or not ((pair > 0) & np.isfinite(pair)).all():
        raise ValueError(
            f"costs must be two positive numbers, for a false positive and a false negative; "
            f"found {costs!r}."
        )
    aim = Aim(criterion, level, (pair[0], pair[1]))
    if criterion not in TWO_CLASS_CRITERIA:
        return aim
    names, positive = classes.tolist(), settings.positive
    if positive is not None and positive not in names:
        raise ValueError(f"positive is {positive!r}, but the labels are {names}.")
    if (code := positive_by_names(names) if positive is None else names.index(positive)) is None:
        raise ValueError(
            f"The {criterion} criterion needs to know which of {names} is to be found; name it "
            "with positive."
        )
    return aim._replace(positive=code)


def as_estimators(estimators: Any) -> Sequence[Any]:
    if not isinstance(estimators, list | tuple | None) or not all(
        hasattr(model, "predict_proba") or hasattr(model, "decision_function")
        for model in estimators or ()
    ):
        raise ValueError(
            f"estimators must be a list of classifiers with predict_proba or decision_function, "
            f"found {estimators!r}."
        )
    return estimators or ()
