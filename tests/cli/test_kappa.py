import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from peerjax.cli.main import main
from peerjax.kappa import estimate_kappa
from peerjax.pool import tell_apart


def table(seed, rows, share):
    """`share` of the rows are of the component's kind, which differs in `energy`."""
    rng = np.random.default_rng(seed)
    energy = rng.normal(5 * (rng.random(rows) < share))
    return pd.DataFrame({"energy": energy, "site": rng.choice(["north", "south"], rows)})


def command(folder, mixture, component, *flags):
    for name, frame in (("mixture", mixture), ("component", component)):
        frame.to_csv(folder / f"{name}.csv", index=False)
    paths = (str(folder / f"{name}.csv") for name in ("mixture", "component"))
    return main(["kappa", *paths, f"--out={folder / 'out'}", *flags])


def summary(folder):
    return json.loads((folder / "out/summary.json").read_text())


def test_it_finds_the_share_despite_ids_tags_gaps_and_column_order(tmp_path, capsys):
    mixture = table(0, 1500, 0.3).assign(event=np.arange(1500), run="a", when=np.arange(1500) / 7)
    component = table(1, 800, 1).assign(event=1500 + np.arange(800), run="b", label=0)
    mixture.loc[3, "energy"] = np.nan
    assert command(tmp_path, mixture, component.iloc[:, ::-1], "--ignore=when") == 0
    found = summary(tmp_path)
    assert found["kappa"] == approx(0.3, abs=0.04) and 0.3 < found["upper"] < 0.42
    assert found["interval"][0] < 0.3 < found["interval"][1]
    assert found["columns"] == ["energy", "site"] and not found["warnings"]
    printed = capsys.readouterr().out
    assert f"{found['kappa']:.3f}" in printed and "Any other difference" in printed
    assert found["interval"][1] <= found["upper"]
    rows = pd.read_csv(tmp_path / "out/scores.csv")
    assert list(rows) == ["table", "line", "id", "score", "selected"]
    assert rows["id"].tolist() == list(range(2300)) and rows["line"][1500] == 2
    assert (tmp_path / "out/ratio.png").read_bytes().startswith(b"\x89PNG")


def test_mutual_contamination_is_recoupled(tmp_path):
    samples = table(0, 6000, 0.2), table(1, 6000, 0.7)
    assert command(tmp_path, *samples, "--mutual", "--score=energy") == 0
    found = summary(tmp_path)
    assert (found["kappa"], found["reverse"]["kappa"]) == approx((0.2, 0.3), abs=0.02)
    assert found["upper"] > 0.2 and found["reverse"]["upper"] > 0.3


@pytest.mark.parametrize(
    ("purity", "flags"),
    [(1, []), (1, ["--select=component"]), (0.8, ["--mutual"])],
)
def test_the_cut_has_the_efficiency_and_false_alarms_that_it_claims(tmp_path, purity, flags):
    rng = np.random.default_rng(0)
    like = rng.random((2, 20_000)) < [[0.4], [purity]]
    samples = (pd.DataFrame({"energy": rng.normal(3 * kind)}) for kind in like)
    assert command(tmp_path, *samples, "--score=energy", "--false_alarm=0.02", *flags) == 0
    cut = summary(tmp_path)["cut"]
    selected = pd.read_csv(tmp_path / "out/scores.csv")["selected"].to_numpy()[:20_000]
    wanted = like[0] == ("--select=component" in flags)
    assert cut["false_alarm"] == approx(0.02, abs=1e-3)
    assert cut["efficiency"] == approx(selected[wanted].mean(), abs=0.02)
    # A kind that is seen pure has no range, and only the sampling error of 0.003 or less.
    for name, kind in (("false_alarm", ~wanted), ("efficiency", wanted)):
        low, high = cut[f"{name}_range"]
        assert low - 0.006 < selected[kind].mean() < high + 0.006 and high - low < 0.1
    assert cut["purity"] == approx(wanted[selected].mean(), abs=0.04)
    assert cut["selected"] == selected.sum()


