"""The made-up tables on which the stored models were fitted."""

import numpy as np
import pandas as pd

NAMES = np.array(["ant", "bee", "fly"])
_WORDS = np.array(["hill queen sand trail", "hive honey wax swarm", "wing window buzz jam"])


def table(classes, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(rows) % classes
    given = np.where(rng.random(rows) < 0.2, rng.integers(classes, size=rows), truth)
    return pd.DataFrame(
        {
            "id": [f"r{row:03}" for row in range(rows)],
            "size": rng.normal(4 * truth).round(3),
            "mass": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(3)),
            "site": rng.choice(["north", "south"], rows),
            "label": NAMES[given],
        }
    )


def with_notes(classes, rows=60, seed=0):
    """`table`, with a column of free text."""
    rng, every = np.random.default_rng(seed), " ".join(_WORDS).split()
    notes = [
        " ".join([*rng.choice(_WORDS[row % classes].split(), 3), *rng.choice(every, 5)])
        for row in range(rows)
    ]
    return table(classes, rows, seed).assign(note=notes)


def with_votes(classes, rows=60):
    """`table`, with three annotators in place of its label."""
    votes = {name: table(classes, rows, seed)["label"] for seed, name in enumerate("abc")}
    return table(classes, rows).drop(columns="label").assign(**votes)
