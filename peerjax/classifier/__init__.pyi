from ._estimator import PeerClassifier
from ._file import load, save
from ._scorer import corrected_scorer

__all__ = ["PeerClassifier", "corrected_scorer", "load", "save"]