def test_equal_tables_are_no_signal(tmp_path, capsys):
    assert command(tmp_path, table(0, 500, 0.5), table(1, 500, 0.5), "--score=energy") == 0
    assert summary(tmp_path)["interval"][1] == 1 and summary(tmp_path)["cut"] is None
    assert summary(tmp_path)["kappa"] > 0.9 and "No signal" in capsys.readouterr().out


def kappa_of(features, rows):
    in_component = np.arange(len(features)) >= rows
    scores = tell_apart(features, in_component, seed=0)
    return estimate_kappa(scores.values[:rows], scores.values[rows:]), scores


def test_copies_of_a_row_do_not_leak_across_folds():
    features = np.repeat(np.random.default_rng(0).normal(size=(300, 4)), 4, axis=0)
    found, scores = kappa_of(features, 600)
    assert found.kappa > 0.7 and "75% of the rows repeat" in scores.notes[0]


def test_few_distinct_rows_are_observations_and_need_the_trees():
    rng = np.random.default_rng(0)
    first = rng.integers(2, size=2000)
    is_component = rng.random(2000) < np.repeat([0.3, 1], 1000)
    found, scores = kappa_of(np.column_stack([first, first ^ is_component]), 1000)
    assert found.kappa == approx(0.3, abs=0.05) and not scores.notes
    assert scores.weights["linear"] < 0.01


GOOD = table(0, 50, 0.5)


@pytest.mark.parametrize(
    ("component", "flags", "message"),
    [
        (GOOD.rename(columns={"energy": "charge"}), [], "lacks 1 required column"),
        (GOOD.assign(extra=GOOD["energy"]), [], "1 column that"),
        (GOOD[:0], [], "no rows"),
        (GOOD[:4], [], "needs at least 10"),
        (GOOD.assign(energy=GOOD["energy"].where(GOOD.index != 2, np.inf)), [], "line 4"),
        (GOOD.assign(energy=GOOD["energy"].where(GOOD.index != 2)), ["--score=energy"], "empty"),
        (GOOD, ["--score=site"], "must hold numbers"),
        (GOOD, ["--ignore=colour"], "neither table"),
        (GOOD, ["--ignore=energy,site"], "no column left"),
        (GOOD, ["--delta=1"], "--delta"),
        (GOOD.iloc[[0] * 20], [], "too few distinct rows"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, capsys, component, flags, message):
    assert command(tmp_path, GOOD, component, *flags) != 0
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "out/summary.json").exists()


def test_results_in_a_named_folder_are_replaced_only_on_request(tmp_path, capsys):
    samples = table(0, 500, 0.3), table(1, 500, 1)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.json").write_text("{}")
    assert command(tmp_path, *samples, "--score=energy") == 1
    assert "--overwrite" in capsys.readouterr().err and summary(tmp_path) == {}
    assert command(tmp_path, *samples, "--score=energy", "--overwrite") == 0
    assert summary(tmp_path)["signal"]


def test_results_in_the_default_folder_are_not_replaced_unasked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table(0, 500, 0.3).to_csv("a.csv", index=False)
    table(1, 500, 1).to_csv("b.csv", index=False)
    table(2, 500, 0.6).to_csv("c.csv", index=False)
    runs = (["a.csv", "b.csv"], ["c.csv", "b.csv"], ["c.csv", "b.csv", "--overwrite"])
    assert [main(["kappa", *run, "--score=energy"]) for run in runs] == [0, 1, 0]
    assert "--overwrite" in capsys.readouterr().err
    assert main(["demo", "--out=results/kappa"]) == 1 and "--overwrite" in capsys.readouterr().err


def test_a_reversed_score_is_named(tmp_path, capsys):
    assert command(tmp_path, table(0, 500, 0.7), table(1, 500, 0), "--score=energy") == 1
    assert "'energy' is lower in" in capsys.readouterr().err
