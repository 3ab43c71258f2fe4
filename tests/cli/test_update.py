"""Rounds of `peerjax update`, on a table that changes between them."""

import json
import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from tests.cli.common import as_text, command
from tests.cli.project import NAMES, Project, keys, rows, same_figures, truth


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_cleaned_table_differs_by_the_listed_changes_alone(project):
    project.save(project.table.assign(y=project.table["y"].mask(project.table.index == 3, "")))
    answered = set(project.answer()["id"])
    out, before = project.update(), as_text(project.data)
    cleaned, changes = (as_text(project.run / name) for name in ("cleaned.csv", "changes.csv"))
    assert cleaned.drop(columns="y").equals(before.drop(columns="y"))
    assert cleaned["y"].tolist() == truth(cleaned).tolist()
    differ = before.assign(label=cleaned["y"])[before["y"] != cleaned["y"]]
    assert (
        changes[["id", "given_label", "label"]].values.tolist()
        == differ[["id", "y", "label"]].values.tolist()
    )
    assert set(changes["id"][changes["confirmed"] == "True"]) == answered & set(differ["id"])
    assert "no label" in changes.set_index("id")["reason"]["0003"]
    summary = project.summary
    assert sum(summary["changes"].values()) == 41 and "41 new labels" in out
    assert summary["wrong_after"] == pj.load(project.run / "audit.npz").wrong_after[0] < 0.03
    assert summary["goal"] == "clean" and len(as_text(project.file("sheet"))) == 30


def test_python_writes_the_same_table(tmp_path):
    table = rows(0, 200).set_index("id").assign(z=np.pi)
    found = pj.audit(table["y"], table[["x", "z"]], probabilities=table["p_yes"])
    pj.write_report(found, tmp_path)
    cleaned = as_text(tmp_path / "cleaned.csv")
    assert cleaned.iloc[0].tolist() == ["0000", "0.50", repr(np.pi), "no"]
    assert cleaned["y"].tolist() == truth(cleaned).tolist()
    status, _, err = command("update", tmp_path)
    assert status == 1 and "holds no settings" in err


def test_a_cleaned_table_that_was_edited_or_is_someone_else_s_stays(project):
    (project.run / "cleaned.csv").write_text("mine")
    project.data.chmod(0o600)
    project.update()
    assert (project.run / "cleaned.csv").read_text() == "mine"
    assert project.file("cleaned").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("has_ids", [True, False])
def test_answers_follow_their_rows_and_an_edited_one_is_named(tmp_path, has_ids):
    project = Project(tmp_path, has_ids)
    asked = keys(project.answer()).tolist()
    table = project.table.copy()
    table.loc[asked[0], "x"] = f"{asked[0]}.75"
    project.save(table)
    name = f"id '{asked[0]:04}'" if has_ids else f"line '{asked[0] + 2}'"
    assert f"edited since the last run: {name}" in project.update()

    project.save(
        pd.concat([table.drop(index=asked[1]), rows(200, 300)]).sample(frac=1, random_state=0)
    )
    assert (
        "100 rows came and 1 went" in (out := project.update()) and "in case they come back" in out
    )
    assert project.checked() == {key: NAMES[key % 2] for key in asked if key != asked[1]}
    wide = project.summary["wrong_share_upper"] - project.summary["wrong_share_lower"]
    assert (keys(project.answer()) >= 200).mean() > 0.45
    project.save(pd.concat([project.table, table.loc[[asked[1]]]]))
    project.update()
    summary = project.summary
    assert set(asked) < project.checked().keys() and summary["checks"]["skipped"] == 0
    assert summary["wrong_share_lower"] < 0.2 < summary["wrong_share_upper"] < 0.2 + wide / 2


def test_a_sheet_serves_a_table_that_has_grown_in_any_folder(project):
    asked = project.answer(name="done.csv")
    project.save(rows(0, 260))
    project.run = project.run.with_name("other")
    project.audit(f"--checked={project.data.with_name('done.csv')}")
    assert project.checked().keys() == set(keys(asked))
    assert any("added since the answered sheets: 60" in one for one in project.summary["warnings"])


