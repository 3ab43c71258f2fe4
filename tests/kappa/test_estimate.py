import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

import peerjax as pj
from peerjax.kappa import _counts, _fit
from tests import world
from tests.kappa.samples import flip, gaussian, mixture

NUMBERS = ("e0", "e1", "kappa0", "kappa1", "prior", "e0_upper", "e1_upper")


def numbers(found):
    return np.array([getattr(found, name) for name in NUMBERS])


def test_the_three_point_world_is_recovered():
    found = pj.estimate_noise(*world.sample(size=100_000))
    truth = [world.E0, world.E1, world.KAPPA0, world.KAPPA1, world.P]
    assert numbers(found)[:5] == approx(truth, abs=0.006)
    assert world.E0 < found.e0_upper < 0.11 and world.E1 < found.e1_upper < 0.31
    assert found.alpha == approx(-5, abs=0.2)
    assert found.transition == approx(np.array([[0.9, 0.1], [0.3, 0.7]]), abs=0.006)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "prior", "gap", "most"), [(4000, 0.5, 2, 0.8), (300, 0.5, 3, 1), (8000, 0.08, 3, 0.6)]
)
def test_the_fit_beats_the_best_bin(rows, prior, gap, most):
    errors = {"fit": 0.0, "bbe": 0.0}
    for seed, rates in enumerate([(0, 0), (0.1, 0.3), (0.2, 0.2), (0.2, 0.4)] * 6):
        scores, labels, _ = gaussian(seed, rows, *rates, gap=gap, prior=prior)
        for method in errors:
            found = pj.estimate_noise(scores, labels, method=method)
            errors[method] += np.abs(numbers(found)[:2] - rates).sum()
    assert errors["fit"] < most * errors["bbe"]


def test_the_error_shrinks_on_a_posterior_that_no_shape_fits():
    def error(seed, rows):
        rng = np.random.default_rng(seed)
        scores = rng.random(rows)
        chance = np.array([0, 0.25, 0.75, 1])[np.digitize(scores, [0.05, 0.5, 0.95])]
        found = pj.estimate_noise(scores, flip(rng, rng.random(rows) < chance, 0.1, 0.3))
        return np.abs(numbers(found)[:2] - [0.1, 0.3]).mean()

    small, large = (np.mean([error(seed, rows) for seed in range(6)]) for rows in (1000, 50_000))
    assert large < min(0.025, small / 2)


def test_the_error_keeps_shrinking_on_very_large_samples():
    found = pj.estimate_noise(*gaussian(0, 2_000_000, gap=2)[:2])
    assert numbers(found)[:2] == approx([0.1, 0.3], abs=0.004)


@pytest.mark.parametrize(
    "rescale",
    [
        expit,
        np.exp,
        lambda s: np.round(expit(s) * 10),
        lambda s: 1e9 + 1e-3 * s,
        lambda s: 1e300 * s,
        lambda s: np.where(np.abs(s) > 3, s * np.inf, s),
    ],
)
def test_any_scale_of_score_serves(rescale):
    scores, labels, _ = gaussian(0, 20_000)
    assert numbers(pj.estimate_noise(rescale(scores), labels))[:2] == approx([0.1, 0.3], abs=0.015)


@pytest.mark.parametrize("method", ["fit", "dkw", "bbe"])
def test_ties_are_never_split(method):
    scores, labels, _ = gaussian(1, 600)
    scores = np.round(scores / 2)
    first, second = (
        numbers(pj.estimate_noise(scores[order], labels[order], method=method))
        for order in (np.argsort(labels), np.argsort(-labels))
    )
    assert first.tolist() == second.tolist()


