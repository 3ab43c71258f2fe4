"""A table whose truth is known, and its folder, for rounds of `peerjax update`."""

import json

import numpy as np
import pandas as pd

import peerjax as pj
from tests.cli.common import as_text, command

FIGURES = ("wrong_share", "wrong_share_lower", "wrong_share_upper", "wrong_after", "classes")
NAMES = np.array(["no", "yes"])


def rows(start, stop):
    """The text `x` tells the row, and its truth is `x`'s parity. One label in five is wrong."""
    key = np.arange(start, stop)
    chance = (0.1 + 0.8 * (key % 2) + key % 97 / 1000).round(3)
    columns = {"id": [f"{one:04}" for one in key], "x": [f"{one}.50" for one in key]}
    return pd.DataFrame(columns | {"p_yes": chance, "y": NAMES[(key + (key % 5 == 0)) % 2]})


def keys(table):
    return table["x"].astype(float).astype(int)


def truth(table):
    return NAMES[keys(table) % 2]


class Project:
    """Its own probabilities stand in for training, so that a round is quick."""

    def __init__(self, folder, has_ids=True, scores="--probabilities=p_yes"):
        self.scores = scores
        self.data, self.run, self.has_ids = folder / "data.csv", folder / "run", has_ids
        self.save(rows(0, 200))
        self.audit()

    def save(self, table):
        self.table = table.reset_index(drop=True)
        self.table.drop(columns=[] if self.has_ids else "id").to_csv(self.data, index=False)

    def audit(self, *flags):
        flags = "--label=y", self.scores, "--recheck=30", "--overwrite", *flags
        status, _, err = command("audit", self.data, f"--out={self.run}", *flags)
        assert status == 0, err

    def update(self, *arguments):
        status, out, err = command("update", self.run, *arguments)
        assert status == 0, err
        return out + err

    @property
    def summary(self):
        return json.loads((self.run / "summary.json").read_text("utf-8"))

    def file(self, role):
        return self.run / self.summary["files"][role]

    def answer(self, count=30, name=None):
        sheet = as_text(self.file("sheet"))
        sheet["checked_label"] = np.where(sheet.index < count, truth(sheet), "")
        sheet.to_csv(self.data.with_name(name) if name else self.file("sheet"), index=False)
        return sheet[:count]

    def checked(self):
        found = pj.load(self.run / "audit.npz").rows
        is_checked = found["checked"].to_numpy()
        return dict(zip(keys(self.table)[is_checked], found["label"][is_checked], strict=True))


def same_figures(before, after):
    return [before[key] for key in FIGURES] == [after[key] for key in FIGURES]
