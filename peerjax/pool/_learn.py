"""The method: estimate the noise from a cross-fitted pool, then refit on denoised labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from peerjax.inference import (
    ClassNoise,
    Known,
    Noise,
    NoiseFit,
    fit_link,
    fit_noise,
    guess_transition,
    hedged,
    posterior,
    transfer_curve_link,
)
from peerjax.inference.limits import MANY_CLASSES
from peerjax.pool._blend import Stack
from peerjax.pool._pool import POOL_STEPS, Pool
from peerjax.pool._scorers import Posterior

STEPS = POOL_STEPS + 2
# With no signal, probabilities move only this far from the labels' own shares.
_DOUBTFUL_CONFIDENCE = 0.25
# Between these departures from equal shares, relative to them, the labels' own shares take over.
_IMBALANCE = (0.2, 0.4)
# From this much overlap, two classes with clean labels can pass for noisy ones.
_DOUBTFUL_OVERLAP = 0.1

# From the sample's held-out beliefs and the noise of its labels, to the likelihood of all evidence.
Weigh = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Learned(NamedTuple):
    """The final model and what was found on the way.

    Attributes:
        scores: The blend's held-out scores of the sample's rows before the refit.
        held_out: Their clean posterior. No row's own label reaches it, so the noise estimate and
            the evaluation use it.
        refitted: The final model's held-out posterior. A row's label echoes in it through its
            neighbours' denoised labels, so it would flatter any score against the noisy labels.
        likelihood: The chance of each row's evidence, given each true class.
    """

    posterior: Posterior
    noise: Noise
    weights: dict[str, float]
    scores: np.ndarray
    held_out: np.ndarray
    refitted: np.ndarray
    likelihood: np.ndarray

    @property
    def for_audit(self) -> np.ndarray:
        """The mean of the two posteriors, which is better calibrated than either."""
        return (self.held_out + self.refitted) / 2


class Learner:
    """Learns from a pool. `report` hears of the steps that the pool does not report itself.

    `patterns` is the number of distinct rows of features, if it is known.
    """

    def __init__(
        self,
        pool: Pool,
        known: Known,
        patterns: int | None = None,
        report: Callable[[str], None] = lambda step: None,
    ) -> None:
        self._pool, self._sample, self._known = pool, pool.sample, known
        self._patterns, self._report = patterns, report
        self._identity = np.eye(pool.sample.classes)
        self._ordinary = pool.ordinary()

    def learn(self, weigh: Weigh | None = None) -> Learned:
        """The model with noise handling. `weigh` brings in evidence beyond one label a row."""
        pool, labels = self._pool, self._sample.labels
        guess = self._identity
        # With very many classes no member needs the noise, and flips hardly sway the blend.
        if self._sample.classes <= MANY_CLASSES:
            guess = guess_transition(*self._evidence(self._ordinary), self._known)
        pool.add_networks(guess)
        self._report("noise")
        first = pool.blend(guess, ClassNoise(guess).likelihood(labels))
        fit = fit_noise(*self._evidence(first), self._sample.classes, self._known, self._patterns)
        self._report("refit")
        belief = fit.link(first.scores)
        if weigh is not None:
            likelihood = weigh(belief, fit.transition)
        elif np.array_equal(fit.transition, self._identity):
            return self._unrefitted(first, fit)
        else:
            likelihood = ClassNoise(fit.transition).likelihood(labels)
        soft = posterior(belief, likelihood)
        final = pool.refit(first, soft, fit.transition, likelihood)
        link = self._link(final.scores, belief, soft, fit.transition)
        model = self._model(final, self._hedged(link, first, fit), fit.noise)
        if weigh is None:
            likelihood = ClassNoise(fit.noise.transition).likelihood(labels)
        held_out, refitted = map(model.doubted, (belief, model.link(final.scores)))
        return Learned(
            model, fit.noise, final.weights, first.scores, held_out, refitted, likelihood
        )

    def learn_plain(self, noise: Noise) -> Learned:
        """The members that ignore noise, calibrated to the labels as they are.

        Of `noise`, it heeds only whether there is a signal.
        """
        link = fit_link(*self._evidence(self._ordinary), Known(self._identity)).link
        return self._unrefitted(self._ordinary, NoiseFit(link, self._identity, noise))

    def _unrefitted(self, blended: Stack, fit: NoiseFit) -> Learned:
        link, certain = fit.link, ClassNoise(self._identity).likelihood(self._sample.labels)
        if self._sample.classes == 2:
            link = self._link(blended.scores, link(blended.scores), certain, self._identity)
        model = self._model(blended, link, fit.noise)
        before, after = (model.doubted(one(blended.scores)) for one in (fit.link, link))
        return Learned(model, fit.noise, blended.weights, blended.scores, before, after, certain)

    def _evidence(self, blended: Stack) -> tuple[np.ndarray, np.ndarray]:
        """The scores and labels of the rows that count, which leaves out copies."""
        rows = self._sample.distinct
        return blended.scores[rows], self._sample.labels[rows]

    def _link(
        self, scores: np.ndarray, belief: np.ndarray, soft: np.ndarray, transition: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Calibrates the final scores, given what the earlier ones showed."""
        rows = self._sample.distinct
        scores, labels = scores[rows], self._sample.labels[rows]
        if self._sample.classes == 2:
            return transfer_curve_link(scores[:, 0], labels, belief[rows], soft[rows], transition)
        return fit_link(scores, labels, self._known._replace(transition=transition)).link

    def _hedged(self, link: Any, first: Stack, fit: NoiseFit) -> Any:
        is_free = all(part is None for part in self._known)
        if self._sample.classes > 2 or not is_free or fit.noise.overlap <= _DOUBTFUL_OVERLAP:
            return link
        scores, labels = self._evidence(first)
        return hedged(link, scores[:, 0], labels, fit.transition)

    def _model(
        self, blended: Stack, link: Callable[[np.ndarray], np.ndarray], noise: Noise
    ) -> Posterior:
        """With no signal it leans to the labels' shares, or to equal ones if they nearly are.

        A slight majority is a poorer guide than an unproven signal, so it must not outvote it.
        """
        sample = self._sample
        shares = np.bincount(sample.labels, sample.weights, sample.classes)
        excess = shares / shares.sum() - 1 / sample.classes
        excess *= np.interp(np.abs(excess).max() * sample.classes, _IMBALANCE, [0, 1])
        confidence = _DOUBTFUL_CONFIDENCE if noise.status == "no_signal" else 1.0
        return Posterior(blended.build(), link, confidence, 1 / sample.classes + excess)