def test_corrections_in_the_table_do_not_flatter_the_sample(project):
    project.answer()
    project.update()
    before = project.summary
    shutil.copy(project.run / "cleaned.csv", project.data)
    assert "taken over 40 corrections" in project.update()
    project.update()
    assert project.summary["wrong_share"] == before["wrong_share"]
    assert as_text(project.run / "changes.csv").empty
    assert (project.run / "cleaned.csv").read_bytes() == project.data.read_bytes()


def test_checked_rows_that_were_deleted_for_their_answers_widen_the_range(project):
    asked = keys(project.answer())
    project.save(project.table.drop(index=asked[asked % 5 == 0]))
    project.update()
    wrong = np.mean(project.table["y"] != truth(project.table))
    assert project.summary["wrong_share_upper"] > wrong and project.summary["checks"]["skipped"]


def test_every_conflict_is_listed_and_can_be_settled(project):
    sheet = project.answer(name="ann.csv")
    other = sheet.assign(checked_label=NAMES[(keys(sheet) + (sheet.index < 7)) % 2])
    other.to_csv(bob := project.data.with_name("bob.csv"), index=False)
    assert "conflict on 7 rows" in project.update(bob.with_name("ann.csv"), bob)
    listed = as_text(project.run / "conflicts.csv")
    assert set(listed["id"]) == set(sheet["id"][:7]) and len(project.checked()) == 23
    assert listed["conflicting_answers"].str.fullmatch(r"../ann.csv: \w+; ../bob.csv: \w+").all()
    listed.assign(checked_label=truth(listed)).to_csv(project.run / "conflicts.csv", index=False)
    assert "conflict on" not in project.update()
    assert project.checked() == dict(zip(keys(sheet), truth(sheet), strict=True))
    assert project.summary["checks"]["sampled"] == 30


def test_a_file_may_change_its_answers_but_a_blank_takes_none_back(project):
    path, sheet = project.file("sheet"), project.answer()
    project.update()
    first, second, third = keys(sheet)[:3]
    sheet.loc[:2, "checked_label"] = ["", "?", NAMES[1 - third % 2]]
    sheet.to_csv(path, index=False)
    assert "Those answers stand" in project.update()
    found = project.checked()
    assert first in found and second not in found and found[third] == NAMES[1 - third % 2]


def test_lines_that_have_moved_are_never_misread(tmp_path):
    project = Project(tmp_path, has_ids=False)
    issues = as_text(project.file("issues"))
    issues.assign(checked_label=issues["suggested_label"][:5]).to_csv(
        project.file("issues"), index=False
    )
    (tmp_path / "mine.csv").write_text("line,checked_label\n7,no\n")
    project.save(project.table[1:][::-1])
    status, _, err = command("update", project.run, tmp_path / "mine.csv")
    assert status == 1 and "have moved" in err
    project.update()
    assert project.checked().keys() == {int(line) - 2 for line in issues["line"][:5]} - {0}


def test_another_table_and_a_lost_one_are_refused(project):
    project.answer()
    project.update()
    rows(1000, 1200).to_csv(other := project.data.with_name("other.csv"), index=False)
    assert "30 answers about another table" in command("update", project.run, f"--table={other}")[2]
    project.data.rename(other)
    assert "name it with --table" in command("update", project.run)[2]
    project.update(f"--table={other}", "--recheck=12")
    project.update()
    assert len(project.checked()) == 30 and len(as_text(project.file("sheet"))) == 12


def audit(folder, table, *flags):
    table.to_csv(folder / "data.csv", index=False)
    status, _, err = command(
        "audit",
        folder / "data.csv",
        f"--out={folder / 'run'}",
        "--overwrite",
        "--recheck=30",
        *flags,
    )
    return pj.load(folder / "run/audit.npz").rows if status == 0 else err


@pytest.mark.parametrize(
    ("name", "flags"), [("time", []), ("time", ["--ignore=time"]), ("p_yes", ["--ignore=time"])]
)
def test_any_column_that_tells_rows_apart_keeps_their_answers_apart(tmp_path, name, flags):
    table = rows(0, 96)[["p_yes", "y"]].assign(
        time=1_700_000_000 + 3 * np.arange(96) * (name == "time")
    )
    table["p_yes"] = table["p_yes"].round(1 if name == "time" else 3)
    flags = "--label=y", "--probabilities=p_yes", *flags
    audit(tmp_path, table, *flags)
    sheet = as_text(path := tmp_path / "run/recheck.csv").assign(checked_label="no")
    sheet.to_csv(path, index=False)
    table = table.sample(frac=1, random_state=0)
    found = audit(tmp_path, table, *flags)
    assert set(table.index[found["checked"]]) == set(sheet["line"].astype(int) - 2)


