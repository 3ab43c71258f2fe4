import itertools

import jax
import numpy as np
import pytest

from peerjax import losses, theory
from tests.world import E0, E1, ETA, MASS, NOISY_ETA, A, B, P, Q


def risk(scores, posterior=NOISY_ETA, **options):
    return float(theory.peer_risk(np.asarray(scores, float), posterior, mass=MASS, **options))


def test_exact_risks():
    assert risk(B, base=losses.zero_one) == pytest.approx(-18 / 125)
    assert risk(B, ETA, base=losses.zero_one) == pytest.approx(-6 / 25)
    assert risk(A, alpha=-5, base=losses.zero_one) == pytest.approx(141 / 50)
    assert risk([2, 3, 4]) == pytest.approx(-57 / 500, abs=1e-6)


def test_the_threshold_gives_the_least_risk():
    every = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
    for alpha in (-30, -5, 0, 1, 15):
        best = min(every, key=lambda scores: risk(scores, alpha=alpha, base=losses.zero_one))
        assert ((best > 0) == (theory.peer_threshold(alpha, Q) < NOISY_ETA)).all()


@pytest.mark.parametrize("base", [losses.logistic, losses.hinge])
def test_the_risk_falls_without_end_exactly_when_it_is_not_bounded(base):
    assert theory.max_bounded_alpha(E0, E1, Q) == pytest.approx(5 / 26)
    directions = np.r_[np.eye(3), -np.eye(3)]
    for alpha in (-5, 0, 0.19, 0.2, 1, 2):
        lowest = min(risk(1e5 * direction, alpha=alpha, base=base) for direction in directions)
        assert theory.is_bounded(alpha, NOISY_ETA, Q) == (lowest > -10)


def test_convexity():
    convex = [name for name in ("logistic", "squared", "hinge", "sigmoid") if holds(name, 1.0)]
    assert convex == ["logistic", "squared"] and not holds("logistic", 1.01)
    for alpha, sign in ((0.5, 1), (1.5, -1)):
        bend = risk(2 * A, alpha=alpha) + risk(-2 * A, alpha=alpha) - 2 * risk(0 * A, alpha=alpha)
        assert sign * bend > 0.1


def holds(name, alpha):
    return jax.jit(lambda value: theory.is_convex(value, base=getattr(losses, name)))(alpha)


def test_the_formulas():
    bound = theory.excess_risk_bound(10**4, E0, E1, alpha=np.array([1, -1]), hypotheses=100)
    np.testing.assert_allclose(bound, 0.203642, atol=1e-6)
    gap = theory.generalization_bound(200, 0.1, alpha=-2, lipschitz=0.5, loss_range=3, delta=0.1)
    assert gap == pytest.approx(0.3 + 15 * np.sqrt(np.log(20) / 400))


@pytest.mark.parametrize(
    "change", [{"e0": 0.7}, {"e0": -0.1}, {"rows": 0}, {"delta": 1.0}, {"hypotheses": 0.5}]
)
def test_an_argument_out_of_range_gives_nan(change):
    arguments = {"rows": 100, "e0": 0.1, "e1": 0.3, "alpha": 1.0, "hypotheses": 10} | change
    assert np.isnan(theory.excess_risk_bound(**arguments))


def test_the_cost_of_alpha_one_is_bounded_and_the_bound_is_tight():
    r0, r1, other_r0, other_r1 = np.array(list(itertools.product(np.arange(5) / 4, repeat=4))).T
    cost = (1 - P) * (r0 - other_r0) + P * (r1 - other_r1)
    assert cost[r0 + r1 <= other_r0 + other_r1].max() == pytest.approx(theory.balanced_gap_bound(P))


@pytest.mark.parametrize(("name", "phi"), [
    ("squared", lambda t: (1 - t) ** 2), ("logistic", lambda t: np.logaddexp(0, -t))
])  # fmt: skip
def test_the_calibration_bound_holds_and_is_nearly_reached(name, phi):
    rng = np.random.default_rng(0)
    share = rng.uniform(0.01, 0.99, 20_000)
    mass, eta = np.stack([share, 1 - share]), rng.random((2, 20_000))
    e0, e1 = rng.uniform(0, 0.45, (2, 20_000))
    noisy = e0 + (1 - e0 - e1) * eta
    q = (mass * noisy).sum(axis=0)
    alpha = (e0 - e1) / (2 * q - 1)
    soft = (noisy - alpha * q) / (1 - alpha)
    valid = (alpha < 1) & (alpha > -20) & ((soft > 0) & (soft < 1)).all(axis=0)
    soft = soft.clip(1e-9, 1 - 1e-9)
    best = 2 * soft - 1 if name == "squared" else np.log(soft / (1 - soft))
    scores = np.where(rng.random(eta.shape) < 0.5, best, -1e-3 * best)
    surrogate = [(mass * (soft * phi(t) + (1 - soft) * phi(-t))).sum(0) for t in (scores, best)]
    excess = (mass * np.abs(2 * eta - 1) * ((scores > 0) != (eta > 0.5))).sum(axis=0)
    bound = theory.calibration_bound(
        (1 - alpha) * (surrogate[0] - surrogate[1]), e0, e1, alpha=alpha, base=name
    )
    kept = valid & (excess > 0)
    assert kept.sum() > 1000 and 0.95 < (excess[kept] / np.asarray(bound)[kept]).max() < 1.001


def test_the_sigmoid_calibration_bound_holds_and_is_nearly_reached():
    mass, eta, e0, e1 = np.array([0.1, 0.5, 0.4]), np.array([0, 0.6, 1]), 0.1, 0.3
    noisy, alpha, q = e0 + (1 - e0 - e1) * eta, -5.0, 0.52
    scores = np.random.default_rng(0).choice([-30, -1, -1e-3, 1e-3, 1, 30], (2000, 3))

    def risk(scores):
        ones = 1 / (1 + np.exp(-scores))
        return ((noisy - alpha * q) * (1 - ones) + (1 - noisy - alpha * (1 - q)) * ones) @ mass

    excess = (np.abs(2 * eta - 1) * ((scores > 0) != (eta > 0.5))) @ mass
    surrogate = risk(scores) - risk(np.array([-30, 30, 30]))
    bound = np.asarray(theory.calibration_bound(surrogate, e0, e1, alpha=alpha, base="sigmoid"))
    assert 0.99 < (excess[excess > 0] / bound[excess > 0]).max() < 1.001


def test_the_rademacher_estimate_matches_enumeration():
    scores = np.random.default_rng(0).normal(size=(5, 8))
    exact = (np.array(list(itertools.product((-1, 1), repeat=8))) @ scores.T).max(axis=1).mean() / 8
    estimate = theory.rademacher_complexity(jax.random.key(0), scores, draws=5000)
    assert estimate == pytest.approx(exact, abs=0.015)
