"""Several annotators: the consensus against its rivals, the ratings, the classifier and speed."""

import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial

import pandas as pd

import peerjax as pj
from experiments import Options, _real
from experiments._results import markdown, write_csv
from experiments.annotators import measures, rivals
from peerjax.files import write_text
from peerjax.storage.results import Row, Store

_WITH_FEATURES = ("music_genre_crowd", "ag_news_crowd", "cifar10n")
_RANKED = ("dog_breeds", "product_match", *_WITH_FEATURES)
# The truth of weather_sentiment is a consensus of its votes, so it only tests the ratings.
_PARTS = ("speed", "simulated", "with_features", *_RANKED, "weather_sentiment")
# Items, annotators, votes an item and classes.
_CROWDS = [
    (1000, 3, 3, 2),
    (1000, 3, 3, 4),
    (1000, 30, 2, 4),
    (1000, 30, 3, 4),
    (1000, 100, 3, 10),
    (1000, 400, 3, 2),
    (400, 20, 10, 4),
]
# Votes an item, and how far apart the classes' features lie.
_FEATURED = [(1, 1), (1, 3), (3, 1), (3, 3)]
_LARGE, _TINY = [(20_000, 10_000, 5, 5), (200_000, 10_000, 5, 5)], [(1000, 16, 3, 3)]
# What needs no rival is cheap, and is repeated this many times for each seed.
_FIT_REPEATS, _SIMULATED_REPEATS = 3, 20
# The one set with features whose annotators are persons.
_ONE_LABEL_SET = "music_genre_crowd"
# This had not converged after four minutes.
_TOO_SLOW = ("product_match", 2, "glad")
_KEYS = {
    "consensus": ["dataset", "votes"],
    "ratings": ["dataset", "method"],
    "simulated": ["items", "annotators", "each", "classes"],
    "with_features": ["each", "gap"],
    "classifier": ["dataset"],
    "one_label": ["dataset", "features"],
    "speed": ["votes"],
}

Found = Iterator[tuple[str, Row]]


def main(options: Options) -> None:
    """Writes `results.md` and a CSV file for each table. `--datasets` picks from `_PARTS`."""
    if unknown := set(options.datasets or ()) - set(_PARTS):
        raise ValueError(f"unknown data set {min(unknown)!r}; choose from {', '.join(_PARTS)}.")
    store = Store(options.out, {"experiment": "annotators", "tiny": options.tiny})
    for package in ("crowdkit", "cleanlab"):
        if not _has(package):
            print(f"{package} is not installed, so it is left out; install the `benchmark` extra.")
    tables: dict[str, list[Row]] = {}
    own_parts = {"speed": _speed, "simulated": _simulated, "with_features": _with_features}
    # Speed comes first, while the process's peak memory is still its own.
    for name in (part for part in _PARTS if part in (options.datasets or _PARTS)):
        measure = own_parts.get(name, partial(_real_set, name))
        with warnings.catch_warnings(action="ignore", category=pj.NoiseWarning):
            for table, row in measure(store, options):
                tables.setdefault(table, []).append(row)
    pages = [_real.PROVENANCE + "\n"]
    for table in filter(tables.__contains__, _KEYS):
        write_csv(options.out / f"{table}.csv", rows := pd.DataFrame(tables[table]))
        pages.append(f"## {table}\n\n{_summary(rows, _KEYS[table], table == 'consensus')}")
    write_text(options.out / "results.md", "\n".join(pages))
    print("\n".join(pages))


