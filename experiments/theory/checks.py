"""Four results of the theory, each simulated, drawn on a panel and summarised as numbers."""

from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from experiments.theory import worlds
from experiments.theory.worlds import GRID
from peerjax import losses, noise, theory
from peerjax.figures import plot_band

DELTA = 0.05
_LEMMA_RATES = ((0.1, 0.1), (0.1, 0.3), (0.2, 0.4), (0.4, 0.4))
_LEMMA_SCORERS = 40
# Priors and flip rates whose α* is negative, between 0 and 1, and above 1.
_SETTINGS = ((0.8, 0.1, 0.2), (0.7, 0.3, 0.1), (0.6, 0.1, 0.3))
_ALPHAS = np.linspace(-2, 4, 61)
_BOUND_SETTING = (0.7, 0.3, 0.1)

Summary = list[dict[str, Any]]


def invariance(panel: Axes, trials: int, sizes: np.ndarray) -> Summary:
    """Lemma 3: noise scales the peer risk of every scorer by `1 - e0 - e1`."""
    rng, rows = np.random.default_rng(0), int(sizes[-1])
    labels = (rng.random(rows) < 0.7).astype(int)
    features = rng.normal(size=(rows, 3)) + labels[:, None]
    scores = rng.normal(size=(_LEMMA_SCORERS, 3)) @ features.T
    risk = jax.jit(jax.vmap(lambda t, y: losses.expected_peer_loss(t, y).mean(), (0, None)))
    clean, summary = np.asarray(risk(scores, labels)), []
    for seed, (e0, e1) in enumerate(_LEMMA_RATES):
        flipped = noise.flip_labels(jax.random.key(seed), labels, noise.binary(e0, e1))
        noisy, ends = np.asarray(risk(scores, flipped)), np.array([clean.min(), clean.max()])
        (line,) = panel.plot(ends, (1 - e0 - e1) * ends, lw=1, label=f"e0 = {e0}, e1 = {e1}")
        panel.plot(clean, noisy, ".", color=line.get_color())
        slope = np.polyfit(clean, noisy, 1)[0]
        summary.append({"e0": e0, "e1": e1, "predicted slope": 1 - e0 - e1, "fitted slope": slope})
    panel.set(
        title="Lemma 3: lines of slope 1 − e0 − e1",
        xlabel="Peer risk of a random scorer, clean labels",
        ylabel="The same, noisy labels",
    )
    return summary


def best_alpha(panel: Axes, trials: int, sizes: np.ndarray) -> Summary:
    """Theorem 5: the minimiser of the 0-1 peer risk has the least clean error at α*."""
    rng, scorers, summary = np.random.default_rng(1), worlds.thresholds(), []
    for prior, e0, e1 in _SETTINGS:
        world = worlds.gaussian(prior, e0, e1)
        counts, errors = world.sample(rng, sizes[-1], trials), world.clean_error(scorers)
        found = np.stack(
            [errors[_minimisers(scorers, counts, alpha)] for alpha in _ALPHAS.tolist()], axis=1
        )
        plot_band(panel, _ALPHAS, found, f"p = {prior}, e0 = {e0}, e1 = {e1}")
        color = panel.lines[-1].get_color()
        panel.plot(world.best_alpha, errors.min(), "*", color=color, ms=13, mec="white")
        mean = found.mean(axis=0)
        summary.append(
            {
                "p": prior,
                "e0": e0,
                "e1": e1,
                "α*": world.best_alpha,
                "best α found": _ALPHAS[mean.argmin()],
                "Bayes error": errors.min(),
                "error at α*": errors[_minimisers(scorers, counts, world.best_alpha)].mean(),
                "error at α = 1": np.interp(1, _ALPHAS, mean),
            }
        )
    panel.set(
        title="Theorem 5: stars mark α* and the Bayes error",
        xlabel="α",
        ylabel="Clean error of the peer-risk minimiser",
        ylim=(0.08, 0.42),
    )
    return summary


