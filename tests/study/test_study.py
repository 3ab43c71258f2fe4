import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import optax
import pandas as pd
import pytest

import peerjax as pj
from experiments import Options, noisy_labels, run_length
from peerjax.cli.main import main
from peerjax.storage.outputs import claimed
from peerjax.study import _plan, protocol
from peerjax.train import MLP, Config, Data, rounds
from tests.train.common import DATA, trained_runs

ROOT = Path(__file__).parents[2]
CONFIG = Config(model=MLP(()), steps=60, records=3)
PLAN = {
    "noise": {"none": None, "a|b": (0.1, 0.3), "real": DATA.labels ^ (np.arange(300) % 4 == 0)},
    "seeds": 2,
    "settings": {"gce": {"exponent": [0.3, 0.9]}},
    "tune": {"learning_rate": [0.0, 0.05]},
    "methods": ["gce", "forward_true"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def study(folder):
    return pj.study.run(DATA, CONFIG, **PLAN, out=folder)


@pytest.mark.slow
def test_a_row_is_the_run_that_a_sweep_gives(study):
    assert len(study.table) == (2 + 1) * 3 * 2 * 2 and len(study.curves) == 3 * len(study.table)
    rows = study.table.query("exponent == 0.9 and noise == 'a|b' and learning_rate > 0")
    alone = pj.train.sweep(
        protocol.with_held_out_rows(DATA, [0, 1], 0.1),
        dataclasses.replace(CONFIG, method="gce"),
        seeds=2,
        noise=(0.1, 0.3),
        learning_rate=0.05,
        loss_args={"exponent": 0.9},
    ).result
    np.testing.assert_allclose(rows["loss"], alone.curves.loss[:, -1], rtol=1e-4)
    np.testing.assert_allclose(rows["accuracy"], alone.curves.accuracy[:, -1])
    np.testing.assert_allclose(rows["best_accuracy"], alone.best.accuracy)
    shares = study.table.groupby("noise")["wrong_share"].mean()
    assert shares["none"] == 0 and shares["real"] == pytest.approx(
        (PLAN["noise"]["real"] != DATA.labels).mean()
    )


def test_tuning_reads_only_the_noisy_validation_rows(study):
    blind = dataclasses.replace(study, table=study.table.assign(accuracy=0.0, best_accuracy=0.0))
    for step in ("last", "best"):
        assert list(blind.chosen(step).index) == list(study.chosen(step).index)
    rows = study.chosen().query("method == 'forward_true' and noise == 'none'")
    assert rows["learning_rate"].tolist() == [0.05, 0.05]
    cell = study.summary().loc["forward_true", "none"]
    assert cell["mean"] == rows["accuracy"].mean()
    assert cell["error"] == pytest.approx(abs(np.diff(rows["accuracy"])[0]) / 2)


def test_the_tables_name_settings_and_mark_true_rates(study, tmp_path):
    lines = study.markdown().splitlines()
    assert lines[0] == r"| Method | none | a\|b | real |"
    names = [line.split(" | ")[0][2:] for line in lines[2:5]]
    assert names == ["gce, exponent=0.3", "gce, exponent=0.9", "forward_true †"]
    assert "**" in lines[2] + lines[3] and "**" not in lines[4]
    assert r"forward\_true $^\dagger$ &" in study.latex("best")
    study.save(tmp_path)
    saved = pd.read_csv(tmp_path / "table.csv", index_col="run")
    np.testing.assert_allclose(saved["accuracy"], study.table["accuracy"])
    assert [len(panel.lines) for panel in study.plot().axes] == [3, 3, 3]


def test_a_diverged_seed_is_not_averaged_away(study):
    table = study.table.copy()
    table.loc[table["seed"] == 1, ["accuracy", "diverged"]] = np.nan, True
    assert "– ‡" in dataclasses.replace(study, table=table).markdown()


def test_it_resumes_and_refuses_a_changed_job(study, folder, monkeypatch):
    monkeypatch.setattr(rounds, "train", None)
    pd.testing.assert_frame_equal(pj.study.run(DATA, CONFIG, **PLAN, out=folder).table, study.table)
    edited = {
        "gce": lambda logits, labels, exponent=0.7: exponent * pj.losses.hinge(logits, labels)
    }
    with pytest.raises(ValueError, match=r"'gce' in .* differs in loss"):
        pj.study.run(DATA, CONFIG, **PLAN | {"methods": edited}, out=folder)
    assert all(path.suffix == ".json" for path in (folder / "runs").iterdir())


@pytest.mark.slow
def test_only_new_or_changed_runs_are_trained(tmp_path, monkeypatch):
    def conduct(rate=0.1, **changes):
        methods = {"co": pj.methods.CoTeaching(np.float64(rate)), "plain": "cross_entropy"}
        plan = {"methods": methods, "noise": {"a": (0.1, 0.3)}, "seeds": 1, "out": tmp_path}
        return pj.study.run(DATA, CONFIG, **plan | changes).table

    counts = trained_runs(monkeypatch)
    first = conduct()
    wider = {"noise": {"row": pj.noise.instance_dependent(0.2), "a": (0.1, 0.3)}, "seeds": 2}
    grown = conduct(**wider)
    assert counts == [1, 1, 3, 3]
    pd.testing.assert_frame_equal(grown, conduct(**wider, out=None), atol=1e-5)
    counts.clear()
    pd.testing.assert_frame_equal(conduct(), first)
    with pytest.raises(ValueError, match=r"'co' in .*forget_rate was 0.1, now 0.9.*--overwrite"):
        conduct(0.9)
    with pytest.raises(ValueError, match="differs in noise"):
        conduct(noise={"a": (0.2, 0.3)})
    changed = conduct(0.9, overwrite=True)
    assert counts == [1] and changed["kept"][0] < 0.2 < first["kept"][0]
    with pytest.raises(ValueError, match=r"forget_rate was 0\.1"):
        conduct(0.9, **wider)


def test_a_folder_holds_one_study_and_a_failed_rerun_loses_nothing(tmp_path, monkeypatch):
    plan = {"methods": ["gce"], "seeds": 1, "out": tmp_path}
    pj.study.run(DATA, CONFIG, **plan).save(tmp_path)
    stored = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(ValueError, match="holds another study"):
        pj.study.run(DATA, CONFIG, **plan | {"methods": ["elr"]})
    with claimed(tmp_path), ThreadPoolExecutor() as other:
        second = other.submit(pj.study.run, DATA, CONFIG, **plan)
        with pytest.raises(ValueError, match="another run is writing"):
            second.result()
    with pytest.raises(ValueError, match="exponnet"):
        pj.study.run(DATA, CONFIG, **plan, settings={"exponnet": [1]}, overwrite=True)
    monkeypatch.setattr(rounds, "train", None)
    with pytest.raises(TypeError):
        pj.study.run(DATA, dataclasses.replace(CONFIG, steps=90), **plan, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == stored


def test_a_loss_edited_between_two_studies_is_compiled_again():
    scale = [1.0]

    def scaled(logits, labels):
        return scale[0] * pj.losses.logistic(logits, labels)

    first = pj.study.run(DATA, CONFIG, methods=[scaled], seeds=1).table["loss"][0]
    scale[0] = 10.0
    second = pj.study.run(DATA, CONFIG, methods=[scaled], seeds=1).table["loss"][0]
    assert second == pytest.approx(10 * first, rel=0.05)


def test_tuning_is_right_when_one_class_flips_often():
    # Of the rows of class 1, under half keep their label, so raw accuracy favours "always 0".
    rng = np.random.default_rng(0)
    truth = np.arange(4000) % 2
    data = Data(rng.normal(2.0 * truth)[:, None], truth)

    def shifted(logits, labels, shift=0.0):
        return pj.losses.logistic(logits - shift, labels)

    config = dataclasses.replace(CONFIG, steps=300, check_collapse=False)
    plan = {"tune": {"shift": [0.0, 1.0]}, "settings": {"learning_rate": 0.05}, "validation": 0.5}
    found = pj.study.run(data, config, methods=[shifted], noise={"a": (0, 0.45)}, seeds=2, **plan)
    by_accuracy = found.table.loc[found.table.groupby("seed")["validation_accuracy"].idxmax()]
    assert found.chosen()["accuracy"].mean() > 0.82 > by_accuracy["accuracy"].mean()


def test_history_is_kept_stored_and_saved(tmp_path):
    config = dataclasses.replace(CONFIG, history={"b/c": pj.losses.logistic, "a": pj.losses.hinge})
    first, again = (pj.study.run(DATA, config, seeds=2, out=tmp_path) for _ in range(2))
    alone = pj.train.sweep(protocol.with_held_out_rows(DATA, [0, 1], 0.1), config, seeds=2).result
    for name in config.history:
        np.testing.assert_allclose(first.history[name], alone.history[name], atol=1e-5)
        np.testing.assert_array_equal(again.history[name], first.history[name])
    again.save(tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "history.npz")["a.1"], first.history["a"][1])


def test_names_stay_text(study, tmp_path):
    names = {"gce": "=1+1", "forward_true": "[b]", "none": "<script>", "real": "**x**"}
    table, curves = (one.replace(names) for one in (study.table, study.curves))
    compared = {names[method]: columns for method, columns in study.compared.items()}
    pj.study.Study(table, curves, compared).save(tmp_path)
    for name in ("table.csv", "curves.csv"):
        assert pd.read_csv(tmp_path / name)["method"][0] == "'=1+1"
    markdown, latex = ((tmp_path / f"summary.{kind}").read_text("utf-8") for kind in ("md", "tex"))
    assert r"| &lt;script&gt; | a\|b | \*\*x\*\* |" in markdown and r"| \[b\] † |" in markdown
    assert "\n{[}b{]} " in latex and r"\textless{}script\textgreater{}" in latex
    assert (
        "\n" + r"\multicolumn{4}{l}{\footnotesize $^\dagger$ Given the true flip rates.}" in latex
    )


def test_references_and_placeholders_follow_overrides_and_are_recorded(tmp_path):
    path = tmp_path / "config.py"
    path.write_text(
        """
from ml_collections import ConfigDict, config_dict
from tests.train.common import DATA, MLP

def get_config():
    config = ConfigDict({"data": DATA, "model": MLP(()), "seeds": 1, "records": 2})
    config.methods = ["gce"]
    config.steps = config.get_ref("records") * 10
    config.learning_rate = config_dict.placeholder(float)
    config.batch_size = config_dict.placeholder(int)
    config.settings = {"gce": {"l2": [0.0, config.get_ref("learning_rate") / 10]}}
    return config
"""
    )
    overrides = ["--config.records=3", "--config.learning_rate=0.5"]
    found = pj.study.run_config(path, overrides, out=tmp_path / "out")
    assert found.curves["step"].max() == 30 and found.table["l2"].tolist() == [0, 0.05]
    recorded = json.loads((tmp_path / "out/run.json").read_text())["config"]
    assert recorded["overrides"] == overrides and recorded["entries"]["steps"] == 30
    assert recorded["entries"]["model"] == {
        "class": "MLP",
        "hidden": [],
        "classes": 2,
        "name": None,
    }


def test_fractions_share_a_job_and_shapes_do_not():
    config = dataclasses.replace(CONFIG, optimizer=optax.adamw)
    grid = {"model.hidden": [(4,), (8,)], "optimizer.weight_decay": [0, 0.1], "strength": [1, 3]}
    units = _plan.units(config, _plan.named_methods(["elr", "gce"], config), grid)
    assert [(unit.method, unit.config.model.hidden) for unit in units] == [
        ("elr", (4,)), ("elr", (8,)), ("gce", (4,)), ("gce", (8,))
    ]  # fmt: skip
    assert list(units[0].axes) == ["optimizer_args.weight_decay", "loss_args.strength"]


def test_each_seed_has_its_own_disjoint_split():
    data = protocol.with_held_out_rows(Data(*DATA[:2], weights=np.arange(300) >= 50), [0, 7], 0.1)
    held = np.concatenate([data.test_rows, data.validation_rows], axis=1)
    assert data.test_rows.shape == (2, 50) and [len(set(one)) for one in held] == [70, 70]
    assert held.min() >= 50 and set(held[0]) != set(held[1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"exponnet": [0.5]}}, "uses the setting 'exponnet'.*gce.exponent"),
        ({"methods": ["gce", "gce"]}, "same name"),
        ({"noise": {"odd": np.zeros(7)}}, r"noise\['odd'\] must be"),
        ({"noise": pj.noise.instance_dependent(0.1)}, "dictionary that names each"),
        ({"validation": 0}, "tune chooses on validation rows"),
        ({"noise": None}, "true flip rates, and none are known"),
    ],
)
def test_a_mistake_stops_the_study_before_any_training(changes, message, monkeypatch):
    monkeypatch.setattr(rounds, "train", None)
    with pytest.raises((TypeError, ValueError), match=message):
        pj.study.run(DATA, CONFIG, **PLAN | changes)