def test_swapping_the_classes_swaps_the_rates():
    scores, labels, _ = gaussian(2, 1000)
    one, other = pj.estimate_noise(scores, labels), pj.estimate_noise(-scores, 1 - labels)
    assert numbers(one)[[0, 1, 5, 6]] == approx(numbers(other)[[1, 0, 6, 5]], abs=2e-3)


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.booleans()), max_size=30))
def test_any_small_sample_gives_finite_consistent_numbers(rows):
    scores, labels = map(np.array, zip((0.0, False), (0.0, True), *rows, strict=True))
    found = pj.estimate_noise(scores, labels)
    assert ((numbers(found) >= 0) & (numbers(found) <= 1)).all()
    assert found.e0 <= found.e0_upper and found.e1 <= found.e1_upper and found.e0 + found.e1 < 1
    assert found.e0 + (1 - found.e0 - found.e1) * found.prior == approx(labels.mean(), abs=1e-3)
    assert (np.diff(found.curve.posterior) >= 0).all()
    assert (found.curve.zeros + found.curve.ones).sum() == len(scores)


def test_a_new_length_compiles_nothing(caplog):
    pj.estimate_noise(*gaussian(0, 100)[:2])
    with jax.log_compiles():
        for rows in (150, 151, 800):
            pj.estimate_noise(*gaussian(0, rows)[:2])
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
        assert "Compiling" in caplog.text


def test_traced_input_gives_the_same_numbers_and_marks_bad_samples():
    scores, labels, _ = map(np.stack, zip(*(gaussian(seed, 500) for seed in range(5)), strict=True))
    scores = np.round(scores, 1).astype(np.float32)
    scores[2, 7], labels[3], labels[4, 0] = np.nan, 1, 2
    found = numbers(jax.jit(jax.vmap(pj.estimate_noise))(scores, labels)).T
    for one in (0, 1):
        assert found[one] == approx(numbers(pj.estimate_noise(scores[one], labels[one])), abs=1e-4)
    assert np.isnan(found[2:]).all()


def table_b(seed, wrong_ones, wrong_zeros):
    labels = np.repeat([0, 1], 100)
    scores = np.random.default_rng(seed).normal(6.0 * labels - 3)
    labels[:wrong_ones], labels[100 : 100 + wrong_zeros] = 1, 0
    return scores, labels


@pytest.mark.parametrize("flips", [(10, 30), (0, 0)])
def test_separate_classes_raise_no_flag(flips):
    runs = [pj.estimate_noise(*table_b(seed, *flips)) for seed in range(10)]
    assert all(found.signal and found.e0_levels_off and found.e1_levels_off for found in runs)
    errors = [np.abs(100 * numbers(found)[:2] - flips) for found in runs]
    assert np.mean(errors) < (2 if any(flips) else 0.5)


def test_a_trusted_label_has_no_flips_into_it():
    scores, labels = table_b(0, 0, 40)
    found = pj.estimate_noise(scores, labels, trusted_label=1)
    assert found.e0 == found.e0_upper == found.kappa1 == 0 and found.e1 == approx(0.4, abs=0.03)
    mirrored = pj.estimate_noise(-scores, 1 - labels, trusted_label=0)
    assert mirrored.e1 == 0 and mirrored.e0 == approx(0.4, abs=0.03)


def test_overlap_is_flagged_in_the_tail_that_has_it():
    for seed in range(10):
        found = pj.estimate_noise(*gaussian(seed, 2000, 0, 0, gap=1)[:2])
        assert found.signal and not found.e0_levels_off and not found.e1_levels_off
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    found = pj.estimate_noise(scores, rng.random(20_000) < expit(1.3 * scores - 3))
    assert found.e0_levels_off and not found.e1_levels_off


def test_flat_tails_level_off_whatever_lies_between():
    rng = np.random.default_rng(0)
    scores = rng.random(200_000)
    share = np.interp(scores, [0.25, 0.3, 0.7, 0.75], [0.1, 0.3, 0.5, 0.7])
    found = pj.estimate_noise(scores, rng.random(len(scores)) < share)
    assert found.e0_levels_off and found.e1_levels_off


