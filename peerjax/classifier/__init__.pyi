from ._audit import audit_labels
from ._cautions import NoiseWarning
from ._estimator import PeerClassifier
from ._file import load, save
from ._learn import Learned, Learner

__all__ = ["Learned", "Learner", "NoiseWarning", "PeerClassifier", "audit_labels", "load", "save"]
