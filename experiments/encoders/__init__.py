"""PeerClassifier on texts and embeddings: accuracy against cleanlab, speed, and large sizes."""

import functools
import warnings
from collections.abc import Iterator

import pandas as pd
from tqdm.auto import tqdm

from experiments import Options, _real, _rivals
from experiments._data import chosen_datasets
from experiments._results import entries, markdown, write_csv
from experiments.encoders import sizes
from peerjax import PeerClassifier
from peerjax.files import write_json, write_text
from peerjax.storage.results import Row, Store

_SEEDS = 4
_METRICS = ["accuracy", "auc"]


def main(options: Options) -> None:
    known = [*_real.TEXTS, *_real.IMAGES, *sizes.JOBS]
    names = chosen_datasets(
        options, known, ["weather_sentiment", "classes"] if options.tiny else None
    )
    seeds = options.seeds or (1 if options.tiny else _SEEDS)
    sets = [name for name in names if name not in sizes.JOBS]
    for name in sets:  # A missing file should stop the run now, rather than when its turn comes.
        _real.load(name, options)
    flags = {"experiment": "encoders", "datasets": names, "seeds": seeds, "tiny": options.tiny}
    store, with_cleanlab = Store(options.out, flags), _rivals.has_cleanlab()

    # These come first, since a new process starts from its parent's peak memory.
    measures = []
    for name in (name for name in names if name in sizes.JOBS):
        if with_cleanlab or name != "speed":
            measures += store.unit(name, functools.partial(sizes.measure, name, options))
    rows = []
    for unit in tqdm(list(_units(sets, seeds, with_cleanlab)), disable=None, leave=False):
        rows += store.unit("-".join(map(str, unit)), functools.partial(_run, unit, options))

    sections, summary = [], {"sizes": measures}
    if rows:
        write_csv(options.out / "results.csv", results := pd.DataFrame(rows))
        section, summary["accuracy"] = _report(results)
        sections.append(f"{section}\n{_real.PROVENANCE}\n")
    if measures:
        lines = [[row["job"], row["measure"], f"{row['value']:.3f}"] for row in measures]
        sections.append(markdown(["job", "measure", "value"], lines))
    write_text(options.out / "encoders.md", page := "\n".join(sections))
    write_json(options.out / "summary.json", summary)
    print(f"{page}\nWrote encoders.md and summary.json in {options.out}")


def _units(
    names: list[str], seeds: int, with_cleanlab: bool
) -> Iterator[tuple[str, str, str, int]]:
    for features, suited in (("n-grams", _real.TEXTS), ("embeddings", _real.EMBEDDED)):
        for name in (name for name in names if name in suited):
            for seed in range(seeds):
                for method in ("peerjax", "cleanlab")[: 1 + with_cleanlab]:
                    yield features, name, method, seed


def _run(unit: tuple[str, str, str, int], options: Options) -> list[Row]:
    features, name, method, seed = unit
    trial = _real.trial(name, seed, options, embedded=features == "embeddings")
    if method == "cleanlab":
        grid = _rivals.TEXT_C if features == "n-grams" else _rivals.EMBEDDING_C
        scores = _rivals.run_cleanlab(trial, seed, trees=False, grid=grid)["cleanlab_logistic"]
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = PeerClassifier(random_state=seed).fit(trial.features, trial.noisy)
        suspicion = model.label_issues_["p_wrong"].to_numpy()
        scores = _rivals.score(trial, model.predict(trial.test_features), suspicion)
    return [{"features": features, "dataset": name, "method": method, "seed": seed} | scores]


def _report(results: pd.DataFrame) -> tuple[str, list[Row]]:
    """Means over the seeds, and peerjax's lead on the same splits with its standard error."""
    keys = ["features", "dataset", "method", "seed"]
    overall = results.assign(dataset="mean").groupby(keys, sort=False).mean().reset_index()
    lines, summary = [], []
    for features, part in pd.concat([results, overall]).groupby("features", sort=False):
        for name, runs in part.groupby("dataset", sort=False):
            line, row = [features, name], {"features": features, "dataset": name}
            for metric in _METRICS:
                table = runs.pivot_table(metric, "seed", "method")
                row[metric] = table.mean().to_dict()
                table = table.reindex(columns=["peerjax", "cleanlab"])
                lead = table["peerjax"] - table["cleanlab"]
                line += entries(table.mean(), within=None)
                line += entries([lead.mean()], [lead.sem()], within=None)
            lines.append(line)
            summary.append(row)
    header = [f"{metric}, {of}" for metric in _METRICS for of in ("peerjax", "cleanlab", "lead")]
    return markdown(["features", "data set", *header], lines), summary
