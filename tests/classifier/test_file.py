import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import peerjax as pj
from tests.classifier.tables import GIVEN, separated

SAVED = Path(__file__).parent / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same(left, right):
    if isinstance(left, pd.DataFrame):
        # Before pandas 3, an index with no rows takes its type from levels that it does not use.
        pd.testing.assert_frame_equal(left, right, check_index_type=not left.empty and "equiv")
    else:
        np.testing.assert_equal(left, right)


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.Index([f"{i:03}" for i in range(200)], name="id"), np.array(["no", "sí", "=1"])),
        (
            pd.date_range("2020-01-01", periods=200, tz="Europe/Paris")[::-1],
            np.array([False, True]),
        ),
        (pd.MultiIndex.from_product([["a", "b"], range(100)]), np.array([3, "x"], object)),
    ],
)
def test_a_model_is_restored_whole(index, names, tmp_path):
    index = index._with_freq(None) if isinstance(index, pd.DatetimeIndex) else index
    frame = pd.DataFrame(separated(), index, ["a", "b"]).assign(kind=["u", "v", None, "u"] * 50)
    labels = names[np.where(np.arange(200) % 9 == 0, len(names) - 1, GIVEN)]
    model = pj.PeerClassifier("minmax").fit(frame, labels)
    model.metadata_ = {"note": [1, None]}
    pj.save(model, tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    loaded = pj.load(tmp_path / "model")
    assert vars(loaded).keys() == vars(model).keys()
    for name in vars(model).keys() - {"_predictor", "_shown", "audit_"}:
        assert_same(getattr(loaded, name), getattr(model, name))
    assert_same(loaded.predict_proba(frame), model.predict_proba(frame))
    assert_same(loaded.predict(frame), model.predict(frame))


@pytest.mark.parametrize("name", ["format1_two_classes", "format1_three_classes"])
def test_released_files_still_open(name):
    """Never regenerate these: they stand for the files that users hold."""
    model = pj.load(SAVED / f"{name}.npz")
    expected = pd.read_csv(SAVED / f"{name}.csv", parse_dates=["day"])
    chances = expected[[f"p_{label}" for label in model.classes_]]
    np.testing.assert_allclose(model.predict_proba(expected), chances, atol=1e-5)
    assert model.predict(expected).tolist() == expected["prediction"].tolist()
    assert model.label_issues_.flagged.any() and model.evaluation_.estimate.notna().all()


def test_damage_never_goes_unnoticed(fitted, tmp_path):
    path = tmp_path / "model.npz"
    pj.save(fitted, path)
    whole, expected, refused = path.read_bytes(), fitted.predict_proba(separated()), 0
    flips = [bytearray(whole) for _ in range(30)]
    for data, place in zip(flips, np.linspace(0, len(whole) - 1, 30).astype(int), strict=True):
        data[place] ^= 4
    for data in [b"", b"a,b\n1,2\n", whole[:-100], pickle.dumps(fitted), *flips]:
        path.write_bytes(data)
        try:
            loaded = pj.load(path)
        except ValueError as error:
            refused += "damaged" in str(error)
        else:  # The bit was in a part of the archive that means nothing, such as a date.
            assert_same(loaded.predict_proba(separated()), expected)
    assert refused > 28


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    header = np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", peerjax=header)
    with pytest.raises(ValueError, match=r"newer peerjax \(format 99"):
        pj.load(tmp_path / "model.npz")


def test_own_estimators_need_joblib_which_works(tmp_path):
    model = pj.PeerClassifier(estimators=[LogisticRegression()]).fit(separated(), GIVEN)
    with pytest.raises(ValueError, match="joblib"):
        pj.save(model, tmp_path / "model.npz")
    joblib.dump(model, tmp_path / "model.joblib")
    restored = joblib.load(tmp_path / "model.joblib")
    assert_same(restored.predict_proba(separated()), model.predict_proba(separated()))
