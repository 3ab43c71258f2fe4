"""The estimators under `jit` and `vmap`, where nothing may call back to the host."""

import jax
import numpy as np
from scipy import stats

import peerjax as pj
from peerjax.kappa import _bounds, families
from peerjax.kappa._binomial import binomial_cdf


def test_the_traced_binomial_distribution_is_scipy_s():
    trials, share, level = np.meshgrid(
        [1, 5, 30, 60, 400, 10**4, 10**6],
        [0, 1e-5, 1e-3, 0.06, 0.4, 0.5, 0.95, 0.999, 1],
        [1e-3, 0.05, 0.5, 0.99],
    )
    hits = np.floor(share * trials)
    chance = stats.beta.isf(level, hits + 1, np.maximum(trials - hits, 1)).astype(np.float32)
    traced = jax.jit(binomial_cdf)
    for chances in (chance, 0 * chance, 0 * chance + 1e-9, 0 * chance + 1):
        expected = stats.binom.cdf(hits, trials, chances.astype(float))
        np.testing.assert_allclose(traced(hits, trials, chances), expected, rtol=5e-3, atol=1e-5)


def test_allowed_errors_are_the_same_when_traced():
    rows = np.array([1, 10, 59, 300, 5000, 10**5])
    most = stats.binom.ppf(0.05, rows, 0.1)
    most -= stats.binom.cdf(most, rows, 0.1) > 0.05
    assert _bounds.allowed_errors(rows, 0.1, 0.05).tolist() == most.tolist()
    assert jax.jit(_bounds.allowed_errors)(rows, 0.1, 0.05).tolist() == most.tolist()


def test_an_estimate_traces_in_either_precision_within_one_process():
    key, scores, labels = jax.random.key(0), np.arange(20.0), np.arange(20) % 2
    for dtype in (np.float64, np.float32):
        with jax.enable_x64(dtype is np.float64):
            found = jax.eval_shape(
                lambda *given: pj.estimate_noise(*given, key=key), scores, labels
            )
            assert found.e0.dtype == jax.eval_shape(pj.estimate_kappa, scores, scores)[0].dtype
            assert found.e0.dtype == dtype


def test_many_small_estimates_need_little_memory():
    scores = jax.ShapeDtypeStruct((200, 100), np.float32)
    compiled = jax.jit(jax.vmap(pj.estimate_kappa)).lower(scores, scores).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100e6


def test_families_are_arguments_of_jit_and_stacked_results_know_their_sets():
    rng = np.random.default_rng(0)
    component = rng.normal(3, 1, (2, 500, 2))
    mixture = rng.normal(np.where(rng.random((2, 500, 1)) < 0.3, 3, -3), 1, (2, 500, 2))
    chosen = [families.projections(jax.random.key(0), 2), *families.dyadic_grids(1)]
    found = jax.jit(jax.vmap(pj.kappa.search_kappa, (0, 0, None)))(mixture, component, chosen)
    alone = pj.kappa.search_kappa(mixture[1], component[1], chosen)
    np.testing.assert_allclose(found.upper[1], alone.upper, rtol=1e-5)
    for many, one in zip((found, *found.sets), (alone, *alone.sets), strict=True):
        np.testing.assert_array_equal(many.contains(mixture[0])[1], one.contains(mixture[0]))
