import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV

import peerjax as pj
from tests.checks.world import ANSWERS, BELIEF, CLASSES, FEATURES, GIVEN, INDEX, TRUTH

LABELS = pd.Series(CLASSES[GIVEN], INDEX)
GOOD = FEATURES[:, :3]
_RNG = np.random.default_rng(0)
PAIR = _RNG.random(2000) < 0.3
FLIPS = np.array([[0.85, 0.15], [0.25, 0.75]])
NOISY = 1 * (_RNG.random(2000) < FLIPS[1 * PAIR, 1])
SCORE = _RNG.normal(size=2000) + 3 * PAIR - 1.8


def true_figures(truth, scores):
    """In the order of `evaluate`'s rows for more than two classes."""
    predicted = scores.argmax(axis=1)
    own = metrics.precision_recall_fscore_support(truth, predicted)[:3]
    aucs = [metrics.roc_auc_score(truth == c, column) for c, column in enumerate(scores.T)]
    overall = [np.mean(truth == predicted), np.mean(aucs), own[2].mean()]
    return np.concatenate([overall, np.column_stack([*own, aucs]).ravel()])


def true_pair(scores):
    own = metrics.precision_recall_fscore_support(PAIR, scores > 0)[:3]
    overall = [np.mean((scores > 0) == PAIR), metrics.roc_auc_score(PAIR, scores)]
    return np.concatenate([overall, np.column_stack(own).ravel()])


def covers(table, truth):
    return ((table["lower"] <= truth + 1e-9) & (truth - 1e-9 <= table["upper"])).to_numpy()


def test_with_every_row_checked_the_figures_are_scikit_learns():
    scores = BELIEF.round(1)
    table = pj.evaluate(LABELS, scores, ANSWERS)
    np.testing.assert_allclose(table["estimate"], true_figures(TRUTH, scores))
    np.testing.assert_allclose(table["noisy"], true_figures(GIVEN, scores))


def test_checks_cover_every_figure_and_reverse_a_ranking_that_the_labels_get_wrong():
    models = {"echo": BELIEF, "good": GOOD}
    echo, good = true_figures(TRUTH, BELIEF), true_figures(TRUTH, GOOD)
    covered = []
    for seed in range(8):
        sheet = pj.recheck_sheet(LABELS, models, 150, random_state=seed)
        table = pj.evaluate(LABELS, models, sheet.assign(checked_label=ANSWERS))
        covered.append(covers(table, np.concatenate([echo, good, good - echo])))
    assert np.mean(covered) > 0.93
    difference = table[table["model"] == "good - echo"].iloc[0]
    assert difference["noisy"] < 0 < difference["lower"]
    assert (table["basis"] == "checked").all()
    assert np.median(table["upper"] - table["lower"]) < 0.15


def test_without_checks_random_flips_are_corrected():
    weak = SCORE + _RNG.normal(size=2000)
    table = pj.evaluate(NOISY, {"weak": weak, "strong": SCORE})
    truth = np.concatenate([true_pair(weak), true_pair(SCORE), true_pair(SCORE) - true_pair(weak)])
    assert covers(table, truth).all()
    assert np.abs(table["estimate"] - truth).mean() < np.abs(table["noisy"] - truth).mean() / 3
    assert table.iloc[:16, 4:7].stack().between(0, 1).all()
    assert (table["basis"] == "assumed").all()


def test_assumed_ranges_cover_over_many_test_sets():
    covered, errors = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.integers(4, size=1500)
        given = np.where(rng.random(1500) < 0.3, rng.integers(4, size=1500), truth)
        chances = softmax(2 * (rng.normal(size=(1500, 4)) + 2 * np.eye(4)[truth]), axis=1)
        table, expected = pj.evaluate(given, chances), true_figures(truth, chances)
        covered.append(covers(table, expected))
        errors.append(table["estimate"][0] - expected[0])
    assert np.mean(covered) > 0.93
    assert np.abs(errors).mean() < 0.04


