from ._metrics import Figure, Prediction, figure
from ._predictions import as_predictions
from ._tables import assumed_scores, measured_scores, unmix

__all__ = [
    "Figure",
    "Prediction",
    "as_predictions",
    "assumed_scores",
    "figure",
    "measured_scores",
    "unmix",
]
