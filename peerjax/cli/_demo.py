"""The work of `peerjax demo`: three losses on the same noisy labels, and the noise estimate."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from peerjax import losses, noise, train
from peerjax.datasets.bundled import standardized, wisconsin
from peerjax.figures import new_figure, plot_band, save_figure
from peerjax.files import write_json
from peerjax.kappa import estimate_noise
from peerjax.storage.outputs import written_together

_RATES = {"e0": 0.2, "e1": 0.4}
_TEST_SHARE = 0.15
_FOLDS = 5
_LEARNING_RATE = 7e-4
_TITLES = {
    "peer": "peer loss (no rates)",
    "cross_entropy": "cross-entropy",
    "surrogate": "surrogate (true rates)",
}


def compare_losses(targets: list[Path], seeds: int, steps: int) -> None:
    """Trains, prints the comparison and writes the summary and the plot to `targets`."""
    features, labels = wisconsin()
    features = standardized(features)
    if jax.process_index() != 0:
        _experiment(features, labels, seeds, steps)
        return
    print(
        f"Wisconsin breast cancer, {len(labels)} rows. In training, {_RATES['e0']:.0%} of benign "
        f"and {_RATES['e1']:.0%} of malignant labels are flipped.",
        flush=True,
    )
    curves, estimates = _experiment(features, labels, seeds, steps)
    final = dict(zip(_TITLES, curves.accuracy[:, :, -1], strict=True))
    summary = {
        "accuracy": {name: runs.mean() for name, runs in final.items()},
        "accuracy_std": {name: runs.std() for name, runs in final.items()},
        "accuracy_by_seed": final,
        "true_rates": _RATES,
        "estimated_rates": {name: runs.mean() for name, runs in estimates.items()},
        "estimated_rates_std": {name: runs.std() for name, runs in estimates.items()},
        "seeds": seeds,
    }
    with written_together(targets) as (summary_file, plot):
        write_json(summary_file, summary)
        _plot(curves, plot)
    _print(summary)
    print(f"\nWrote {targets[0]} and {targets[1]}")


def _loss(logits: jax.Array, labels: jax.Array, alpha: jax.Array, assumed: jax.Array) -> jax.Array:
    """All three methods as settings of one loss, so that they share a compiled job."""
    return losses.expected_peer_loss(
        logits, labels, alpha=alpha, base=lambda t, y: losses.backward_corrected(t, y, assumed)
    )


def _experiment(
    features: np.ndarray, labels: np.ndarray, seeds: int, steps: int
) -> tuple[train.Curves, dict[str, np.ndarray]]:
    """Returns curves `[method, seed, record]` and each seed's estimated rates.

    Each seed trains the three methods on all its training rows, then peer loss once more without
    each fold of them, since the rates must be estimated from held-out scores.
    """
    rows, methods = len(labels), len(_TITLES)
    orders = np.stack([np.random.default_rng(seed).permutation(rows) for seed in range(seeds)])
    test_rows, train_rows = np.split(orders, [round(_TEST_SHARE * rows)], axis=1)
    fold_of_row = np.argsort(orders, axis=1) % _FOLDS
    role, seed = np.indices((methods + _FOLDS, seeds)).reshape(2, -1)
    _, cross_entropy, surrogate = (role == method for method in range(methods))
    transition = np.asarray(noise.binary(**_RATES))

    data = train.Data(
        features,
        labels,
        weights=fold_of_row[seed] != (role - methods)[:, None],
        test_rows=test_rows[seed],
    )
    settings = train.Settings(
        alpha=np.where(cross_entropy | surrogate, 0.0, 1.0),
        learning_rate=_LEARNING_RATE,
        noise=transition,
        split=np.arange(len(seed)),
        loss_args={"assumed": np.where(surrogate[:, None, None], transition, np.eye(2))},
    )
    config = train.Config(loss=_loss, steps=steps, records=40)
    result = train.run_many(jax.vmap(jax.random.key)(seed), data, settings, config)

    scores = train.predict(config.model, result, features).reshape(-1, seeds, rows)[methods:]
    scores = (scores - scores.mean(axis=2, keepdims=True)) / scores.std(axis=2, keepdims=True)
    held_out = np.take_along_axis(scores, fold_of_row[None], axis=0)[0]
    noisy = np.asarray(result.noisy_labels)
    found = [
        estimate_noise(held_out[one, kept], noisy[one, kept]) for one, kept in enumerate(train_rows)
    ]
    curves = jax.tree.map(
        lambda leaf: np.asarray(leaf).reshape(-1, seeds, leaf.shape[1])[:methods], result.curves
    )
    return curves, {name: np.array([getattr(one, name) for one in found]) for name in _RATES}


def _print(summary: dict[str, Any]) -> None:
    print(f"\nClean test accuracy, mean ± standard deviation over {summary['seeds']} seeds")
    for name, title in _TITLES.items():
        print(f"  {title:<24}{summary['accuracy'][name]:.3f} ± {summary['accuracy_std'][name]:.3f}")
    print(f"\n{'Flip rate':<26}{'estimated':<16}true")
    for name, title in (("e0", "benign to malignant"), ("e1", "malignant to benign")):
        mean, spread = summary["estimated_rates"][name], summary["estimated_rates_std"][name]
        print(f"  {name}  {title:<20}{mean:.3f} ± {spread:.3f}   {_RATES[name]:.3f}")


def _plot(curves: train.Curves, path: Path) -> None:
    figure, (panel,) = new_figure(size=(6.4, 4.0))
    for title, accuracy in zip(_TITLES.values(), curves.accuracy, strict=True):
        plot_band(panel, curves.step[0, 0], accuracy, title)
    panel.set(
        title="Breast cancer with flipped labels (mean ± s.d. over seeds)",
        xlabel="Training step",
        ylabel="Clean test accuracy",
    )
    panel.legend(loc="lower right", frameon=False)
    save_figure(figure, path)