def test_rows_that_cannot_be_told_again_are_not_guessed(tmp_path):
    table = rows(0, 96).drop(columns="id").assign(z=np.arange(96) % 7).sort_values("y")
    audit(tmp_path, table, "--label=y", "--probabilities=p_yes")
    as_text(path := tmp_path / "run/recheck.csv").assign(checked_label="no").to_csv(
        path, index=False
    )
    audit(tmp_path, table, "--label=y", "--probabilities=p_yes")
    table = table.drop(columns="z").sort_values(["y", "p_yes"])
    assert "another table" in audit(tmp_path, table, "--label=y", "--probabilities=p_yes")


def test_votes_may_be_shuffled_and_added_to(tmp_path):
    wide = rows(0, 60).assign(a=truth, b=lambda table: table["y"], c=truth)
    votes = wide.melt("id", ["a", "b", "c"], "who", "vote")
    flags = "--label=vote", "--annotator=who", "--id=id"
    audit(tmp_path, votes[:150], *flags)
    sheet = as_text(path := tmp_path / "run/recheck.csv").assign(checked_label="none of these")
    sheet.to_csv(path, index=False)
    votes = votes.sample(frac=1, random_state=0)
    assert set(votes["id"].unique()[audit(tmp_path, votes, *flags)["checked"]]) == set(sheet["id"])
    cleaned = as_text(tmp_path / "run/cleaned.csv")
    assert set(cleaned["id"][cleaned["label"] == ""]) == set(sheet["id"])


def test_an_id_holds_through_edits_and_a_spreadsheet_but_not_through_renumbering(project):
    asked = keys(project.answer())
    table = project.table.assign(id=project.table["id"].astype(int))
    table.loc[asked[0], ["x", "y"]] = f"{asked[0]}.75", NAMES[int(table["y"][asked[0]] == "no")]
    project.save(table)
    project.update()
    assert project.checked().keys() == set(asked)
    (mine := project.data.with_name("mine.csv")).write_text("id,checked_label\n7,no\n")
    project.save(table[1:].assign(id=range(199)))
    assert "have moved" in command("update", project.run, mine)[2]


def test_a_list_of_issues_keeps_the_lines_of_its_own_day(tmp_path):
    project = Project(tmp_path, has_ids=False)
    issues = as_text(path := project.file("issues"))
    for count in (5, 5, 5, 10):
        issues.assign(checked_label=issues["suggested_label"][:count]).to_csv(path, index=False)
        project.update()
        project.save(project.table.drop(index=1))
    project.update()
    assert project.checked().keys() == set(issues["line"][:10].astype(int) - 2) - {1, 2, 3, 4}


def test_the_cleaned_table_can_be_the_next_round_s(tmp_path):
    rows(0, 60).to_csv(data := tmp_path / "data.tsv", sep="\t", index=False)
    flags = "--label=y", "--probabilities=p_yes", "--separator=tab"
    assert command("audit", data, f"--out={tmp_path / 'run'}", *flags)[0] == 0
    status, out, _ = command("update", tmp_path / "run", f"--table={tmp_path / 'run/cleaned.csv'}")
    assert status == 0 and "cleaned-2.csv has no new labels" in out


def test_none_of_these_is_a_wrong_label_and_no_class(project):
    sheet = as_text(path := project.file("sheet"))
    is_unfit = (keys(sheet) % 5 == 1) & (sheet.index < 30)
    sheet.assign(checked_label=np.where(is_unfit, "None of these", truth(sheet))).to_csv(
        path, index=False
    )
    project.update()
    summary, cleaned = project.summary, as_text(project.run / "cleaned.csv")
    assert summary["classes"] == ["no", "yes"] and summary["checks"]["unfit"] == is_unfit.sum() > 2
    assert (
        summary["wrong_share_lower"] < 0.4 < summary["wrong_share_upper"]
        and summary["wrong_share"] > 0.27
    )
    assert set(cleaned["id"][cleaned["y"] == ""]) == set(sheet["id"][is_unfit])
    assert not set(as_text(project.file("sheet"))["id"]) & set(sheet["id"])
    shutil.copy(project.run / "cleaned.csv", project.data)
    project.update()
    assert project.summary["wrong_share"] == summary["wrong_share"]