def test_labels_alone_cannot_tell_noise_from_error_unless_the_noise_is_known():
    truth = np.mean((SCORE > 0) == PAIR)
    with pytest.warns(pj.NoiseWarning, match="labels alone cannot tell"):
        unknown = pj.evaluate(NOISY, 1 * (SCORE > 0))
    assert "auc" not in set(unknown["metric"])
    assert unknown["lower"][0] < unknown["noisy"][0] < truth < unknown["upper"][0]
    known = pj.evaluate(NOISY, 1 * (SCORE > 0), transition_matrix=FLIPS).iloc[0]
    assert known["estimate"] == pytest.approx(truth, abs=0.03)
    assert known["lower"] < truth < known["upper"]


def test_chosen_rows_are_a_sample_only_on_the_users_word():
    chosen = ANSWERS.sample(200, random_state=0)
    with pytest.warns(pj.NoiseWarning, match="stay assumed"):
        assert pj.evaluate(LABELS, GOOD, chosen)["basis"][0] == "assumed"
    table = pj.evaluate(LABELS, GOOD, chosen, checked_at_random=True)
    assert table["basis"][0] == "checked"
    assert covers(table, true_figures(TRUTH, GOOD)).mean() > 0.9


_CHANCE, _NAMES = expit(SCORE), np.array(["no", "yes"])[NOISY]


@pytest.mark.parametrize(
    ("predictions", "settings"),
    [
        (_CHANCE.tolist(), {}),
        (np.stack([1 - _CHANCE, _CHANCE], axis=1), {}),
        (pd.DataFrame({"YES": _CHANCE, "no": 1 - _CHANCE}), {}),
        (pd.Series(_CHANCE)[::-1], {}),
        (1 - _CHANCE, {"positive": "no"}),
        (SCORE + 50, {"threshold": 50}),
    ],
)
def test_scores_in_any_form_mean_the_same(predictions, settings):
    table = pj.evaluate(
        _NAMES, predictions, pd.Series(np.array(["no", "yes"])[1 * PAIR]), **settings
    )
    np.testing.assert_allclose(table["estimate"], true_pair(SCORE))


def test_a_predicted_class_that_no_row_has_is_wrong():
    predicted = ANSWERS.mask(np.arange(900) < 90, "dog")
    assert pj.evaluate(LABELS, predicted, ANSWERS)["estimate"][0] == pytest.approx(0.9)
    scores = pd.get_dummies(predicted, dtype=float).iloc[:, ::-1]
    assert pj.evaluate(LABELS, scores, ANSWERS)["estimate"][0] == pytest.approx(0.9)


def test_scores_in_another_order_are_noticed():
    with pytest.raises(ValueError, match="column order"):
        pj.evaluate(LABELS, BELIEF[:, [1, 2, 0]], ANSWERS)


@pytest.mark.parametrize(
    ("labels", "predictions", "message"),
    [
        (NOISY, SCORE[:-1], "1,999 rows for 2,000 labels"),
        (NOISY, {"new": np.where(np.arange(2000) == 7, np.nan, SCORE)}, r"\['new'\] is blank .* 7"),
        (NOISY, SCORE + 50, "Give the threshold"),
        (NOISY + 1, NOISY, "holds 0, but the labels are 1, 2"),
        (NOISY, pd.DataFrame({"a": SCORE, "b": SCORE}), "pass a dict"),
        (LABELS, GIVEN, "but the labels are 'ant', 'bee', 'cat'"),
        (LABELS, BELIEF[:, 0], "one column of scores, but there are 3 classes"),
        (LABELS, BELIEF[:, :2], "a column of scores for each of"),
    ],
)
def test_bad_predictions_are_named(labels, predictions, message):
    with pytest.raises(ValueError, match=message):
        pj.evaluate(labels, predictions)


