from ._accuracy import evaluate
from ._audit import label_issues
from ._curve_link import CurveLink, transfer_curve_link
from ._evidence import ClassNoise, Labels, NoiseModel, posterior, score_columns
from ._known import Known
from ._noise import Noise, NoiseFit, fit_noise
from ._softmax_link import SoftmaxLink, fit_softmax_link

__all__ = [
    "ClassNoise",
    "CurveLink",
    "Known",
    "Labels",
    "Noise",
    "NoiseFit",
    "NoiseModel",
    "SoftmaxLink",
    "evaluate",
    "fit_noise",
    "fit_softmax_link",
    "label_issues",
    "posterior",
    "score_columns",
    "transfer_curve_link",
]