@pytest.mark.parametrize("size", [30, 200])
def test_a_sample_that_no_class_fits_is_measured(project, size):
    project.update(f"--recheck={size}")
    as_text(path := project.file("sheet")).assign(checked_label="none of these").to_csv(
        path, index=False
    )
    project.update()
    assert project.summary["basis"] == "checked" and project.summary["wrong_share_upper"] > 0.99


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_new_row_inherits_no_answer(tmp_path, has_ids):
    table = rows(0, 200).assign(x=np.arange(200) % 3, p_yes=0.1 + np.arange(200) % 2 * 0.8)
    table = table if has_ids else table.drop(columns="id").assign(x=np.arange(200) + 0.5)
    flags = "--label=y", "--probabilities=p_yes", *["--id=id"] * has_ids
    audit(tmp_path, table, *flags)
    (mine := tmp_path / "mine.csv").write_text(
        "id,checked_label\n0036,no" if has_ids else "line,checked_label\n201,no"
    )
    audit(tmp_path, table, *flags, f"--checked={mine}")
    twin = table.loc[[36]].assign(id="0200") if has_ids else table[-1:].assign(x=1000.25)
    table.loc[36, "x"] = 2
    found = audit(tmp_path, pd.concat([table if has_ids else table[:-1], twin]), *flags)
    assert np.flatnonzero(found["checked"]).tolist() == [36] * has_ids


def _die_at_a_move(arguments, moves):
    """Runs the command, and ends the process with no clean-up once it has moved that many files."""
    replace, done = Path.replace, iter(range(moves))

    def mortal(path, target):
        if next(done, None) is None:
            os._exit(9)
        return replace(path, target)

    Path.replace = mortal
    command(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 3])
def test_no_order_of_runs_edits_and_kills_loses_an_answer(tmp_path, seed):
    rng, project = np.random.default_rng(seed), Project(tmp_path, has_ids=seed % 2 == 0)
    answered, unsent, removed, size = set(), [], project.table[:0], 200
    steps = [
        "answer",
        "download",
        "update",
        "audit",
        "append",
        "remove",
        "restore",
        "sort",
        "fix",
        "tidy",
    ]
    for number, step in enumerate(
        [*rng.permutation([*steps, *steps, *["kill"] * 2]), "restore", "update"]
    ):
        table = project.table
        if step in ("answer", "download"):
            name = f"download-{number}.csv" if step == "download" else None
            if name or not (as_text(project.file("sheet"))["checked_label"] != "").any():
                answered |= set(keys(project.answer(rng.integers(5, 20), name)))
                unsent += [tmp_path / name] if name else []
        elif step == "append":
            project.save(pd.concat([table, rows(size, size := size + 15)]))
        elif step == "remove":
            removed = pd.concat([removed, gone := table.sample(25, random_state=rng)])
            project.save(table.drop(index=gone.index))
        elif step == "restore":
            project.save(pd.concat([removed, table]))
            removed = removed[:0]
        elif step == "sort":
            project.save(table.sample(frac=1, random_state=rng))
        elif step == "fix":
            project.save(table.assign(y=table["y"].mask(keys(table).isin(answered), truth(table))))
        elif step == "kill":
            arguments = ["update", project.run, *unsent], int(rng.integers(5, 26))
            process = multiprocessing.get_context("spawn").Process(
                target=_die_at_a_move, args=arguments
            )
            process.start()
            process.join()
            assert process.exitcode == 9
        if step in ("update", "audit", "tidy", "kill"):
            named = [f"--checked={path}" for path in unsent]
            project.audit(*named) if step == "audit" else project.update(*unsent)
            present = answered & set(keys(project.table))
            assert project.checked() == {key: NAMES[key % 2] for key in present}
            # Once they are taken in, the answers outlive their files.
            old = set(project.run.glob("recheck*.csv")) - {project.file("sheet")}
            for path in [*unsent, *(old if step == "tidy" else ())]:
                path.unlink()
            unsent = []
    assert len(project.checked()) == len(answered) > 10


def take_the_advice(project):
    shutil.copy(project.file("cleaned"), project.data)
    return project.update()


