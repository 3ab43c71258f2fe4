"""The report: what it says, that it agrees with the files beside it, and its list of rows."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from peerjax.report import findings, flagged
from peerjax.report.wording import Figure, percent, span
from tests.cli.common import as_text, command
from tests.report.conftest import DESK, PHONE

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
MARKUP = "<img src=x onerror=alert(1)></script><script>alert(2)</script>"


def audit(classes, rows=600):
    """A fifth of the labels name the next class. The names differ only at their ends."""
    names = np.array([f"{MARKUP} kind {code:03}" for code in range(classes)], object)
    rng, truth = np.random.default_rng(0), np.arange(rows) % classes
    given = (truth + (rng.random(rows) < 0.2)) % classes
    texts = [f"{MARKUP} שלום word{row} " + "and so on " * 90 + f"end{row}" for row in range(rows)]
    frame = pd.DataFrame(
        {"text": texts} | {f"{MARKUP}{n}": rng.random(rows).round(2) for n in range(6)}
    )
    chances = 0.9 * np.eye(classes)[truth] + rng.dirichlet(np.ones(classes), rows) / 10
    return pj.audit(pd.Categorical(names[given]), frame, probabilities=chances)


def written(found, folder):
    pj.write_report(found, folder, overwrite=True)
    return folder / "report.html", json.loads((folder / "summary.json").read_text("utf-8"))


def cell(row, prefix=""):
    ends = (
        row[prefix or "estimate"],
        *(row[f"{prefix}_{end}".lstrip("_")] for end in ("lower", "upper")),
    )
    return f"{'unknown' if Figure(*ends).is_empty else percent(ends[0])}|{span(*ends[1:])}"


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """A folder of the command's, with features, three annotators and two rounds of checks."""
    folder, rng = tmp_path_factory.mktemp("checked"), np.random.default_rng(0)
    truth = np.arange(400) % 3
    table = (
        pd.DataFrame(rng.normal(size=(400, 3)) + 2.5 * np.eye(3)[truth]).round(2).add_prefix("x")
    )
    for who, slips in (("ann", 0.2), ("bob", 0.35), ("cy", 0.45)):
        table[who] = np.array(list("abc"))[(truth + (rng.random(400) < slips)) % 3]
    table.to_csv(folder / "data.csv", index_label="id")
    assert (
        command(
            "audit", folder / "data.csv", "--label=ann,bob,cy", "--recheck=50", f"--out={folder}"
        )[0]
        == 0
    )
    for name in ("recheck.csv", "recheck-2.csv"):
        sheet = as_text(folder / name)
        answers = np.array(list("abc"))[sheet["id"].astype(int) % 3]
        sheet.assign(checked_label=answers).to_csv(folder / name, index=False)
        assert command("update", folder)[0] == 0
    return folder


def people(folder):
    return {
        row.annotator: [
            f"{row.votes}|{row.right} right of {row.checked} checked",
            f"{percent(row.accuracy)}|{span(row.lower, row.upper)}, {row.basis}",
            f"{row.peer_score:.2f}",
        ]
        for row in pd.read_csv(folder / "annotators.csv").itertuples()
    }


def test_each_figure_equals_the_one_in_the_files(page, checked):
    page.open(checked / "report.html")
    s, changes = (
        json.loads((checked / "summary.json").read_text("utf-8")),
        pd.read_csv(checked / "changes.csv"),
    )
    score = {(one["model"], one["metric"], one["label"]): one for one in s["evaluation"]}
    after, accuracy = findings.wrong_after(s), score["peerjax", "accuracy", None]
    cards = [
        percent(s["wrong_share"]),
        str(len(changes)),
        percent(s["wrong_after"], after.digits),
        percent(accuracy["estimate"], 1),
    ]
    assert page.texts(".cards b") == cards
    assert page.texts(".cards small")[1] == f"{changes['confirmed'].sum()} confirmed by a check"
    first = dict(zip(("estimate", "lower", "upper"), s["checks"]["wrong_first"], strict=True))
    stages = [row[1] for row in page.table("stages")]
    assert stages[:2] == [cell(s, "wrong_share"), cell(first)]
    assert stages[2] == f"{after.point}|{span(s['wrong_after_lower'], s['wrong_after_upper'])}"
    assert page.table("rounds") == [list(map(str, one.values())) for one in s["checks"]["by_round"]]
    assert [one["checked"] for one in s["checks"]["by_round"]] == [50, 50]
    shares = pd.read_csv(checked / "shares.csv").to_dict("records")
    by_class = zip(s["classes"], s["label_counts"], shares, s["class_noise"], strict=True)
    assert sorted(page.table("classes")) == [
        [name, str(n), cell(a), cell(b)] for name, n, a, b in by_class
    ]
    assert page.table("mix-ups") == [
        [one["true"], one["given"], str(one["rows"]), cell(one)] for one in s["confusions"]
    ]
    assert [row[1:] for row in page.table("matrix")] == [
        list(map(percent, row)) for row in s["transition_matrix"]
    ]
    wanted = ("peerjax", "precision"), ("peerjax", "recall"), ("plain", "recall")
    assert page.table("scores") == [
        [name, *(cell(score[*one, name]) for one in wanted)] for name in "abc"
    ]
    models = (
        score["plain", "accuracy", None]["estimate"],
        s["checks"]["accuracy_first"][0],
        accuracy["estimate"],
    )
    assert [row[1].split("|")[0] for row in page.table("models")] == [
        percent(one, 1) for one in models
    ]
    assert {row[0].split("|")[0]: row[1:4] for row in page.table("people")} == people(checked)
    questions = " ".join(page.texts("h2")[:6])
    assert re.fullmatch("How wrong.*changed.*next.*classes.*rows.*annotators.*", questions)
    assert not page.faults()


