"""The transition matrix of three or more classes, fitted together with a link by EM.

The clean posterior is `softmax(slope·s + bend·√(1 + s²) + bias)` of the scores `s`, and the label
follows it through the matrix. The link learns from every row. The matrix learns mostly from the
rows whose class is plain, since elsewhere a slightly wrong link would pass overlap off as noise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from peerjax.kappa._arrays import Array, namespace

_STEPS, _FULL_STEPS = 40, 3
# The first steps see at most this many scores, but never fewer rows than the slope needs.
_CELLS, _LEAST_ROWS = 100_000, 2000
# A row counts towards the matrix by its largest clean probability to this power.
_PLAINNESS = 4
# Priors, for scores of variance 1: the slope's mean and spread, and the bend's and biases' spreads.
_SLOPE, _SLOPE_SPREAD, _BEND_SPREAD, _BIAS_SPREAD = 2.5, 2.5, 0.5, 1.5
# A bend beyond this share of the slope would come near to reversing the order of the scores.
_MOST_BEND = 0.8
# Every label stays possible for every class.
_TINY = 1e-6


class Link(NamedTuple):
    """From standardised scores `[N, K]` to the clean posterior."""

    slope: Array
    bend: Array
    bias: Array

    def __call__(self, scores: Array) -> Array:
        xp = namespace(self, scores)
        logits = self.slope * scores + self.bend * xp.sqrt(1 + scores**2) + self.bias
        odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class ManyFit(NamedTuple):
    link: Link
    transition: Array


def fit_many(
    scores: Array,
    labels: Array,
    *,
    transition: Array | None = None,
    prior: Array | None = None,
    possible: Array | None = None,
) -> ManyFit:
    """Honours a known `transition`, a known `prior`, and a mask of the `possible` entries."""
    xp, (rows, classes) = namespace(scores, labels), scores.shape
    identity = xp.eye(classes)
    flips = (1 - identity) * (1 if possible is None else possible)

    def step(fit: ManyFit, scores: Array, labels: Array) -> ManyFit:
        belief = fit.link(scores)
        joint = belief * (fit.transition[:, labels].T + _TINY)
        posterior = joint / joint.sum(axis=1, keepdims=True)
        link = _better_link(fit.link, scores, belief, posterior, prior)
        if transition is not None:
            return fit._replace(link=link)
        plain = belief.max(axis=1) ** _PLAINNESS
        members = belief * plain[:, None]
        # Scaled to Kish's effective size, so that the counts vary as real ones would.
        scale = members.sum(axis=0) / (plain @ members + _TINY)
        counts = _by_label(posterior * plain[:, None], labels, classes) * scale[:, None]
        return ManyFit(link, _shrunk(counts, flips))

    start = transition
    if start is None:
        # EM seldom finds noise that it did not start with, so it starts with the most.
        assigned = identity[scores.argmax(axis=1)]
        start = _shrunk(_by_label(assigned, labels, classes) + identity, flips)
    fit = ManyFit(Link(xp.asarray(_SLOPE), xp.zeros(()), xp.zeros(classes)), start)
    few = np.random.default_rng(0).permutation(rows)[: max(_CELLS // classes, _LEAST_ROWS)]
    some_scores, some_labels = scores[few], labels[few]
    fit = _repeat(lambda fit: step(fit, some_scores, some_labels), fit, _STEPS, xp)
    if len(few) < rows:
        fit = _repeat(lambda fit: step(fit, scores, labels), fit, _FULL_STEPS, xp)
    return fit


def _better_link(
    link: Link, scores: Array, belief: Array, posterior: Array, prior: Array | None
) -> Link:
    """One step towards the posterior: Newton's for slope and bend, scaling for the biases."""
    xp = namespace(link, scores)
    terms = xp.stack([scores, xp.sqrt(1 + scores**2)])
    centred = (terms - (terms * belief).sum(axis=2, keepdims=True)).reshape(2, -1)
    precision = 1 / xp.array([_SLOPE_SPREAD, _BEND_SPREAD]) ** 2
    now = xp.stack([link.slope, link.bend])
    gradient = centred @ posterior.ravel() - precision * (now - xp.array([_SLOPE, 0]))
    curvature = (centred * belief.ravel()) @ centred.T + xp.diag(precision)
    # Limited, since the curvature vanishes where the link is too sure.
    slope, bend = now + xp.clip(xp.linalg.solve(curvature, gradient), -0.5, 0.5)
    slope = xp.maximum(slope, 0.01)

    wanted = posterior.sum(axis=0) if prior is None else prior * len(scores)
    gradient = wanted - belief.sum(axis=0) - link.bias / _BIAS_SPREAD**2
    # Twice the diagonal bounds the curvature, which keeps the biases from overshooting together.
    curvature = 2 * (belief * (1 - belief)).sum(axis=0) + 1 / _BIAS_SPREAD**2
    bias = link.bias + xp.clip(gradient / curvature, -1, 1)
    return Link(slope, xp.clip(bend, -_MOST_BEND * slope, _MOST_BEND * slope), bias)


