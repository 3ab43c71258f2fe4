"""PeerClassifier and its ablations."""

import warnings

import numpy as np

from experiments._rivals import Trial, score
from peerjax import PeerClassifier
from peerjax.classifier import Learned, Learner
from peerjax.features import Encoded, Encoder
from peerjax.inference import Known, posterior
from peerjax.pool import Pool, draw_sample


def run_classifier(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    """The public classifier with its defaults."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = PeerClassifier(random_state=seed).fit(trial.features, trial.noisy)
    suspicion = model.label_issues_["p_wrong"].to_numpy()
    return {"peer_classifier": score(trial, model.predict(trial.test_features), suspicion)}


def run_ablations(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    return {
        "no_peer_members": _variant(trial, seed, peer_members=False, noise_handling=True),
        "no_noise_handling": _variant(trial, seed, peer_members=False, noise_handling=False),
    }


def run_on_clean_labels(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    """The ceiling, and what noise handling costs when there is no noise."""
    trial = trial._replace(noisy=trial.clean)
    return {
        name: _variant(trial, seed, peer_members=handled, noise_handling=handled)
        for name, handled in (("clean_labels", True), ("clean_labels_no_noise_handling", False))
    }


def _variant(
    trial: Trial, seed: int, *, peer_members: bool, noise_handling: bool
) -> dict[str, float]:
    """Without noise handling the pool is told that no label is wrong, so nothing is corrected."""
    rng, encoder = np.random.default_rng(seed), Encoder.fit(trial.features)
    features, weights = encoder.encode(trial.features), np.ones(len(trial.noisy))
    _, sample = draw_sample(features, trial.noisy, weights, None, rng)
    known = Known() if noise_handling else Known(np.eye(sample.classes))
    model = Learner(Pool(sample, rng), known).learn(peer_members=peer_members)
    return _score(trial, model, encoder.encode(trial.test_features))


def _score(trial: Trial, model: Learned, test_features: Encoded) -> dict[str, float]:
    transition, belief = model.noise.transition, model.for_audit
    if np.trace(transition) < len(transition):
        belief = posterior(belief, model.likelihood)
    suspicion = 1 - belief[np.arange(len(belief)), trial.noisy]
    return score(trial, model.posterior(test_features).argmax(axis=1), suspicion)
