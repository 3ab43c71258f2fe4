import itertools
import json

import numpy as np
import pandas as pd
import pytest

from experiments import Options, _data, _protocol, _results
from peerjax.datasets import uci
from peerjax.storage.results import Store


@pytest.mark.parametrize(("prior", "size"), [("natural", 40_000), ("equalized", 20_000)])
def test_the_protocol(prior, size):
    labels = (np.arange(40_000) % 4 == 0).astype(int)
    trial = _protocol.split("set", labels, prior, 0.1, 0.3, 0)
    used = np.concatenate(trial[:3])
    assert len(np.unique(used)) == len(used) == size and labels[used].sum() == 10_000
    assert len(trial.test) == len(trial.validation) == 0.15 * size
    assert set(np.flatnonzero(trial.noisy >= 0)) == set(trial.labelled)
    truth, noisy = labels[trial.labelled], trial.noisy[trial.labelled]
    assert [noisy[truth == 0].mean(), noisy[truth == 1].mean()] == pytest.approx(
        [0.1, 0.7], abs=0.02
    )
    np.testing.assert_array_equal(
        _protocol.split("set", labels, prior, 0.1, 0.3, 0)[3], trial.noisy
    )
    assert set(_protocol.split("set", labels, prior, 0.1, 0.3, 1).test) != set(trial.test)


def test_the_published_figures_cover_every_cell():
    printed = _results.paper_table2()
    cells = itertools.product(uci.NAMES, _protocol.PRIORS, _protocol.RATES)
    assert set(printed.index) == {(name, prior, *rates) for name, prior, rates in cells}
    assert printed[["peer", "nn"]].mean().round(3).tolist() == [0.826, 0.735]


def test_standard_errors_are_over_seeds():
    rows = [("b", 0, 0.5), ("b", 1, 0.7), ("a", 0, 0.7), ("a", 1, 0.9)]
    results = pd.DataFrame(rows, columns=["dataset", "seed", "accuracy"]).assign(method="peer")
    mean, _ = _results.summarize(results, ["dataset"])
    assert list(mean["peer"].round(6).items()) == [("b", 0.6), ("a", 0.8)]
    assert [part.item() for part in np.array(_results.summarize(results, []))] == pytest.approx(
        [0.7, 0.1]
    )


def test_a_store_computes_each_unit_once_and_keeps_no_failed_one(tmp_path):
    store = Store(tmp_path, {"seeds": (0, 1)})
    assert store.unit("a/b", lambda: [{"x": np.float64(0.1)}]) == [{"x": 0.1}]
    with pytest.raises(ZeroDivisionError):
        store.unit("c", lambda: 1 / 0)
    again = Store(tmp_path, {"seeds": (0, 1)})
    assert again.unit("a/b", lambda: 1 / 0) == [{"x": 0.1}] and not again.has("c")
    assert again.seconds() == store.seconds()


def test_a_store_refuses_what_it_cannot_vouch_for(tmp_path, capsys):
    Store(tmp_path, {"seeds": 2}).unit("a", list)
    with pytest.raises(ValueError, match="seeds was 2, now 3"):
        Store(tmp_path, {"seeds": 3})
    (tmp_path / "units/a.json").write_text("{")
    with pytest.raises(ValueError, match=r"a\.json is damaged"):
        Store(tmp_path, {"seeds": 2}).unit("a", list)

    manifest = tmp_path / "run.json"
    saved = json.loads(manifest.read_text())
    saved["environment"]["jax"] = "0.1"
    manifest.write_text(json.dumps(saved))
    Store(tmp_path, {"seeds": 2})
    assert "jax was 0.1" in capsys.readouterr().err
    manifest.write_text(json.dumps(saved | {"format": 99}))
    with pytest.raises(ValueError, match="format 99"):
        Store(tmp_path, {"seeds": 2})
    manifest.unlink()
    with pytest.raises(ValueError, match="flags are unknown"):
        Store(tmp_path, {"seeds": 2})


def test_tables_are_found_by_name(tmp_path):
    (tmp_path / "deep").mkdir()
    table = _data.synthetic_table(20, classes=3)
    table.to_csv(tmp_path / "deep/made.csv.gz", index=False)
    pd.testing.assert_frame_equal(_data.load_table("made", tmp_path), table)
    (tmp_path / "cut.csv.gz").write_bytes((tmp_path / "deep/made.csv.gz").read_bytes()[:50])
    with pytest.raises(ValueError, match=r"cut\.csv\.gz could not be read"):
        _data.load_table("cut", tmp_path)
    with pytest.raises(FileNotFoundError, match=r"other\.csv"):
        _data.load_table("other", tmp_path)
    with pytest.raises(ValueError, match="--data_dir"):
        _data.load_table("made", None)


def test_data_sets_are_chosen_once_each_in_a_fixed_order(tmp_path):
    options = Options(tmp_path, datasets=("image", " heart", "image"))
    assert _data.chosen_datasets(options, uci.NAMES) == ["heart", "image"]
    with pytest.raises(ValueError, match="unknown data set 'iris'"):
        _data.chosen_datasets(Options(tmp_path, datasets=("iris",)), uci.NAMES)