@pytest.mark.parametrize("gap", [0, -2])
def test_a_useless_or_reversed_score_is_no_signal(gap):
    for seed in range(10):
        found = pj.estimate_noise(*gaussian(seed, 500, gap=gap)[:2])
        assert not found.signal and np.isfinite(numbers(found)).all()
        assert found.transition.tolist() == [[1, 0], [0, 1]] and found.alpha == 0


def test_the_curve_gives_clean_probabilities():
    scores, labels, _ = gaussian(3, 20_000, gap=3)
    curve = pj.estimate_noise(scores, labels).curve
    assert np.abs(np.interp(scores, curve.score, curve.posterior) - expit(3 * scores)).mean() < 0.03


@pytest.mark.parametrize(("rows", "component_rows"), [(4000, 4000), (40_000, 1000), (1000, 20_000)])
@pytest.mark.parametrize("kappa", [0.0, 0.05, 0.3, 0.8])
def test_kappa_for_samples_of_any_relative_size(rows, component_rows, kappa):
    found = pj.estimate_kappa(*mixture(0, rows, component_rows, kappa))
    assert found.kappa == approx(kappa, abs=0.035) and found.signal
    assert max(kappa, found.kappa) <= found.upper < kappa + 0.1


@pytest.mark.parametrize("rescale", [np.positive, np.zeros_like])
def test_equal_distributions_give_kappa_near_one(rescale):
    found = pj.estimate_kappa(*map(rescale, mixture(0, 2000, 2000, 1.0)))
    assert not found.signal and found.kappa > 0.95 and found.upper == 1


def test_kappa_under_vmap():
    samples = map(np.stack, zip(*(mixture(seed, 400, 300, 0.3) for seed in range(3)), strict=True))
    mixed, pure = (sample.astype(np.float32) for sample in samples)
    mixed[2, 0] = np.nan
    found, one = (
        jax.jit(jax.vmap(pj.estimate_kappa))(mixed, pure),
        pj.estimate_kappa(mixed[0], pure[0]),
    )
    assert (found.kappa[0], found.upper[0]) == approx(np.array(one[:2]), abs=1e-4)
    assert np.isnan(found.kappa[2])


def test_the_published_estimators_match_their_formulas():
    mixed, pure = (np.round(sample, 1) for sample in mixture(4, 700, 500, 0.3, gap=2))
    f, h = (np.array([(sample >= cut).mean() for cut in pure]) for sample in (mixed, pure))
    ef, eh = np.sqrt(np.log(4 / 0.05) / (2 * np.array([700, 500])))
    slides = ((f + ef) / (h - eh))[h > eh].min()
    found = pj.estimate_kappa(mixed, pure, method="dkw")
    assert (found.kappa, found.upper) == approx((slides, slides))
    best = np.argmin(f / h + 1.01 * np.sqrt(np.log(40) / (2 * np.array([700, 500]))).sum() / h)
    found = pj.estimate_kappa(mixed, pure, method="bbe")
    assert (found.kappa, found.upper) == approx((f[best] / h[best], slides))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fit", "bbe"])