class _Cut(ClassifierMixin, BaseEstimator):
    def __init__(self, at=0.0):
        self.at = at

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return expit(np.hstack([-X, X]))

    def predict(self, X):
        return 1 * (X[:, 0] > self.at)


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc"]
)
def test_the_corrected_scorer_undoes_exact_flips(metric):
    """Each row is repeated with every label in exactly the proportions of the matrix."""
    X, truth = SCORE[:200, None], 1 * PAIR[:200]
    given = 1 * (np.arange(20) < np.rint(20 * FLIPS[truth, 1:])).ravel()
    model = _Cut().fit(X, truth)
    found = pj.corrected_scorer(FLIPS, metric)(model, X.repeat(20, axis=0), given)
    assert found == pytest.approx(metrics.get_scorer(metric)(model, X, truth), abs=1e-3)


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc"])
def test_the_corrected_scorer_weighs_rows_as_scikit_learn_s_do(metric):
    X, truth, weights = SCORE[:200, None], 1 * PAIR[:200], 1.0 + np.arange(200) % 7
    model = _Cut().fit(X, truth)
    ours, theirs = pj.corrected_scorer(np.eye(2), metric), metrics.get_scorer(metric)
    assert ours(model, X, truth, sample_weight=weights) == pytest.approx(
        theirs(model, X, truth, sample_weight=weights), abs=1e-4
    )


def test_a_search_with_the_corrected_scorer_is_not_misled_by_one_sided_noise():
    given = PAIR * (_RNG.random(2000) < 0.4) * 1
    scorer = pj.corrected_scorer([[1, 0], [0.6, 0.4]])
    searches = (GridSearchCV(_Cut(), {"at": [0, 9]}, scoring=one) for one in ("accuracy", scorer))
    assert [one.fit(SCORE[:, None], given).best_params_["at"] for one in searches] == [9, 0]
    with pytest.raises(ValueError, match="fitted PeerClassifier or a transition matrix"):
        pj.corrected_scorer(pj.PeerClassifier())


def test_with_every_row_checked_the_range_is_that_of_any_test_set():
    accuracy = pj.evaluate(NOISY, SCORE, pd.Series(1 * PAIR), checked_at_random=True).iloc[0]
    expected = stats.binomtest(np.sum((SCORE > 0) == PAIR), 2000).proportion_ci(method="wilson")
    assert (accuracy["lower"], accuracy["upper"]) == pytest.approx(tuple(expected), abs=0.002)


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_a_sample_of_most_rows_has_the_narrower_range_of_a_finite_table():
    found = pj.audit(NOISY).update(pd.Series(1 * PAIR)[:1600], at_random=True)
    share, lower, upper = found.wrong_share
    error = np.sqrt(share * (1 - share) / 1600 * (1 - 1600 / 2000))
    assert upper - lower == pytest.approx(2 * 1.96 * error, rel=0.15)


@pytest.mark.parametrize("form", ["labels", "named", "in order"])
def test_a_model_gets_credit_for_a_class_that_only_the_answers_hold(form):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 600, p=[0.4, 0.2, 0.4])
    given = np.where(truth == 1, rng.choice([0, 2], 600), truth)
    scores = 0.1 + 0.7 * np.eye(3)[truth]
    new = {"labels": truth, "named": pd.DataFrame(scores, columns=[0, 1, 2]), "in order": scores}
    old = np.where(truth == 1, 0, truth)
    sheet = pj.recheck_sheet(given, old, 200)
    sheet["checked_label"] = truth[sheet.index]
    found = pj.evaluate(given, {"old": old, "new": new[form]}, sheet)
    accuracy = found[found["metric"] == "accuracy"].set_index("model")
    assert accuracy.loc["new", "upper"] > 0.99 and accuracy.loc["new - old", "lower"] > 0.1
    assert accuracy.loc["old", "lower"] < np.mean(old == truth) < accuracy.loc["old", "upper"]


def test_a_mean_leaves_out_a_class_that_no_row_is():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 300)
    scores = rng.dirichlet(np.ones(4), 300) + np.eye(4)[truth] / 2
    scores[:, 3] = 0
    scores /= scores.sum(axis=1, keepdims=True)
    given = np.where(np.arange(300) < 20, 3, truth)
    found = pj.evaluate(given, scores, pd.Series(truth), checked_at_random=True)
    means = found[found["label"].isna()].set_index("metric")["estimate"]
    assert means["auc"] == pytest.approx(
        metrics.roc_auc_score(truth, scores[:, :3], multi_class="ovr")
    )
    assert means["f1"] == pytest.approx(
        metrics.f1_score(truth, scores.argmax(axis=1), average="macro")
    )
