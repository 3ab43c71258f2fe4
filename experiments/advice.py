"""Whether true answers ever make the advice worse, however they were picked. They are simulated."""

import functools
import warnings

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import peerjax as pj
from experiments import Options, _real
from experiments._data import chosen_datasets
from experiments._results import markdown, write_csv
from experiments.calibration.tables import draw
from peerjax.files import write_text
from peerjax.storage.results import Row, Store

_FLIPPED = ("separate", "overlapping", "clean", "4_pairs", "splice", "diabetes")
_SEEDS, _FEW, _ANSWERS = 3, 15, 100


def main(options: Options) -> None:
    known = [*_FLIPPED, *_real.NAMES]
    names = chosen_datasets(options, known, ["separate"] if options.tiny else None)
    seeds = options.seeds or (1 if options.tiny else _SEEDS)
    store, rows = Store(options.out, {"experiment": "advice", "tiny": options.tiny}), []
    units = [(name, seed) for seed in range(seeds) for name in names]
    for name, seed in tqdm(units, disable=None, leave=False):
        rows += store.unit(f"{name}-{seed}", functools.partial(_run, name, seed, options))
    write_csv(options.out / "results.csv", results := pd.DataFrame(rows))
    means = results.pivot_table("gain", "table", "answers", sort=False)
    means.loc["**Mean**"] = means.mean()
    cells = means.round(3).add(0.0).map("{:+.3f}".format, na_action="ignore").fillna("–")
    write_text(options.out / "advice.md", page := markdown(["Table", *means], cells.itertuples()))
    print(f"{page}\nWrote advice.md and results.csv in {options.out}")


def _run(name: str, seed: int, options: Options) -> list[Row]:
    """The gain in the share of the unchecked rows whose advised label is right."""
    trial = _real.trial(name, seed, options) if name in _real.NAMES else draw(name, seed, options)
    features, truth = pd.DataFrame(trial.features).reset_index(drop=True), pd.Series(trial.clean)
    rows = []
    with warnings.catch_warnings(action="ignore"):
        first = pj.audit(trial.noisy, features, model=pj.PeerClassifier(random_state=seed))
        for kind, answers in _answers(first, truth, np.random.default_rng(seed)).items():
            after = first.update(answers).rows
            gains = (after["label"] == truth) * 1 - (first.rows["label"] == truth)
            gain = gains[~after["checked"]].mean()
            rows.append({"table": name, "seed": seed, "answers": kind, "gain": gain})
    return rows


def _answers(
    first: pj.Audit, truth: pd.Series, rng: np.random.Generator
) -> dict[str, pd.Series | pd.DataFrame]:
    shuffled = truth.sample(frac=1, random_state=rng)
    corrections = shuffled[shuffled != first.rows["given_label"][shuffled.index]][:_ANSWERS]
    sheet = first.sheet(_ANSWERS, random_state=rng).assign(checked_label=truth)
    kinds = {
        f"A sheet of {_FEW}": sheet[:_FEW],
        f"A sheet of {_ANSWERS}": sheet,
        "Random rows": shuffled[-_ANSWERS:],
        "Doubtful rows": truth[first.rows["p_wrong"].nlargest(_ANSWERS).index],
        "Corrections": corrections,
        "Corrections and random rows": pd.concat([corrections, shuffled[-_ANSWERS:]]),
    }
    return {kind: answers for kind, answers in kinds.items() if len(answers)}