def excess_risk(panel: Axes, trials: int, sizes: np.ndarray) -> Summary:
    """Theorem 6: the excess clean error at α*, in an easy world and a hard one."""
    rng, (_, e0, e1) = np.random.default_rng(2), _BOUND_SETTING
    easy = worlds.gaussian(*_BOUND_SETTING)
    hard = [worlds.near_ties(*_BOUND_SETTING, rows) for rows in sizes]
    cases = {
        "thresholds, Gaussian classes": (worlds.thresholds(), [easy] * len(sizes)),
        "all classifiers, near ties": (worlds.labellings(7), hard),
    }
    bound = theory.excess_risk_bound(
        sizes, e0, e1, alpha=easy.best_alpha, hypotheses=2**7, delta=DELTA
    )
    summary = []
    for name, (scorers, by_size) in cases.items():
        excess = []
        for rows, world in zip(sizes, by_size, strict=True):
            chosen = _minimisers(scorers, world.sample(rng, rows, trials), world.best_alpha)
            errors = world.clean_error(scorers)
            excess.append(errors[chosen] - errors.min())
        summary.append(_against_bound(panel, name, sizes, np.array(excess), np.asarray(bound))[0])
    panel.plot(sizes, bound, "k--", label="bound")
    panel.set(title="Theorem 6: 128 classifiers, at α*", ylabel="Excess clean error")
    return summary


def generalization(panel: Axes, trials: int, sizes: np.ndarray) -> Summary:
    """Theorem 8: the largest gap between empirical and true risk, for the sigmoid loss."""
    rng, world = np.random.default_rng(3), worlds.gaussian(*_BOUND_SETTING)
    slopes, intercepts = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(-1, 1, 5))
    scorers = slopes.reshape(-1, 1) * GRID + intercepts.reshape(-1, 1)
    rademacher = np.array(
        [
            theory.rademacher_complexity(
                jax.random.key(rows), scorers[:, rng.choice(len(GRID), rows // 2, p=world.mass)]
            )
            for rows in sizes
        ]
    )
    summary = []
    for alpha in (1.0, -5.0):
        true = worlds.risks(scorers, world.noisy_posterior, world.mass, alpha, losses.sigmoid)
        samples = (world.sample(rng, rows, trials) for rows in sizes)
        found = [worlds.empirical_risks(scorers, one, alpha, losses.sigmoid) for one in samples]
        bound = theory.generalization_bound(
            sizes, rademacher, alpha=alpha, lipschitz=0.25, loss_range=1.0, delta=DELTA
        )
        gaps = np.abs(np.array(found) - np.asarray(true)).max(axis=2)
        row, line = _against_bound(panel, f"α = {alpha:g}", sizes, gaps, np.asarray(bound))
        panel.plot(sizes, bound, "--", color=line.get_color(), label=f"bound, α = {alpha:g}")
        summary.append(row)
    panel.set(title="Theorem 8: 25 linear scorers", ylabel="Largest |empirical − true| peer risk")
    return summary


def _minimisers(scorers: np.ndarray, counts: np.ndarray, alpha: float) -> np.ndarray:
    return np.asarray(worlds.empirical_risks(scorers, counts, alpha, losses.zero_one)).argmin(1)


def _against_bound(
    panel: Axes, name: str, sizes: np.ndarray, found: np.ndarray, bound: np.ndarray
) -> tuple[dict[str, Any], Line2D]:
    """Draws the quantile of `found` `[sizes, trials]` that `bound` `[sizes]` must exceed."""
    quantile = np.quantile(found, 1 - DELTA, axis=1)
    (line,) = panel.loglog(sizes, quantile, "o-", ms=4, label=f"{name}: {1 - DELTA:.0%} quantile")
    panel.set(xlabel="Noisy rows, N")
    row = {
        "case": name,
        "samples": found.size,
        "over the bound": int((found > bound[:, None]).sum()),
        "largest quantile / bound": float((quantile / bound).max()),
    }
    return row, line