def test_the_annotators_page_shows_their_mix_ups_and_the_checks(page, checked, tmp_path):
    flags = (
        "--label=ann,bob,cy",
        "--id=id",
        f"--checked={checked / 'answers.csv'}",
        f"--out={tmp_path}",
    )
    as_text(checked / "recheck.csv")[["id", "checked_label"]].to_csv(
        checked / "answers.csv", index=False
    )
    assert command("aggregate", checked / "data.csv", *flags)[0] == 0
    rows = page.open(tmp_path / "annotators.html").table("people")
    assert {row[0].split("|")[0]: row[1:4] for row in rows} == people(tmp_path)
    assert "answered 50 of the items" in page.text("#overruled")
    assert re.search(r"\d\d% of a as b", rows[0][4]) and not page.faults()


def test_every_flagged_row_can_be_found_and_read_in_full(page, tmp_path):
    path, summary = written(audit(3, 1500), tmp_path)
    issues = pd.read_csv(tmp_path / "label_issues.csv").query("flagged")
    page.open(path)
    assert page.text("#found") == f"1 to 10 of {len(issues)} rows" and len(issues) > 250
    assert not page.texts("img") and len(page.texts("#cases .case:first-child dd")) == 6
    doubt = percent(min(issues["p_wrong"].iloc[0], 0.999))
    assert page.texts("#cases h3 small")[0] == f"{doubt} chance that it is wrong; changed"
    page.reach("#given")
    page.press("DOWN", "DOWN")
    own = issues[issues["given_label"] == summary["classes"][1]]
    assert page.text("#found").endswith(f" {len(own)} rows")
    page.use("#later")
    assert page.texts("#cases .id") == [f"row {row}" for row in own["row"][10:20]]
    page.reach("#search")
    page.press(f"WORD{(last := own['row'].iloc[-1])} end{last}")
    page.use("#cases button")
    assert page.text("#found") == "1 row" and page.text("#cases .text").endswith(f"end{last}")
    assert page.text("#cases .text").startswith(MARKUP)
    page.use(".mix-ups button")
    true, given, *_ = summary["confusions"][0].values()
    mixed = issues[(issues["given_label"] == given) & (issues["alternative_label"] == true)]
    assert page.text("#found").endswith(f" {len(mixed)} rows") and not page.faults()


@pytest.mark.parametrize(("classes", "width"), [(30, PHONE), (45, DESK)])
def test_many_long_names_are_told_apart_and_their_mix_ups_fit(page, tmp_path, classes, width):
    page.open(written(audit(classes, 20 * classes), tmp_path)[0], width)
    for names in (page.texts("#given option"), [row[0] for row in page.table("classes")]):
        assert len({name.split(" (")[0] for name in names}) == len(names) > 20
    assert all(
        int(given[-3:]) == (int(true[-3:]) + 1) % classes
        for true, given, *_ in page.table("mix-ups")
    )
    assert page.find(".mix-ups").size["width"] <= width and len(page.table("mix-ups")) == 20
    assert page.find(".cards .assumed").location["y"] < 740


def test_a_page_past_its_size_says_what_it_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(flagged, "_MOST_BYTES", 60_000)
    path, summary = written(audit(3), tmp_path)
    html = path.read_text("utf-8")
    listed = len(json.loads(re.findall(r'id="content">(.*?)</script>', html)[0])["rows"])
    assert len(html) < 100_000 and f"the {listed} most doubtful" in html
    assert f"other {summary['flagged'] - listed} are in <code>label_issues.csv" in html


def test_the_advice_fits_the_table(tmp_path):
    def advice(found):
        return " ".join(findings.advice(written(found, tmp_path)[1]))

    truth = np.arange(400) % 2
    clean = pj.audit(truth, probabilities=0.1 + 0.8 * truth + np.linspace(0, 0.05, 400))
    assert advice(clean).startswith("The labels look clean. A first 30 checks")
    assert advice(pj.audit(truth)).startswith("Add columns") and "30 checks" in advice(
        pj.audit(truth)
    )
    assert advice(audit(3)).startswith("Check a sample")
    sheet = clean.sheet(60)
    assert advice(clean.update(sheet.assign(checked_label=truth[sheet.index]))).startswith(
        "You can stop"
    )


def test_labels_do_not_look_clean_while_many_may_be_wrong(tmp_path):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(3), 120)
    labels = (chances.cumsum(axis=1) < rng.random((120, 1))).sum(axis=1)
    summary = written(pj.audit(labels, probabilities=chances), tmp_path)[1]
    assert not summary["flagged"] and summary["wrong_share"] < 0.02
    assert summary["wrong_share_upper"] > 0.2
    assert findings.advice(summary)[0].startswith("Check a sample")


def test_an_estimate_with_a_wide_range_is_not_given(tmp_path):
    found = audit(3)
    figures = dataclasses.replace(found.findings, wrong_share=(0.37, 0, 0.7))
    path, summary = written(dataclasses.replace(found, findings=figures), tmp_path)
    html = path.read_text("utf-8").partition("<body>")[2]
    assert (
        "Wrong labels<b>Unknown</b>" in html and "37%" not in findings.noise(summary) + html[:3000]
    )


def test_a_thousand_classes_give_files_of_a_sane_size(tmp_path):
    path, summary = written(pj.audit(np.arange(3000) % 1000), tmp_path)
    assert (tmp_path / "summary.json").stat().st_size < 3e6 and path.stat().st_size < 2e5
    assert summary["transition_matrix"] is None


def test_a_notebook_shows_a_short_summary():
    found = audit(3)
    shown = found._repr_html_()
    assert f"{found.wrong_share[0]:.1%}" in shown and "600 rows" in shown and len(shown) < 1500
