from ._metrics import Figure, Prediction, figure
from ._tables import assumed_scores, measured_scores

__all__ = ["Figure", "Prediction", "assumed_scores", "figure", "measured_scores"]
