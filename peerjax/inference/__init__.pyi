from ._accuracy import evaluate, metric_range, plausible_truths
from ._audit import audit_table, label_issues
from ._curve_link import CurveLink, transfer_curve_link
from ._evidence import ClassNoise, Labels, NoiseModel, posterior, score_columns
from ._known import Known
from ._noise import NoiseFit, contradicts_trust, fit_link, fit_noise, guess_transition
from ._ranges import Noise, count_patterns
from ._softmax_link import SoftmaxLink

__all__ = [
    "ClassNoise",
    "CurveLink",
    "Known",
    "Labels",
    "Noise",
    "NoiseFit",
    "NoiseModel",
    "SoftmaxLink",
    "audit_table",
    "contradicts_trust",
    "count_patterns",
    "evaluate",
    "fit_link",
    "fit_noise",
    "guess_transition",
    "label_issues",
    "metric_range",
    "plausible_truths",
    "posterior",
    "score_columns",
    "transfer_curve_link",
]
