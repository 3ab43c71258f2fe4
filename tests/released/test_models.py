"""Stored models and sheets. `files/` holds those of d5ac83c."""

import gzip
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from peerjax.cli.main import main
from tests.released.tables import table

FILES = Path(__file__).parent / "files"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
needs_pandas_3 = pytest.mark.skipif(
    pd.__version__.startswith("2."), reason="pandas 3 wrote these, and 2 cannot unpickle its frames"
)


def test_a_model_from_the_command_predicts_the_same_file(tmp_path):
    out = tmp_path / "predictions.csv"
    assert main(["predict", str(FILES / "run"), str(FILES / "new.csv"), f"--out={out}"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(FILES / "predictions.csv"))


def test_its_findings_are_whole_and_survive_saving_again(tmp_path):
    pj.save(pj.load(FILES / "run" / "model.npz"), tmp_path / "again.npz")
    model = pj.load(tmp_path / "again.npz")
    summary = json.loads((FILES / "run" / "summary.json").read_text())
    assert model.transition_upper_.tolist() == summary["transition_upper"]
    assert model.evaluation_.estimate.tolist() == [one["estimate"] for one in summary["evaluation"]]
    assert model.label_issues_.flagged.sum() == summary["flagged"]
    assert model.metadata_["id_column"] == "id" and len(model.oof_score_) == 60
    assert list(model.feature_names_in_) == summary["features"]


@needs_pandas_3
@pytest.mark.parametrize("name", ["own_estimator.joblib", "three_classes.pickle.gz"])
def test_pickled_models_predict_the_same(name):
    path, expected = FILES / name, json.loads((FILES / "pickles.json").read_text())[name]
    old = (
        joblib.load(path) if "joblib" in name else pickle.loads(gzip.decompress(path.read_bytes()))
    )
    new = table(expected["classes"], 8, 1).drop(columns="label")
    for model in (old, pickle.loads(pickle.dumps(old))):
        np.testing.assert_allclose(model.predict_proba(new), expected["chances"], atol=1e-5)
        np.testing.assert_allclose(model.transition_matrix_, expected["transition"], atol=1e-6)
        assert model.predict(new).tolist() == expected["predictions"]
        assert model.label_issues_.flagged.sum() == expected["flagged"]


def test_an_unfitted_pickle_gains_the_newer_parameters():
    model = pickle.loads((FILES / "unfitted.pickle").read_bytes())
    assert model.get_params() == pj.PeerClassifier("minmax", random_state=3).get_params()


@pytest.mark.parametrize("name", ["text", "votes", "assumed", "checked"])
def test_a_model_of_format_2_predicts_the_same_and_keeps_its_findings(name, second):
    run, out = second / name, second / "predictions.csv"
    assert main(["predict", str(run), str(second / "new.csv"), f"--out={out}"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(run / "predictions.csv"))
    model, summary = pj.load(run / "model.npz"), json.loads((run / "summary.json").read_text())
    assert model.basis_ == summary["basis"]
    assert model.transition_upper_.tolist() == summary["transition_upper"]
    np.testing.assert_allclose(
        np.sort(model.label_issues_["p_wrong"]),
        np.sort(pd.read_csv(run / "label_issues.csv")["p_wrong"]),
        atol=1e-4,
    )


@needs_pandas_3
def test_pickles_of_format_2_predict_the_same(second):
    new, model = pd.read_csv(second / "new.csv"), joblib.load(second / "own_estimator.joblib")
    expected = np.load(second / "own_estimator.npy")
    np.testing.assert_allclose(model.predict_proba(new[["size"]]), expected, atol=1e-5)
    model = pickle.loads((second / "checked.pickle").read_bytes())
    expected = pd.read_csv(second / "checked" / "predictions.csv").iloc[:, -2:]
    found = model.predict_proba(new[model.feature_names_in_])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_answered_sheet_still_counts_as_a_sample(second):
    flags = ["--label=label", f"--checked={second / 'answers.csv'}", f"--out={second / 'again'}"]
    assert main(["fit", str(second / "plain.csv"), *flags]) == 0
    answers = pd.read_csv(second / "answers.csv").dropna(subset="checked_label").set_index("id")
    issues = pd.read_csv(second / "again" / "label_issues.csv").query("checked").set_index("id")
    assert issues["best_label"].to_dict() == answers["checked_label"].to_dict()
    assert json.loads((second / "again" / "summary.json").read_text())["basis"] == "checked"


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_an_old_model_s_audit_is_reported_and_takes_answers(second):
    for run in (FILES / "run", second / "checked", second / "votes"):
        pj.write_report(pj.load(run / "model.npz").audit_, second / f"{run.name}-report")
    assumed, checked = (pj.load(second / run / "model.npz") for run in ("assumed", "checked"))
    found = assumed.audit_.update(second / "answers.csv")
    assert found.basis == "checked"
    np.testing.assert_allclose(found.wrong_share, checked.wrong_share_, atol=0.03)
    with pytest.raises(ValueError, match="did not keep the votes"):
        pj.load(second / "votes" / "model.npz").audit_.update({2: "ant"})