@pytest.mark.slow
def test_the_documented_config_runs_with_flags(tmp_path, capsys):
    path = ROOT / "experiments/configs/new_loss.py"
    command = ["study", f"--config={path}", f"--out={tmp_path}", "--config.epochs=5"]
    assert main([*command, "--config.seeds=1", "--config.settings.cap=(2.0, 9.0)"]) == 0
    printed = capsys.readouterr().out
    assert "| capped_loss, cap=9 |" in printed and "\n\nWrote table.csv" in printed
    table = pd.read_csv(tmp_path / "table.csv")
    assert len(table) == (3 + 2) * 2 and table["accuracy"].min() > 0.5
    assert (
        main([*command[:-1], "--config.epochs=6"]) == 1 and "steps was" in capsys.readouterr().err
    )
    assert main([*command, "--config.sedes=2"]) == 1 and "'sedes'" in capsys.readouterr().err
    assert main([*command, "--config.seeds=many"]) == 2


@pytest.mark.slow
def test_a_config_can_take_a_table_and_an_nnx_model(tmp_path):
    pytest.importorskip("flax.nnx", exc_type=ImportError)
    assert main(["example", f"--out={tmp_path / 'table.csv'}"]) == 0
    flags = [f"--config.path={tmp_path / 'table.csv'}", "--config.methods=elr,gce"]
    flags += ["--config.seeds=1", "--config.steps=100"]
    found = pj.study.run_config(ROOT / "experiments/configs/own_table.py", flags)
    assert (
        len(found.table) == (2 + 1) * 2 * 2 and found.summary().loc["elr", "as given"]["mean"] > 0.7
    )


@pytest.mark.slow
def test_the_published_study_at_its_smallest(tmp_path):
    noisy_labels.main(Options(tmp_path, tiny=True, seeds=1))
    assert pd.read_csv(tmp_path / "results.csv")["method"].tolist() == 2 * (
        ["cross_entropy"] * 3 + ["peer"]
    )
    assert "| Method | Mean | optdigits, pair |" in (tmp_path / "summary.md").read_text("utf-8")


@pytest.mark.slow
def test_the_run_length_experiment_at_its_smallest(tmp_path):
    run_length.main(Options(tmp_path, tiny=True, seeds=1))
    runs = pd.read_csv(tmp_path / "results.csv")
    mean = runs.query("method == 'elr' and epochs == 1")["accuracy"].mean()
    assert len(runs) == 3 * 4 * 2
    assert f"| elr | {mean:.3f} |" in (tmp_path / "summary.md").read_text("utf-8")
