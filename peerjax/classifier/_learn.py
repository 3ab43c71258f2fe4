"""The method: cross-fit a pool, estimate the noise, then refit on denoised labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peerjax.inference import (
    ClassNoise,
    Known,
    Noise,
    NoiseFit,
    fit_noise,
    fit_softmax_link,
    posterior,
    transfer_curve_link,
)
from peerjax.pool import POOL_STEPS, Pool, Posterior, Sample, Stack

STEPS = POOL_STEPS + 2
# With no signal, probabilities move only this far from the labels' own shares.
_DOUBTFUL_CONFIDENCE = 0.25


class Learned(NamedTuple):
    """The final model and what was found on the way.

    Attributes:
        held_out: The clean posterior of the sample's rows before the refit. No row's own label
            reaches it, so the noise estimate, the thresholds and the evaluation use it.
        refitted: The final model's held-out posterior. A row's label echoes in it through its
            neighbours' denoised labels, so it would flatter any score against the noisy labels.
        likelihood: The chance of each row's evidence, given each true class.
    """

    posterior: Posterior
    noise: Noise
    weights: dict[str, float]
    held_out: np.ndarray
    refitted: np.ndarray
    likelihood: np.ndarray

    @property
    def for_audit(self) -> np.ndarray:
        """The mean of the two, which is better calibrated than either."""
        return (self.held_out + self.refitted) / 2


class Learner:
    """Learns from a pool. `report` hears of the steps that the pool does not report itself."""

    def __init__(
        self, pool: Pool, known: Known, report: Callable[[str], None] = lambda step: None
    ) -> None:
        self._pool, self._sample, self._known, self._report = pool, pool.sample, known, report
        self._identity = np.eye(pool.sample.classes)
        self._ordinary = pool.ordinary()

    def learn(self, *, peer_members: bool = True) -> Learned:
        """The model with noise handling."""
        pool, labels = self._pool, self._sample.labels
        guess = self._fit_noise(self._ordinary, self._known).transition
        pool.add_networks(guess, peer=peer_members)
        self._report("noise")
        first = pool.blend(guess, ClassNoise(guess).likelihood(labels))
        fit = self._fit_noise(first, self._known)
        self._report("refit")
        if np.array_equal(fit.transition, self._identity):
            return self._learned(first, fit, first)
        likelihood = ClassNoise(fit.transition).likelihood(labels)
        soft = posterior(fit.link(first.scores), likelihood)
        return self._learned(first, fit, pool.refit(soft, fit.transition, likelihood))

    def learn_plain(self) -> Learned:
        """The members that ignore noise, calibrated to the labels as they are."""
        fit = self._fit_noise(self._ordinary, Known(self._identity))
        return self._learned(self._ordinary, fit, self._ordinary)

    def _fit_noise(self, blended: Stack, known: Known) -> NoiseFit:
        sample = self._sample
        rows = sample.distinct
        return fit_noise(blended.scores[rows], sample.labels[rows], sample.classes, known)

    def _learned(self, first: Stack, fit: NoiseFit, final: Stack) -> Learned:
        sample, clean, link = self._sample, fit.link(first.scores), fit.link
        rows, labels = sample.distinct, sample.labels[sample.distinct]
        if sample.classes == 2:
            link = transfer_curve_link(final.scores[rows, 0], labels, clean[rows], fit.transition)
        elif final is not first:
            known = self._known._replace(transition=fit.transition)
            link = fit_softmax_link(final.scores[rows], labels, known).link
        confidence = _DOUBTFUL_CONFIDENCE if fit.noise.status == "no_signal" else 1.0
        model = Posterior(final.build(), link, confidence, _base_shares(sample))
        held_out, refitted = map(model.doubted, (clean, link(final.scores)))
        likelihood = ClassNoise(fit.noise.transition).likelihood(sample.labels)
        return Learned(model, fit.noise, final.weights, held_out, refitted, likelihood)


def _base_shares(sample: Sample) -> np.ndarray:
    """What to predict from no evidence: the labels' shares, or equal ones if they nearly are.

    A slight majority is a poorer guide than a signal too weak to prove, so it must not outvote it.
    """
    shares = np.bincount(sample.labels, sample.weights, sample.classes)
    excess = shares / shares.sum() - 1 / sample.classes
    imbalance = np.abs(excess).max() * sample.classes
    return 1 / sample.classes + excess * np.interp(imbalance, [0.2, 0.4], [0, 1])
