from . import kappa, losses, methods, noise, study, theory, train
from .classifier import (
    NoiseWarning,
    PeerClassifier,
    aggregate,
    audit_labels,
    corrected_scorer,
    evaluate,
    load,
    recheck_sheet,
    save,
)
from .kappa import clean_risks, estimate_kappa, estimate_noise, estimate_transition, recouple
from .losses import expected_peer_loss, optimal_alpha, peer_indices, peer_loss
from .noise import flip_labels
from .train.runtime import configure

__all__ = [
    "NoiseWarning",
    "PeerClassifier",
    "aggregate",
    "audit_labels",
    "clean_risks",
    "configure",
    "corrected_scorer",
    "estimate_kappa",
    "estimate_noise",
    "estimate_transition",
    "evaluate",
    "expected_peer_loss",
    "flip_labels",
    "kappa",
    "load",
    "losses",
    "methods",
    "noise",
    "optimal_alpha",
    "peer_indices",
    "peer_loss",
    "recheck_sheet",
    "recouple",
    "save",
    "study",
    "theory",
    "train",
]

__version__: str
