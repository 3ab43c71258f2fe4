"""How 6e20632.zip was made. It runs only with that release's code, and is never run again."""

import contextlib
import json
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.naive_bayes import GaussianNB

import peerjax as pj
from peerjax.cli.main import main
from peerjax.train.runtime import checkpoints
from tests.released import jobs, tables


def models():
    tables.with_notes(3, 90).to_csv("notes.csv", index=False)
    tables.table(2).to_csv("plain.csv", index=False)
    tables.with_votes(3).to_csv("votes.csv", index=False)
    tables.with_notes(3, 8, 1).drop(columns="label").to_csv("new.csv", index=False)
    assert not main(["fit", "notes.csv", "--label=label", "--free_text=note", "--out=text"])
    assert not main(["fit", "votes.csv", "--label=a,b,c", "--out=votes"])
    assert not main(["fit", "plain.csv", "--label=label", "--recheck=40", "--out=assumed"])
    sheet = pd.read_csv("assumed/recheck.csv", dtype=str, keep_default_na=False)
    sheet.loc[:29, "checked_label"] = tables.NAMES[sheet["id"].str[1:].astype(int)[:30] % 2]
    sheet.to_csv("answers.csv", index=False)
    assert not main(["fit", "plain.csv", "--label=label", "--checked=answers.csv", "--out=checked"])
    for name in ("text", "votes", "assumed", "checked"):
        assert not main(["predict", name, "new.csv", f"--out={name}/predictions.csv"])
        Path(name, "report.html").unlink()

    Path("checked.pickle").write_bytes(pickle.dumps(pj.load("checked/model.npz")))
    frame = tables.table(2)
    own = pj.PeerClassifier(estimators=[GaussianNB()]).fit(frame[["size"]], frame["label"])
    joblib.dump(own, "own_estimator.joblib")
    np.save("own_estimator.npy", own.predict_proba(pd.read_csv("new.csv")[["size"]]))


def progress():
    """What the browser holds after three answers and a skip."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path("assumed/recheck.html").absolute().as_uri())
        for key in ("1", "2", "ArrowRight", "2"):
            page.keyboard.press(key)
        Path("progress.json").write_text(json.dumps(page.evaluate("({...localStorage})")))


@contextlib.contextmanager
def stopped_after(saves):
    save, count = checkpoints.Store.save, iter(range(saves - 1))

    def save_then_stop(*arguments):
        save(*arguments)
        if next(count, None) is None:
            raise KeyboardInterrupt

    with (
        mock.patch.object(checkpoints.Store, "save", save_then_stop),
        mock.patch.object(checkpoints.Store, "due", lambda store: True),
        contextlib.suppress(KeyboardInterrupt),
    ):
        yield


def training():
    found = {}
    for name, job, config in [
        ("sweep", jobs.sweep, {}),
        ("parallel", jobs.parallel, {}),
        ("stream", jobs.stream, {}),
        ("validated", jobs.validated, {"method": "elr"}),
        ("peer", jobs.sweep, {"method": "peer"}),
    ]:
        found[name] = jobs.numbers(job(config, checkpoint=f"{name}-finished"))
        with stopped_after(2):
            job(config, checkpoint=f"{name}-interrupted")
    np.savez_compressed("results.npz", **found)
    jobs.study(out="study-finished").save("study-finished")
    Path("study-finished/curves.png").unlink()
    # Each of the first three methods saves three times.
    with stopped_after(3 * 3 + 2):
        jobs.study(out="study-interrupted")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    pj.configure(cpu_devices=4, cache=False)
    os.chdir(tempfile.mkdtemp())
    models()
    progress()
    training()
    shutil.make_archive(target / "6e20632", "zip", ".")