def test_bootstrap_intervals_are_as_wide_as_the_spread_over_samples(method):
    estimates = [
        pj.estimate_noise(*gaussian(seed, 2000)[:2], method=method).e1 for seed in range(30)
    ]
    options = {"key": jax.random.key(0), "draws": 60, "method": method}
    found = pj.estimate_noise(*gaussian(0, 2000)[:2], **options)
    assert 0.6 < np.ptp(found.interval.e1) / (3.92 * np.std(estimates)) < 1.7
    for name, (low, high) in found.interval._asdict().items():
        assert low <= getattr(found, name) <= high
    low, high = pj.estimate_kappa(*mixture(0, 1000, 1000, 0.3), **options).interval
    assert 0.2 < low < 0.3 < high < 0.4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pj.estimate_noise([], []), "scores is empty"),
        (lambda: pj.estimate_noise([0, np.nan], [0, 1]), "NaN in 1 row.*first row 1"),
        (lambda: pj.estimate_noise([0, 1], [1, 1]), "single class"),
        (lambda: pj.estimate_noise([0, 1], [-1, 1]), "0 or 1, found -1 in row 0"),
        (lambda: pj.estimate_noise([0, 1], ["no", "yes"]), "0 or 1, found 'no'"),
        (lambda: pj.estimate_noise([0, 1, 2], [0, 1]), r"labels must have shape \[3\]"),
        (lambda: pj.estimate_noise([[0, 1]], [0]), "scores must have shape"),
        (lambda: pj.estimate_noise(["a", "b"], [0, 1]), "scores must be numbers"),
        (lambda: pj.estimate_noise([0, 1], [0, 1], delta=1), "delta"),
        (lambda: pj.estimate_noise([0, 1], [0, 1], trusted_label=2), "trusted_label"),
        (lambda: pj.estimate_kappa([0.0], []), "component_scores is empty"),
        (lambda: pj.estimate_kappa([np.nan], [1.0]), "mixture_scores has NaN"),
        (lambda: pj.estimate_kappa([0.0], [1.0], delta=0), "delta"),
        (lambda: pj.estimate_kappa([0.0], [1.0], method="best"), "fit, dkw, bbe"),
        (lambda: pj.estimate_kappa([0.0], [1.0], draws=0), "draws"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("gap", [2, 6])
def test_intervals_cover_a_true_zero(gap):
    """Nominal coverage would miss two of six once in thirty tries."""
    lows = []
    for seed in range(6):
        rng, options = np.random.default_rng(seed), {"key": jax.random.key(seed), "draws": 20}
        other, component = rng.normal([[0], [gap]], size=(2, 1000))
        rates = pj.estimate_noise(np.r_[other, component], np.arange(2000) >= 1000, **options)
        share = pj.estimate_kappa(other, component, **options).interval
        lows.append([share[0], rates.interval.e0[0], rates.interval.kappa0[0]])
        assert share[1] < 0.06
    assert (np.count_nonzero(lows, axis=0) <= 1).all()


def test_intervals_reach_zero_where_a_small_sample_cannot_tell_overlap_from_flips():
    lows = []
    for seed in range(6):
        rng, options = np.random.default_rng(seed), {"key": jax.random.key(seed), "draws": 4}
        other, component = rng.normal([[0], [1]], size=(2, 300))
        rates = pj.estimate_noise(np.r_[other, component], np.arange(600) >= 300, **options)
        share = pj.estimate_kappa(other, component, **options)
        lows.append([share.interval[0], rates.interval.e0[0], rates.interval.e1[0]])
    assert (np.count_nonzero(lows, axis=0) <= 1).all()


def test_the_interval_holds_with_samples_of_very_unequal_sizes():
    rng = np.random.default_rng(0)
    mixed, pure = rng.normal(5 * (np.arange(6000) < 1800)), rng.normal(5, size=300)
    lower, upper = pj.estimate_kappa(mixed, pure, key=jax.random.key(0), draws=50).interval
    assert 0.2 < lower < 0.3 < upper < 0.4
    none, pure = rng.normal(size=300), rng.normal(5, size=6000)
    assert pj.estimate_kappa(none, pure, key=jax.random.key(0), draws=50).interval[0] == 0


@pytest.mark.parametrize("rows", [200, 20_000])
def test_the_bootstrap_s_few_shapes_stand_for_all(rows):
    scores, labels = gaussian(0, rows)[:2]
    bins = _counts.Ranked(scores, labels == 1).bins()
    whole, (few, _) = _fit.fit(bins), _fit._refitted(bins, np.array([[bins.zeros, bins.ones]]))
    assert few.rates[0] == approx(whole.rates, abs=0.003)
    assert few.log_bayes_factor[0] == approx(whole.log_bayes_factor, abs=0.5)
