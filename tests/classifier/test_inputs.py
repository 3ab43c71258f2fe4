"""Tables and labels as users have them, and scikit-learn's conventions."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import peerjax as pj
from tests.classifier.tables import GIVEN, TRUTH, separated

RANDOM_FOLDS = "folds and trees are random, so a weight of 2 only approximates a repeated row"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": RANDOM_FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": RANDOM_FOLDS,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([pj.PeerClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "names", [("no", "yes"), (1, 2), (-1, 1), ("2", "10"), (False, True), (0.0, 1.0), (7, "x")]
)
def test_any_labels_give_the_same_rows_in_the_caller_s_terms(names, fitted):
    labels = [names[code] for code in GIVEN]
    model = pj.PeerClassifier().fit(separated(), labels)
    assert set(model.classes_.tolist()) == set(names)
    assert model.label_issues_.given_label.tolist() == labels
    assert model.label_issues_.flagged.equals(fitted.label_issues_.flagged)
    assert model.predict([[-3, 0], [3, 0]]).tolist() == list(names)


@pytest.mark.parametrize("blank", [None, np.nan, "", "  ", pd.NA])
def test_a_row_with_no_label_is_named_and_gets_one(blank):
    labels = pd.Series(np.where(GIVEN, "yes", "no"), dtype=object)
    labels[170] = blank
    with pytest.warns(pj.NoiseWarning, match=r"1 row with no label \(row 1170\)"):
        model = pj.PeerClassifier().fit(pd.DataFrame(separated(), index=range(1000, 1200)), labels)
    row = model.label_issues_.loc[1170]
    assert pd.isna(row["given_label"]) and row["suggested_label"] == "yes" and not row["flagged"]
    assert model.classes_.tolist() == ["no", "yes"] and model.oof_proba_[170, 1] > 0.9


def test_a_messy_frame():
    frame = pd.DataFrame(separated(), columns=["size", "mass"], index=range(1000, 1200))
    frame = frame.assign(
        id=np.arange(200),
        colour=["red", "blue"] * 100,
        seen=pd.date_range("2020-01-01", periods=200, tz="UTC")[np.arange(200) * 7 % 200],
        same=3,
    )
    frame.loc[1003, "mass"] = np.nan
    frame.loc[1020, ["size", "mass", "colour", "seen"]] = None
    with pytest.warns(UserWarning, match="'id' was left out"):
        model = pj.PeerClassifier().fit(frame, GIVEN)
    notes = " ".join(model.notes_)
    assert "'id' was left out" in notes and "'same' was left out" in notes and "1 row had" in notes
    assert model.label_issues_.index.equals(frame.index)
    chances = model.predict_proba(frame)
    assert np.isfinite(chances).all()
    np.testing.assert_array_equal(
        model.predict_proba(frame.iloc[:, ::-1].drop(columns="id")), chances
    )
    assert model.predict(frame.iloc[[50, 150]].assign(colour="green")).tolist() == [0, 1]
    with pytest.raises(ValueError, match="'mass'"):
        model.predict(frame.drop(columns="mass"))
    with pytest.raises(ValueError, match=r"'size'.*row 1000 has 'big'"):
        model.predict(frame.assign(size="big"))
    frame.loc[1005, "size"] = np.inf
    with pytest.raises(ValueError, match="Row 1005, column 'size' is infinite"):
        model.fit(frame, GIVEN)


def test_far_rows_get_proper_probabilities(fitted):
    chances = fitted.predict_proba([[-50, 0], [50, 0], [1e300, -1e300]])
    assert (chances >= 0).all() and np.allclose(chances.sum(axis=1), 1)
    assert chances[:2].argmax(axis=1).tolist() == [0, 1]


def test_refitting_cloning_and_sparse_input_match_a_fresh_fit(fitted):
    expected = fitted.predict_proba(separated())
    again = clone(fitted).fit(pd.DataFrame(separated(1), columns=["a", "b"]), 5 - TRUTH)
    again.fit(sparse.csr_array(separated()), GIVEN)
    np.testing.assert_array_equal(again.predict_proba(separated()), expected)
    search = GridSearchCV(pj.PeerClassifier(), {"level": [0.05]}, cv=2).fit(separated(), GIVEN)
    np.testing.assert_array_equal(search.predict_proba(separated()), expected)


def test_tables_of_similar_size_share_compiled_code(fitted, caplog):
    features = np.hstack([separated(), separated(1)])[7:]
    with jax.log_compiles():
        pj.PeerClassifier().fit(features, GIVEN[7:])
        assert "Compiling" not in caplog.text
        jax.jit(lambda value: value + 1)(0)
        assert "Compiling" in caplog.text


def test_constant_features_are_no_signal():
    with pytest.warns(UserWarning):
        model = pj.PeerClassifier().fit(np.ones((200, 2)), np.arange(200) < 30)
    assert model.status_ == "no_signal" and not model.predict(np.ones((3, 2))).any()


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"criterion": "auc"}, {}, "criterion must be"),
        ({"level": 1.5}, {}, "level must"),
        ({"criterion": "neyman_pearson"}, {"y": np.arange(200) % 3}, "needs 2 classes"),
        ({"trusted_label": "yes"}, {}, r"labels are \[0, 1\]"),
        ({"prior": [0.5, 0.6]}, {}, "prior must"),
        ({"transition_matrix": [[0.4, 0.6], [0.6, 0.4]]}, {}, r"e0 \+ e1 < 1"),
        ({"transition_matrix": np.eye(3)}, {}, "must be 2×2"),
        ({"estimators": ["trees"]}, {}, "estimators must"),
        ({}, {"y": np.zeros(200)}, "one class"),
        ({}, {"y": np.linspace(0, 1, 200)}, "continuous"),
        ({}, {"y": np.arange(200)}, "200 classes"),
        ({}, {"y": GIVEN[1:]}, "199 labels for 200 rows"),
        ({}, {"X": separated()[8:12], "y": GIVEN[8:12]}, "Too few rows"),
        ({}, {"X": sparse.csr_array((200, 10**7))}, "sparse matrix"),
        ({}, {"sample_weight": -np.ones(200)}, "non-negative"),
        ({}, {"groups": np.zeros(200)}, "at least 2 groups"),
    ],
)
def test_bad_input_names_its_cause(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        pj.PeerClassifier(**parameters).fit(**{"X": separated(), "y": GIVEN} | arguments)
