"""`peerjax fit` on texts, images and votes."""

import contextlib
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from peerjax.features import Pretrained
from tests.cli.common import TRUTH, WRONG, as_text, fit, fit_path, predict, two_blobs

NAMES = np.array(["no", "yes"])


def test_doubtful_texts_and_conflicting_copies_are_shown(tmp_path):
    rng = np.random.default_rng(0)
    words = [f"{stem}{end}" for stem in ("rain", "sunny") for end in "abcdefghijklmnopqrst"]
    texts = [" ".join(rng.choice(words[20 * one :][:20], 7)) + " <i>" for one in TRUTH]
    texts[50] = texts[0]  # Row 0 has a wrong label.
    run = fit(tmp_path, two_blobs()[["y"]].assign(text=texts))
    assert len({int(line) - 2 for line in run.flagged} & WRONG) >= 32
    assert run.summary["near_copies"]["conflicting_groups"] == 1
    assert "In 1 group the labels conflict" in run.printed and "<i> " not in run.report
    first = run.report[run.report.index('class="case"') :].split("</article>")[0]
    lines = [int(line) - 2 for line in re.findall(r"line (\d+)", first)]
    assert lines[0] == int(run.issues["line"][0]) - 2 and texts[lines[0]][:-4] in first
    assert TRUTH[lines[0]] == TRUTH[lines[1]] != TRUTH[lines[2]]


@pytest.mark.parametrize("classes", [["no", "yes"], ["umbrella", "sunscreen"]])
def test_queries_of_two_words_name_their_rows_and_are_learnt_from(tmp_path, classes):
    kinds, letters = np.array(["umbrella", "sunscreen"]), "abcdefghijklmnopqrst"
    brands = [f"{first}o{second}" for first in letters for second in letters[:10]]
    queries = pd.Series(brands) + " " + kinds[TRUTH]
    run = fit(tmp_path, two_blobs(classes, range(0, 200, 20))[["b", "y"]].assign(query=queries))
    first = as_text(run.out / "recheck.csv")["query"][0]
    assert f'"texts":["{first}"]' in (run.out / "recheck.html").read_text("utf-8")
    assert run.summary["id_column"] == "query" and "query" in run.summary["features"]
    guesses, _ = predict(run, "b,query\n0,new umbrella\n0,new sunscreen\n")
    assert guesses["prediction"].tolist() == classes


def test_a_folder_of_images_needs_no_flags(tmp_path, monkeypatch):
    def colours(self, images):
        return np.array([np.asarray(image, float).mean(axis=(0, 1)) for image in images]) / 255

    monkeypatch.setenv("PEERJAX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(Pretrained, "find", lambda name, *rest: Pretrained(name, "0", *rest))
    monkeypatch.setattr(Pretrained, "running", contextlib.nullcontext)
    monkeypatch.setattr(Pretrained, "encode", colours)
    rng = np.random.default_rng(0)
    for row, label in enumerate(two_blobs()["y"]):
        (folder := tmp_path / "photos" / label).mkdir(parents=True, exist_ok=True)
        colour = rng.integers(60, size=3) + np.array([180 * TRUTH[row], 0, 90])
        Image.new("RGB", (8, 8), tuple(colour.tolist())).save(folder / f"{row:03}.png")
    (tmp_path / "photos/no/broken.png").write_bytes(b"not an image")
    run = fit_path(tmp_path / "photos")
    assert "broken.png" in run.printed and run.summary["rows"] == 200
    assert len({int(path[-7:-4]) for path in run.flagged} & WRONG) >= 32
    assert run.report.count("data:image/jpeg") > len(run.flagged)
    sheet, page = as_text(run.out / "recheck.csv"), (run.out / "recheck.html").read_text("utf-8")
    assert list(sheet) == ["row_code", "checked_label", "order", "design"] and ".png" not in page
    content = json.loads(re.search('id="content">(.*?)</script>', page)[1])
    assert all(row["images"][0] for row in content["rows"])
    assert content["rows"][0]["name"] == "Row 1" and not content["fields"]
    sheet.assign(checked_label="yes").to_csv(run.out / "recheck.csv", index=False)
    checked = fit_path(tmp_path / "photos", "--overwrite")
    assert (checked.issues["checked"] == "True").all()


@pytest.fixture(scope="module")
def votes():
    """Three annotators who are right 90% and 80% of the time, and one who guesses."""
    rng = np.random.default_rng(0)
    table = two_blobs()[["a", "b"]].assign(id=[f"r{row}" for row in range(200)])
    for name, rate in {"ann": 0.1, "bob": 0.2, "cy": 0.5}.items():
        table[name] = NAMES[TRUTH ^ (rng.random(200) < rate)]
    table.loc[:9, "bob"] = ""
    return table


def test_wide_and_long_votes_give_one_result_and_take_checks(tmp_path, votes):
    wide = fit(tmp_path, votes, "--label=ann,bob", "--label=cy", "--recheck=40")
    assert wide.summary["features"] == ["a", "b"]
    rated = pd.read_csv(wide.out / "annotators.csv", index_col=0).loc[["ann", "bob", "cy"]]
    assert rated["accuracy"].is_monotonic_decreasing and "'cy' seems to guess" in wide.printed
    assert ((rated["lower"] < [0.9, 0.8, 0.5]) & (rated["upper"] > [0.9, 0.8, 0.5])).all()
    assert "3 annotators gave 590 votes" in wide.printed and 'id="annotators"' in wide.report
    sheet = as_text(wide.out / "recheck.csv")
    assert not {"ann", "bob", "cy"} & set(sheet)
    sheet["checked_label"] = NAMES[TRUTH[sheet["id"].str[1:].astype(int)]]
    sheet.to_csv(tmp_path / "answers.csv", index=False)

    table = votes.melt(["id", "a", "b"], var_name="who", value_name="y")
    flags = ["--annotator=who", f"--checked={tmp_path / 'answers.csv'}", "--overwrite"]
    long = fit(tmp_path, table, *flags)
    assert (long.summary["rows"], long.summary["votes"]["votes"]) == (200, 590)
    assert long.summary["basis"] == "checked"
    given = (run.issues.set_index("id")["given_label"].sort_index() for run in (wide, long))
    pd.testing.assert_series_equal(*given)
    truth = NAMES[TRUTH[long.issues["id"].str[1:].astype(int)]]
    assert (long.issues["best_label"] == truth).mean() > 0.98