@pytest.mark.parametrize(
    ("extra", "flags"),
    [
        ({"who": lambda table: np.where(keys(table) % 10 == 0, "ann", "bob")}, ["--annotator=who"]),
        ({"y": lambda table: table["y"].mask(keys(table) > 110, "")}, []),
        (
            {"y": lambda table: table["y"].mask(keys(table).isin([4, 8]), "nno")}
            | {"p_no": lambda table: 1 - table["p_yes"], "p_nno": 0.0},
            ["--probabilities=p_no,p_nno"],
        ),
        ({"sure": lambda table: 0.9 - 0.3 * (keys(table) % 3 == 0)}, ["--confidence=sure"]),
    ],
    ids=["annotators", "gaps", "a class that goes", "confidences"],
)
@pytest.mark.slow
def test_the_advice_in_the_table_changes_no_figure(project, extra, flags):
    project.save(project.table.assign(**extra))
    shutil.rmtree(project.run)
    project.audit(*flags)
    sheet = project.answer()
    wrong = sheet.index[keys(sheet) % 5 == 0]
    sheet.loc[wrong[0], "checked_label"] = "maybe"
    sheet.to_csv(project.file("sheet"), index=False)
    project.update()
    before, rated = project.summary, pj.load(project.run / "audit.npz").annotators
    assert "taken over" in take_the_advice(project) and "added since" not in project.update()
    assert same_figures(before, project.summary) and before["wrong_share"] > 0.1
    pd.testing.assert_frame_equal(pj.load(project.run / "audit.npz").annotators, rated)


def test_gaps_that_people_filled_are_labels(project):
    whole = project.table
    project.save(whole.assign(y=whole["y"].mask(keys(whole) >= 180, "")))
    project.update()
    project.answer()
    project.update()
    project.save(whole)
    project.update()
    assert project.summary["rows_without_label"] == 0


def test_votes_and_their_consensus_are_no_features_for_each_other(tmp_path):
    wide = rows(0, 60).drop(columns="y").assign(a=truth, b=rows(0, 60)["y"], c=truth)
    audit(tmp_path, wide, "--label=a,b,c", "--probabilities=p_yes")
    path, out = tmp_path / "run/cleaned.csv", tmp_path / "next"
    assert command("audit", path, "--label=label", f"--out={out}")[0] == 0
    assert json.loads((out / "summary.json").read_text("utf-8"))["features"] == ["x", "p_yes"]
    assert command("audit", path, "--label=a,b,c", f"--out={tmp_path / 'again'}")[0] == 0
    twice = tmp_path / "again/cleaned.csv"
    assert (
        command("audit", twice, "--label=cleaned_label", f"--out={twice.parent}", "--overwrite")[0]
        == 0
    )
    assert command("update", twice.parent)[0] == 0
    assert json.loads(twice.with_name("summary.json").read_text("utf-8"))["features"] == [
        "x",
        "p_yes",
    ]
    status, *said = command("aggregate", twice, "--ignore=x,p_yes", f"--out={tmp_path / 'votes'}")
    assert status == 0 and sorted(as_text(tmp_path / "votes/annotators.csv")["annotator"]) == [
        *"abc"
    ]
    flags = "--label=a,b,c", f"--features={path}", f"--out={tmp_path / 'both'}"
    status, *said = command("aggregate", tmp_path / "data.csv", *flags)
    assert status == 0 and "Left out 'label'" in "".join(said)

    cleaned = as_text(path)
    shutil.rmtree(tmp_path / "run")
    audit(tmp_path, cleaned, "--label=a,b,c")
    summary = json.loads((tmp_path / "run/summary.json").read_text("utf-8"))
    assert "label" in cleaned and "p_yes" in summary["features"]
    assert "label" not in [*summary["features"], *as_text(tmp_path / "run/recheck.csv")]


def test_the_audit_of_a_file_takes_no_rows_by_position(project):
    found, true = pj.load(project.run / "audit.npz"), pd.Series(truth(project.table))[10:20]
    with pytest.raises(ValueError, match="names its rows by 'id', not by position"):
        found.update(true)
    with pytest.warns(pj.NoiseWarning):
        found = found.update(true.set_axis(project.table["id"][10:20]))
    assert found.rows["checked"].to_numpy().nonzero()[0].tolist() == list(range(10, 20))
