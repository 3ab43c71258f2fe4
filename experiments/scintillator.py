"""Telling neutrons from gamma rays when neither calibration source is pure. All data are simulated.

This is the application in the slides of Scott, Blanchard & Handy. A network learns from the pulses
of two sources by peer loss, other pulses of the same sources give the contamination and the
threshold, and pulses of known kind only score the result.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from experiments import Options
from experiments._results import markdown, write_csv
from peerjax import kappa, train
from peerjax.figures import COLORS, new_figure, save_figure
from peerjax.files import write_text

_SEEDS = 5
_NEUTRONS_IN_GAMMA_SOURCE, _GAMMAS_IN_NEUTRON_SOURCE = 0.05, 0.35
_FALSE_ALARMS = 0.01
# Times are in samples. A neutron's recoil proton puts more of its light into the slow decay.
_SAMPLES, _FAST_DECAY, _SLOW_DECAY = 32, 1.2, 10.0
_SLOW_SHARE = np.array([0.12, 0.28])


def main(options: Options) -> None:
    """Writes `scintillator.csv`, `scintillator.png` and `report.md`."""
    size, steps = (3000, 200) if options.tiny else (60_000, 2000)
    rows = []
    for seed in range(options.seeds or (1 if options.tiny else _SEEDS)):
        plot = options.out / "scintillator.png" if seed == 0 else None
        rows += [{"seed": seed} | row for row in _trial(seed, size, steps, plot)]
    results = pd.DataFrame(rows).assign(data="simulated")
    write_csv(options.out / "scintillator.csv", results)
    report = _report(results, size)
    write_text(options.out / "report.md", report)
    print(f"{report}\nWrote report.md, scintillator.csv and scintillator.png in {options.out}")


def simulate(rng: np.random.Generator, is_neutron: np.ndarray) -> np.ndarray:
    """Digitised pulses `[N, 32]`, with photon counting, timing jitter and electronic noise."""
    rows = len(is_neutron)
    photons = 60 + rng.exponential(200, (rows, 1))
    slow = rng.normal(_SLOW_SHARE[is_neutron.astype(int)], 0.015)[:, None]
    elapsed = np.maximum(np.arange(_SAMPLES + 1) - rng.uniform(1.5, 2.5, (rows, 1)), 0)
    left = (1 - slow) * np.exp(-elapsed / _FAST_DECAY) + slow * np.exp(-elapsed / _SLOW_DECAY)
    counts = rng.poisson(photons * np.maximum(-np.diff(left), 0))
    return counts + rng.normal(0, 0.3, counts.shape)


def _sources(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Pulses, and whether each came from the neutron source; their true kinds are not kept."""
    source = np.repeat([False, True], size)
    neutron_share = np.where(source, 1 - _GAMMAS_IN_NEUTRON_SOURCE, _NEUTRONS_IN_GAMMA_SOURCE)
    return simulate(rng, rng.random(len(source)) < neutron_share), source


def _features(pulses: np.ndarray) -> np.ndarray:
    """The share of the light that is still to come at each sample, and the total."""
    remaining = np.cumsum(pulses[:, ::-1], axis=1)[:, ::-1]
    return np.column_stack([remaining[:, 1:] / remaining[:, :1], np.log(remaining[:, 0])])


def _trial(seed: int, size: int, steps: int, plot: Path | None) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    (taught, taught_source), (held_out, source) = _sources(rng, size // 3), _sources(rng, size)
    is_neutron = np.repeat([False, True], size)
    test = simulate(rng, is_neutron)

    inputs = [_features(pulses) for pulses in (taught, held_out, test)]
    inputs = [(one - inputs[0].mean(axis=0)) / inputs[0].std(axis=0) for one in inputs]
    config = train.Config(
        model=train.MLP((16, 16)), method="peer_loss", steps=steps, batch_size=256
    )
    data, settings = train.Data(inputs[0], taught_source), train.Settings(l2=1e-3)
    result = train.run_many(jax.random.key(seed)[None], data, settings, config)
    scores, test_scores = (train.predict(config.model, result, one)[0] for one in inputs[1:])

    found = kappa.estimate_noise(scores, source)
    noisy, rates = (scores, source), (found.e0, found.e1)
    choose = kappa.neyman_pearson_threshold
    rules = {
        "uncorrected": choose(*noisy, 0, 0, level=_FALSE_ALARMS),
        "conservative": choose(*noisy, *rates, level=_FALSE_ALARMS, conservative=True),
        "plug-in": choose(*noisy, *rates, level=_FALSE_ALARMS),
        "pure sources": choose(test_scores, is_neutron, 0, 0, level=_FALSE_ALARMS),
    }
    for name, rule in rules.items():
        calls = rule.predict(test_scores)
        yield {
            "rule": name,
            "false_alarms": calls[~is_neutron].mean(),
            "efficiency": calls[is_neutron].mean(),
            "predicted_efficiency": 1 - float(rule.r1),
            "kappa0": float(found.kappa0),
            "kappa1": float(found.kappa1),
        }
    if plot:
        curves = {
            "true": kappa.clean_roc(test_scores, is_neutron, 0, 0),
            "corrected": kappa.clean_roc(*noisy, *rates),
            "uncorrected": kappa.clean_roc(*noisy, 0, 0),
        }
        _plot(test, is_neutron, curves, plot)


def _plot(
    pulses: np.ndarray, is_neutron: np.ndarray, curves: dict[str, kappa.Roc], path: Path
) -> None:
    figure, (shapes, roc) = new_figure(1, 2, size=(4.8, 3.8))
    for name, rows in (("gamma", ~is_neutron), ("neutron", is_neutron)):
        shapes.semilogy(np.arange(2, _SAMPLES), pulses[rows, 2:].mean(axis=0), label=name)
    shapes.set(title="Simulated pulses (means)", xlabel="Sample", ylabel="Photoelectrons")
    for name, curve in curves.items():
        roc.semilogx(curve.r0, 1 - curve.r1, label=name, ls="--" if name == "corrected" else "-")
    roc.axvline(_FALSE_ALARMS, color=COLORS[-1], lw=0.8)
    roc.set(title="Simulated ROC curve", xlabel="Gamma false-alarm rate", xlim=(1e-3, 1))
    roc.set(ylabel="Neutron efficiency")
    for panel in (shapes, roc):
        panel.legend(frameon=False)
    save_figure(figure, path)


def _report(results: pd.DataFrame, size: int) -> str:
    def spread(values: pd.Series) -> str:
        return f"{values.mean():.4f} ± {values.std(ddof=0):.4f}"

    columns = ("false_alarms", "efficiency", "predicted_efficiency")
    lines = [
        [name, *(spread(part[column]) for column in columns)]
        for name, part in results.groupby("rule", sort=False)
    ]
    header = ["rule", "gamma false alarms", "neutron efficiency", "efficiency it predicts"]
    return (
        f"Simulated pulses, {size:,} held out per source; mean ± standard deviation over seeds.\n\n"
        f"- Neutrons in the gamma source: {spread(results['kappa0'])} "
        f"(true {_NEUTRONS_IN_GAMMA_SOURCE})\n"
        f"- Gammas in the neutron source: {spread(results['kappa1'])} "
        f"(true {_GAMMAS_IN_NEUTRON_SOURCE})\n\n"
        f"Thresholds for {_FALSE_ALARMS:.0%} false alarms. The last is set on the test pulses' "
        f"true kinds, as a ceiling.\n\n{markdown(header, lines)}"
    )