def _shrunk(counts: Array, flips: Array) -> Array:
    """The matrix from counts `[true class, label]`, as simple as the counts allow.

    Each class's rate is shrunk towards one shared rate, and its wrong labels towards one shared
    mixture. With many classes and few rows each, that leaves about one free number a label.
    """
    xp = namespace(counts)
    wrong = counts * flips
    sizes, errors = xp.diag(counts) + wrong.sum(axis=1), wrong.sum(axis=1)
    shared = xp.clip(errors.sum() / sizes.sum(), _TINY, 1 - _TINY)
    by_class = xp.stack([errors, sizes - errors], axis=1)
    rates = _pooled(by_class, xp.stack([shared, 1 - shared]) * xp.ones_like(by_class))[:, :1]
    labels = _pooled(wrong.sum(axis=0)[None], _shares(flips.sum(axis=0)[None]))
    mixtures = _pooled(wrong, _shares(flips * labels))
    return xp.eye(len(counts)) * (1 - rates * flips.any(axis=1)[:, None]) + rates * mixtures


def _pooled(counts: Array, expected: Array) -> Array:
    """Each row's shares, under a Dirichlet prior at `expected` whose strength the rows reveal.

    Pearson's χ² exceeds its degrees of freedom in proportion to the rows' sizes and to how much
    they truly differ, which gives that strength by the method of moments.
    """
    xp, sizes = namespace(counts), counts.sum(axis=1, keepdims=True)
    squares = (counts - sizes * expected) ** 2 / (sizes * expected + _TINY) * (expected > 0)
    freedom = ((expected > 0).sum(axis=1, keepdims=True) - 1.0) * (sizes > 1)
    excess = (squares.sum(axis=1, keepdims=True) * (sizes > 1) - freedom).sum()
    spread = xp.clip(excess / ((freedom * (sizes - 1)).sum() + _TINY), 1e-3 / counts.shape[1], 0.5)
    return _shares(counts + (1 / spread - 1) * expected)


def _shares(weights: Array) -> Array:
    return weights / (weights.sum(axis=1, keepdims=True) + _TINY**2)


def _by_label(values: Array, labels: Array, classes: int) -> Array:
    """`[K, K]`: column `b` sums the rows of `values` that are labelled `b`."""
    if namespace(values, labels) is not np:
        return jax.ops.segment_sum(values, labels, classes).T
    return np.stack([np.bincount(labels, column, classes) for column in values.T])


def _repeat(step: Callable[[ManyFit], ManyFit], fit: ManyFit, times: int, xp: Any) -> ManyFit:
    if xp is not np:
        return jax.lax.fori_loop(0, times, lambda _, fit: step(fit), fit)
    for _ in range(times):
        fit = step(fit)
    return fit
