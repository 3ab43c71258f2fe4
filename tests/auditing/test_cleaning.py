"""The sheet that cleans, the share that is left, and the changes that are held back."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

import peerjax as pj
from peerjax.inference.checks import _design
from tests.checks.world import BELIEF, GIVEN, TRUTH

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")


@pytest.fixture(scope="module")
def first():
    return pj.audit(GIVEN, probabilities=BELIEF)


def answered(found, n, goal, seed, top=None):
    sheet = found.sheet(n, goal, seed)[:top]
    return found.update(sheet.assign(checked_label=TRUTH[sheet.index]))


def test_the_stated_chances_of_a_cleaning_sheet_are_the_true_ones():
    rng, given, doubt = np.random.default_rng(0), np.arange(60) % 2, np.linspace(0, 0.6, 60)
    priority = _design.to_clean(20, _design.priorities(given, doubt), doubt, 0)
    stands_for = np.zeros(60)
    for _ in range(2000):
        rows, arcs, points = _design.draw(20, given, doubt, priority, rng)
        stands_for[rows] += 1 / _design.inclusion(arcs, int(points[-1])) / 2000
    np.testing.assert_allclose(stands_for[-14:], 1, atol=0.02)
    assert stands_for[:-14].mean() == pytest.approx(1, abs=0.1)


def test_cleaning_leaves_fewer_wrong_labels_and_its_range_covers(first):
    left, covered, errors = {"clean": [], "measure": []}, [], []
    for seed, goal in enumerate(["clean"] * 20 + ["measure"] * 4):
        found = first
        for _ in range(2):
            found = answered(found, 60, goal, seed)
            wrong, (share, lower, upper) = np.mean(found.rows["label"] != TRUTH), found.wrong_after
            covered.append(lower <= wrong <= upper < 0.45)
            errors.append(share - wrong)
        left[goal].append(wrong)
    assert np.mean(left["clean"]) < 0.9 * np.mean(left["measure"])
    assert np.mean(covered) >= 0.9 and abs(np.mean(errors)) < 0.015


def test_the_doubtful_top_of_a_sheet_alone_measures_nothing(first):
    found = answered(first, 100, "measure", 0)
    short = [answered(found, 100, "clean", seed, top=10) for seed in range(8)]
    narrower = [np.ptp(one.wrong_share) < 0.8 * np.ptp(found.wrong_share) for one in short]
    assert 100 in {one.findings.checks["sampled"] for one in short} and not any(narrower)


def test_what_more_checks_would_buy_is_about_what_they_do(first):
    promised, mended = [], []
    for seed in range(4):
        found = answered(first, 150, "measure", seed)
        promised.append(found.would_mend(100))
        mended.append((found.rows["label"] != TRUTH)[found.sheet(100, "clean").index].sum())
    assert np.mean(promised) == pytest.approx(np.mean(mended), rel=0.3)
    assert first.update(pd.Series(TRUTH)).wrong_after == (0, 0, 0)


def test_a_skipped_row_does_not_head_every_sheet(first):
    sheet = first.sheet(60, "clean")
    sheet["checked_label"] = np.where(sheet["order"] % 4 == 1, "?", TRUTH[sheet.index].astype(str))
    again = first.update(sheet).sheet(60, "clean")
    assert len(again.index.intersection(sheet.index)) <= 1


@pytest.mark.parametrize(("flips", "least", "most"), [(0, 0, 0.01), (0.25, 0.15, 0.3)])
def test_labels_that_may_be_clean_are_hardly_changed(flips, least, most):
    """The chance of the rare class levels off, as it would under noise."""
    rng = np.random.default_rng(0)
    score = rng.normal(-1, 4 if flips else 2, 600)
    chance = expit(4 * score) if flips else 0.15 + 0.45 * expit(4 * score)
    labels = (rng.random(600) < chance) ^ (rng.random(600) < flips)
    found = pj.audit(labels, probabilities=expit(score))
    is_changed = found.rows["label"] != labels
    assert least <= is_changed.mean() <= most and (found.rows["p_wrong"] > 0.5).mean() > 0.1
    if not flips:
        assert set(found.rows["action"][found.rows["p_wrong"] > 0.5]) == {"check"}
        sheet = found.sheet(15)
        found = found.update(sheet.assign(checked_label=labels[sheet.index]))
        assert (found.rows["label"] != labels).mean() <= most


@pytest.mark.parametrize(("classes", "gap"), [(2, 0.2), (2, 0.4), (3, 0.3), (3, 0.5)])
def test_weak_features_rewrite_no_clean_labels(classes, gap):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=1500)
        chances = softmax(gap * rng.normal(gap * np.eye(classes)[labels]), axis=1)
        assert (pj.audit(labels, probabilities=chances).rows["label"] == labels).all()


@pytest.mark.slow
@pytest.mark.parametrize(("pick", "prior"), [("a short sheet", 0.5), ("chosen rows", 0.3)])
def test_on_weak_features_answers_do_not_make_the_advice_worse(pick, prior):
    gains = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        truth = pd.Series(1 * (rng.random(600) < prior))
        given, scores = truth ^ (rng.random(600) < 0.2), rng.normal(truth - 0.5)
        before = pj.audit(given, probabilities=0.2 + 0.6 * expit(scores + logit(prior)))
        chosen = truth[((given != truth) & (truth.index < 400)) | (truth.index < 100)]
        sheet = before.sheet(100, random_state=seed)[:15].assign(checked_label=truth)
        after = before.update(sheet if pick == "a short sheet" else chosen).rows
        gain = (after["label"] == truth) * 1 - (before.rows["label"] == truth)
        gains.append(gain[~after["checked"]].mean())
    assert np.mean(gains) > -0.01


def test_under_random_flips_the_assumed_share_that_is_left_is_right():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=5000)
    given, scores = truth ^ (rng.random(5000) < 0.2), rng.normal(4 * truth - 2)
    found = pj.audit(given, probabilities=expit(4 * scores))
    left, lower, upper = found.wrong_after
    wrong = np.mean(found.rows["label"] != truth)
    assert left == pytest.approx(wrong, abs=0.01) and lower <= wrong <= upper < 0.1


@pytest.mark.parametrize("pick", ["at random", "doubtful"])
def test_chosen_rows_that_bear_the_changes_out_do_not_stop_them(pick):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    given, scores = truth ^ (rng.random(3000) < 0.25), rng.normal(2.4 * truth - 1.2)
    before = pj.audit(given, probabilities=expit(2.4 * scores))
    rows = before.rows["p_wrong"].nlargest(300).index if pick == "doubtful" else np.arange(300)
    after = before.update(pd.Series(truth)[rows]).rows
    right = [np.mean((one["label"] == truth)[~after["checked"]]) for one in (before.rows, after)]
    assert right[1] > right[0] - 0.01


def test_a_report_names_the_rows_of_a_nested_index(tmp_path):
    index = pd.MultiIndex.from_product([list("abc"), range(300)], names=["site", "visit"])
    found = pj.audit(pd.Series(GIVEN, index), probabilities=BELIEF)
    pj.write_report(found, tmp_path)
    sheet = pd.read_csv(tmp_path / "recheck.csv").assign(checked_label=0)
    sheet.to_csv(tmp_path / "answers.csv", index=False)
    assert found.update(tmp_path / "answers.csv").rows["checked"].sum() == len(sheet)
