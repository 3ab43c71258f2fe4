"""PeerClassifier and its ablations."""

import warnings
from collections.abc import Sequence

import numpy as np

from experiments._rivals import Trial, score
from peerjax import PeerClassifier
from peerjax.features import Encoded, Encoder
from peerjax.inference import Known, posterior
from peerjax.pool import Learned, Learner, Pool, draw_sample

_PARTS = {"no_peer_members": "peer-loss", "no_boosting": "boosted", "no_clusters": "clusters"}


def run_classifier(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    """The public classifier with its defaults."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = PeerClassifier(random_state=seed).fit(trial.features, trial.noisy)
    suspicion = model.label_issues_["p_wrong"].to_numpy()
    return {"peer_classifier": score(trial, model.predict(trial.test_features), suspicion)}


def run_ablations(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    found = {name: _variant(trial, seed, without=[word]) for name, word in _PARTS.items()}
    return found | {"no_noise_handling": _variant(trial, seed, noise_handling=False)}


def run_on_clean_labels(trial: Trial, seed: int) -> dict[str, dict[str, float]]:
    """The ceiling, and what noise handling costs when there is no noise."""
    trial = trial._replace(noisy=trial.clean)
    return {
        name: _variant(trial, seed, noise_handling=handled)
        for name, handled in (("clean_labels", True), ("clean_labels_no_noise_handling", False))
    }


def _variant(
    trial: Trial, seed: int, *, without: Sequence[str] = (), noise_handling: bool = True
) -> dict[str, float]:
    """Without noise handling the pool is told that no label is wrong, so nothing is corrected."""
    rng, encoder = np.random.default_rng(seed), Encoder.fit(trial.features)
    features, weights = encoder.encode(trial.features), np.ones(len(trial.noisy))
    _, sample = draw_sample(features, trial.noisy, weights, None, rng)
    known = Known() if noise_handling else Known(np.eye(sample.classes))
    pool = Pool(sample, rng, without=without if noise_handling else ["peer-loss"])
    model = Learner(pool, known).learn()
    return _score(trial, model, encoder.encode(trial.test_features))


def _score(trial: Trial, model: Learned, test_features: Encoded) -> dict[str, float]:
    transition, belief = model.noise.transition, model.for_audit
    if np.trace(transition) < len(transition):
        belief = posterior(belief, model.likelihood)
    suspicion = 1 - belief[np.arange(len(belief)), trial.noisy]
    return score(trial, model.posterior(test_features).argmax(axis=1), suspicion)
