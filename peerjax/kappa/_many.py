"""The transition matrix of three or more classes, fitted together with a link by EM.

The clean posterior is `softmax(s @ matrix + bend·√(1 + s²) + bias)` of scores `s`, and the label
follows it through the matrix. The link learns from every row. The matrix learns mostly from the
rows whose class is plain, since elsewhere a slightly wrong link would pass overlap off as noise.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy.sparse import csr_array

from peerjax.kappa._arrays import Array, namespace, repeat

_STEPS, _FULL_STEPS = 40, 3
# Outside `jit`, the steps end once nothing moves by this much.
_SETTLED = 1e-3
# The first steps see at most this many scores, but never fewer rows than the slope needs.
_CELLS, _LEAST_ROWS = 100_000, 2000
# A row counts towards the matrix by its largest clean probability to this power.
_PLAINNESS = 4
# Priors for scores of variance 1: means and spreads of the weights of `_terms`, and of the biases.
_MEANS, _SPREADS, _BIAS_SPREAD = np.array([2.5, 0, 0, 0]), np.array([2.5, 0.5, 3, 3]), 1.5
# Centring takes a common class's lead out of the scores. Where the classes separate fully, it was
# the class's excess share over a label's standard deviation; elsewhere more, hence this factor.
_LEAD = 1.5
# With more classes, mixing their scores would cost more than all the rest.
_MOST_MIXED = 100
# A wrong label then seldom names a likely class, so the steps settle sooner.
_STEPS_OF_MANY = 12
# The most that a weight may change in a step, since the curvature vanishes where the link is sure.
_MOST_STEP = 0.5
# A bend beyond this share of the slope would come near to reversing the order of the scores.
_MOST_BEND = 0.8
# Every label stays possible for every class.
_TINY = 1e-6


class ManyFit(NamedTuple):
    """The link's `weights` and `bias`, and the transition matrix."""

    weights: Array
    bias: Array
    transition: Array

    @property
    def bend(self) -> Array:
        return self.weights[1]

    @property
    def matrix(self) -> Array:
        """What multiplies the scores: the slope alone, or a `[K, K]` mixture."""
        if len(self.bias) > _MOST_MIXED:
            return self.weights[0]
        identity = np.eye(len(self.bias))
        flips = self.transition * (1 - identity)
        return self.weights[0] * identity + self.weights[2] * flips + self.weights[3] * flips.T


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
    shares = (labels[:, None] == xp.arange(classes)).mean(axis=0) if prior is None else prior
    lead, usual_bias = _head_starts(xp.asarray(shares) + 1 / rows)

    def step(fit: ManyFit, scores: Array, labels: Array) -> ManyFit:
        terms = _terms(scores, fit.transition, lead)
        weights, bias, chances = (part.astype(terms.dtype) for part in fit)
        belief = _softmax(xp.tensordot(weights, terms, 1) + bias)
        posterior = _shares(belief * (chances + _TINY)[:, labels].T)
        fit = _better_link(fit, terms, belief, posterior, prior, usual_bias)
        if transition is not None:
            return fit
        plain = belief.max(axis=1) ** _PLAINNESS
        members = belief * plain[:, None]
        # Scaled to Kish's effective size, so that the counts vary as real ones would.
        scale = members.sum(axis=0) / (plain @ members + _TINY)
        counts = tally(posterior * plain[:, None], labels) * scale[:, None]
        return fit._replace(transition=_shrunk(counts, flips))

    start = transition
    if start is None:
        # EM seldom finds noise that it did not start with, so it starts with the most.
        assigned = scores.argmax(axis=1)[:, None] == xp.arange(classes)
        start = _shrunk(tally(assigned.astype(scores.dtype), labels) + identity, flips)
    fit = ManyFit(xp.asarray(_MEANS[: len(_terms(scores[:1], start, lead))]), usual_bias, start)
    few = np.random.default_rng(0).permutation(rows)[: max(_CELLS // classes, _LEAST_ROWS)]
    some_scores, some_labels = scores[few], labels[few]
    steps = _STEPS if classes <= _MOST_MIXED else _STEPS_OF_MANY
    fit = repeat(lambda fit: step(fit, some_scores, some_labels), fit, steps, xp, _SETTLED)
    if len(few) < rows:
        fit = repeat(lambda fit: step(fit, scores, labels), fit, _FULL_STEPS, xp, _SETTLED)
    return fit._replace(bias=fit.bias + fit.weights[0] * lead)


def _head_starts(shares: Array) -> tuple[Array, Array]:
    """What a common class gets before any evidence: in its score, and in its bias.

    A link that expected equal classes would explain unequal ones by noise, or miss the noise in a
    common one.
    """
    xp = namespace(shares)
    spread, logs = xp.sqrt(xp.abs(shares * (1 - shares)).mean()), xp.log(shares)
    return _LEAD * (shares - shares.mean()) / spread, logs - logs.mean()


def _softmax(logits: Array) -> Array:
    return _shares(namespace(logits).exp(logits - logits.max(axis=1, keepdims=True)))


def _terms(scores: Array, transition: Array, lead: Array) -> Array:
    """`[terms, N, K]`. The last two let the link undo what the flips did to the scores."""
    xp, classes = namespace(scores, transition), len(transition)
    terms = [scores + lead.astype(scores.dtype), xp.sqrt(1 + scores**2)]
    if classes <= _MOST_MIXED:
        flips = transition * (1 - np.eye(classes))
        terms += [scores @ flips, scores @ flips.T]
    return xp.stack(terms)


def _better_link(
    fit: ManyFit,
    terms: Array,
    belief: Array,
    posterior: Array,
    prior: Array | None,
    usual_bias: Array,
) -> ManyFit:
    """One step of Newton's method towards the posterior, with the biases taken one by one."""
    xp, count = namespace(fit, terms), len(terms)
    centred = (terms - (terms * belief).sum(axis=2, keepdims=True)).reshape(count, -1)
    precision = _SPREADS[:count] ** -2.0
    gradient = centred @ posterior.ravel() - precision * (fit.weights - _MEANS[:count])
    step = xp.linalg.solve((centred * belief.ravel()) @ centred.T + np.diag(precision), gradient)
    weights = fit.weights + step / xp.maximum(xp.abs(step).max() / _MOST_STEP, 1)
    slope = xp.maximum(weights[:1], _TINY)
    bend = xp.clip(weights[1:2], -_MOST_BEND * slope, _MOST_BEND * slope)

    wanted = posterior.sum(axis=0) if prior is None else prior * len(belief)
    gradient = wanted - belief.sum(axis=0) - (fit.bias - usual_bias) / _BIAS_SPREAD**2
    # Twice the diagonal bounds the curvature, which keeps the biases from overshooting together.
    curvature = 2 * (belief * (1 - belief)).sum(axis=0) + 1 / _BIAS_SPREAD**2
    bias = fit.bias + xp.clip(gradient / curvature, -1, 1)
    return ManyFit(xp.concatenate([slope, bend, weights[2:]]), bias, fit.transition)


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


def tally(values: Array, labels: Array) -> Array:
    """`[K, K]`: column `b` sums the rows of `values` that are labelled `b`."""
    classes = values.shape[1]
    if namespace(values, labels) is not np:
        return jax.ops.segment_sum(values, labels, classes).T
    rows = len(labels)
    members = csr_array((np.ones(rows, values.dtype), labels, np.arange(rows + 1)), (rows, classes))
    return (members.T @ values).T