def _has(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _once(store: Store, key: tuple[object, ...], measure: partial[Row]) -> Row:
    return store.unit("-".join(map(str, key)), lambda: [measure()])[0]


def _speed(store: Store, options: Options) -> Found:
    crowds = _TINY if options.tiny else _LARGE
    for sizes in crowds:
        measure = partial(measures.speed, *sizes, rival=sizes == crowds[-1] and _has("crowdkit"))
        yield "speed", _once(store, ("speed", *sizes), measure)


def _simulated(store: Store, options: Options) -> Found:
    for sizes in _TINY if options.tiny else _CROWDS:
        for seed in range((options.seeds or 1) * (1 if options.tiny else _SIMULATED_REPEATS)):
            row = _once(store, ("crowd", *sizes, seed), partial(measures.simulated, seed, *sizes))
            about = dict(zip(_KEYS["simulated"], sizes, strict=True))
            yield "simulated", about | {"seed": seed} | row


def _with_features(store: Store, options: Options) -> Found:
    for each, gap in _FEATURED[-1:] if options.tiny else _FEATURED:
        for seed in range((options.seeds or 1) * (1 if options.tiny else _SIMULATED_REPEATS)):
            measure = partial(measures.with_features, seed, each, gap)
            row = _once(store, ("featured", each, gap, seed), measure)
            yield "with_features", {"each": each, "gap": gap, "seed": seed} | row


def _real_set(name: str, store: Store, options: Options) -> Found:
    seeds = range(options.seeds or 1)
    yield from _consensus(name, None, 0, store, options)
    if name in _RANKED and not options.tiny:
        largest = _real.votes(name, options)["item"].value_counts().max()
        for most in range(min(largest - 1, 3), 0, -1):
            for seed in seeds:
                yield from _consensus(name, most, seed, store, options)
    if name not in _WITH_FEATURES:
        return
    for seed in range(len(seeds) * (1 if options.tiny else _FIT_REPEATS)):
        about = {"dataset": name, "seed": seed}
        measure = partial(measures.classifier, name, seed, options)
        yield "classifier", about | _once(store, (name, "fit", seed), measure)
        for features in ("all", "weak") if name == _ONE_LABEL_SET else ():
            measure = partial(measures.one_label, name, seed, options, weak=features == "weak")
            row = _once(store, (name, "one_label", features, seed), measure)
            yield "one_label", about | {"features": features} | row


def _consensus(name: str, most: int | None, seed: int, store: Store, options: Options) -> Found:
    """Every method on at most `most` votes an item. With one, only features can change a label."""
    truth = _real.load(name, options)["label"]
    votes = rivals.thin(_real.votes(name, options), most, seed)
    features = _real.features(name, options) if name in _WITH_FEATURES else None
    key, about = (
        (name, most or "all", seed),
        {"dataset": name, "votes": most or "all", "seed": seed},
    )

    def crowd_kit(method: str) -> Row:
        return measures.scored(rivals.crowd_kit(method, votes), truth)

    def crowdlab() -> Row:
        found = rivals.crowdlab(votes, features, seed)
        return {method: measures.scored(labels, truth) for method, labels in found.items()}

    rows = {}
    if name in _RANKED and _has("crowdkit"):
        for method in list(rivals.CROWD_KIT)[: 1 if most == 1 else None]:
            if (name, most, method) != _TOO_SLOW:
                rows[method] = _once(store, (*key, method), partial(crowd_kit, method))
    if features is not None and most != 1 and _has("cleanlab"):  # It refuses single votes.
        rows |= _once(store, (*key, "crowdlab"), partial(crowdlab))
    inputs = ({} if most == 1 else {"peerjax": None}) | (
        {} if features is None else {"peerjax_features": features}
    )
    for method, given in inputs.items():
        row = _once(store, (*key, method), partial(measures.ours, votes, truth, given, seed))
        rows[method] = row
        if most is None:
            yield "ratings", {"dataset": name, "method": method} | row
    for method, row in rows.items() if name in _RANKED else ():
        yield "consensus", about | {"method": method, "accuracy": row["accuracy"]}


def _summary(rows: pd.DataFrame, keys: list[str], by_method: bool) -> str:
    """Means over the seeds."""
    if by_method:
        means = rows.pivot_table("accuracy", keys, "method", sort=False)
    else:
        means = rows.drop(columns="seed", errors="ignore").groupby(keys, sort=False).mean()
    cells = means.map(lambda value: "–" if pd.isna(value) else f"{value:.3f}").reset_index()
    return markdown(list(cells), cells.to_numpy().tolist())
