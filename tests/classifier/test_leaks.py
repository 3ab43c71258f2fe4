"""Columns that give the labels away, and rows that belong together."""

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from peerjax.datasets.bundled import wisconsin
from peerjax.evidence import read_evidence
from peerjax.pool import Recipe, describe


def world(seed=0, rows=300, flips=0.2, classes=2, gap=5.0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    frame = pd.DataFrame(rng.normal(size=(rows, classes + 2)).round(3)).add_prefix("x")
    frame.iloc[:, :classes] += gap / np.sqrt(2) * np.eye(classes)[truth]
    shifted = (truth + rng.integers(1, classes, rows)) % classes
    return frame, np.where(rng.random(rows) < flips, shifted, truth), truth, rng


def visits(seed=0):
    patients, given, truth, rng = world(seed, rows=60)
    frame = patients.loc[patients.index.repeat(5)].reset_index(drop=True)
    frame += rng.normal(scale=0.3, size=frame.shape)
    return frame.assign(patient_id=np.repeat(np.arange(1000, 1060), 5)), given.repeat(5), truth


def used(frame, labels, **settings):
    evidence, rows = read_evidence(labels, frame), np.arange(len(frame))
    encoder = describe(frame, rows, evidence, Recipe(**settings), None).encoder
    return set(encoder.columns)


CODES = {
    "recoding": lambda y, rng: np.array(["closed", "open", "held", "lost"])[y],
    "recoding with a blank": lambda y, rng: np.r_[np.nan, 10.0 * y[1:] + 3],
    "sub-code": lambda y, rng: [f"{'KLMN'[one]}{rng.integers(6)}" for one in y],
}
OTHERS = {
    "number from the label": lambda y, rng: y + rng.random(len(y)) / 2,
    "filled for one class": lambda y, rng: np.where(y == 1, rng.normal(size=len(y)), np.nan),
    "copy with slips": lambda y, rng: np.where(rng.random(len(y)) < 0.04, 0, y),
    "coarser recoding": lambda y, rng: y // 2,
}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", CODES)
def test_a_code_made_from_the_labels_is_left_out(kind, classes):
    frame, given, _, rng = world(1, rows=600, classes=classes)
    leaky = frame.assign(status=CODES[kind](given, rng))
    assert used(leaky, given) == set(frame)
    assert "status" in used(leaky, given, keep_columns=["status"])


@pytest.mark.parametrize("kind", OTHERS)
def test_another_column_made_from_the_labels_is_a_question(kind):
    frame, given, _, rng = world(1, rows=600, classes=4)
    with pytest.raises(ValueError, match="'status' foretells the labels"):
        used(frame.assign(status=OTHERS[kind](given, rng)), given)


def test_a_label_that_is_a_threshold_on_a_rounded_measurement_keeps_it():
    frame, _, truth, rng = world(gap=1.5)
    level = (6.45 + (2 * truth - 1) * (0.01 + rng.random(300) * 1.5)).round(1)
    assert "level" in used(frame.assign(level=level), level >= 6.5)


def test_a_counter_in_a_table_sorted_by_label_is_left_out():
    frame, given, *_ = world(1, rows=600)
    order = np.argsort(given, kind="stable")
    counted = frame.iloc[order].assign(batch=np.arange(600) // 2)
    assert used(counted, given[order]) == set(frame)


@pytest.mark.parametrize("flips", [0, 0.05, 0.2])
@pytest.mark.parametrize("gap", [0, 1.5, 5])
def test_an_honest_strong_feature_stays(flips, gap):
    frame, given, truth, rng = world(flips=flips, gap=gap)
    honest = frame.assign(assay=10 * truth + rng.normal(size=300))
    assert used(honest, given) == set(honest)


@pytest.mark.parametrize("flips", [0, 0.1, 0.3])
def test_a_real_table_of_strong_features_loses_none(flips):
    features, truth = wisconsin()
    frame = pd.DataFrame(features).add_prefix("x")
    given = truth ^ (np.random.default_rng(0).random(len(truth)) < flips)
    assert used(frame, given) == set(frame)


def test_a_sub_code_beside_overlapping_columns_is_a_question():
    frame, given, _, rng = world(rows=1000, gap=1.5)
    with pytest.raises(ValueError, match="'status' foretells the labels"):
        used(frame.assign(status=CODES["sub-code"](given, rng)), given)
    with pytest.raises(ValueError, match="'status' foretells the labels"):
        used((frame > 0.5).assign(status=CODES["sub-code"](given, rng)), given)


def test_a_copy_of_the_labels_beside_useless_columns_is_a_question():
    frame, given, *_ = world(gap=0)
    with pytest.raises(ValueError, match=r"'status' foretells the labels.*--ignore.*--keep"):
        used(frame.assign(status=given), given)
    with pytest.raises(ValueError, match="'status' foretells the labels"):
        used(pd.DataFrame({"status": given}), given)


def voted(classes, voters=3, flips=0.25):
    frame, _, truth, rng = world(2, rows=400, classes=len(classes), gap=1.0)
    shifts = rng.integers(1, len(classes), (400, voters)) * (rng.random((400, voters)) < flips)
    votes = pd.DataFrame((truth[:, None] + shifts) % len(classes)).add_prefix("vote")
    named = np.array(classes, object)
    majority = named[votes.mode(axis=1)[0].astype(int)]
    return frame, votes.map(named.__getitem__), majority, named[truth]


@pytest.mark.parametrize(
    ("classes", "voters"),
    [(["cat", "dog", "fox"], 3), ([0, 1], 5), (["no", "yes"], 3), (["False", "True"], 9)],
)
def test_votes_beside_their_consensus_are_a_question(classes, voters):
    frame, votes, majority, _ = voted(classes, voters)
    votes.iloc[::7, 0] = None
    with pytest.raises(ValueError, match=r"'vote0', 'vote1'.* look like the votes"):
        used(frame.join(votes), majority)
    assert used(frame.join(votes), majority, keep_columns=list(votes)) == {*frame, *votes}


def test_indicators_and_ratings_that_foretell_clean_labels_are_no_votes():
    for classes, flips in (([0, 1], 0.2), (["no", "yes"], 0.2), ([1, 2, 3, 4, 5], 0.5)):
        frame, tests, _, truth = voted(classes, 2, flips)
        assert used(frame.join(tests), truth) == {*frame, *tests}
    frame, strong, majority, _ = voted([0, 1])
    others = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 5))).add_prefix("has")
    assert used(frame.join([strong, others]), majority) == {*frame, *strong, *others}


def test_the_wrong_labels_are_found_despite_a_leak():
    frame, given, truth, _ = world()
    with pytest.warns(UserWarning, match="'status'.*gives the labels away"):
        model = pj.PeerClassifier(random_state=0).fit(frame.assign(status=7 * given), given)
    assert (model.label_issues_["flagged"] != (given != truth)).sum() <= 8
    assert (model.predict(frame.assign(status=0)) == truth).mean() > 0.97


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("as_index", [False, True])
def test_a_patients_visits_are_held_out_together(as_index):
    frame, given, truth = visits()
    frame = frame.set_index("patient_id") if as_index else frame
    model = pj.PeerClassifier(random_state=0).fit(frame, given)
    assert "Rows that share a value of 'patient_id' are held out together." in model.notes_
    assert (model.label_issues_["flagged"] != (given != truth.repeat(5))).sum() <= 15
