from ._assumed import unmix
from ._metrics import Prediction, figure
from ._tables import Wanted, assumed_scores, measured_scores

__all__ = ["Prediction", "Wanted", "assumed_scores", "figure", "measured_scores", "unmix"]
