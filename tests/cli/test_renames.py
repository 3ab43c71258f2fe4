"""Rounds of `peerjax update` on a table whose classes change."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.common import as_text, command
from tests.cli.project import Project, keys, rows, same_figures


@pytest.fixture
def project(tmp_path):
    found = Project(tmp_path)
    found.answer()
    found.update()
    return found


def test_answers_follow_a_class_that_is_renamed_and_named_back(project):
    before, original = project.summary, as_text(project.file("cleaned"))
    project.save(original.assign(y=original["y"].replace({"no": "never"})))
    assert "'no' are now 'never'" in project.update()
    project.update()
    assert project.summary["classes"] == ["never", "yes"]
    assert project.summary["wrong_share"] == pytest.approx(before["wrong_share"])
    assert as_text(project.file("cleaned"))["y"].tolist() == project.table["y"].tolist()
    project.save(original)
    project.update()
    assert same_figures(before, project.summary)


@pytest.mark.parametrize("is_at_once", [True, False])
@pytest.mark.slow
def test_a_row_that_keeps_the_old_name_does_not_undo_a_rename(tmp_path, is_at_once):
    project = Project(tmp_path, scores="--show=x")
    project.answer()
    project.update()
    checked, whole = project.checked(), project.table
    renamed = whole.assign(y=whole["y"].replace({"no": "never"}))
    if not is_at_once:
        project.save(renamed)
        project.update()
    missed = next(key for key in range(2, 200, 10) if key not in checked)
    project.save(renamed.assign(y=renamed["y"].mask(keys(whole) == missed, "no")))
    for _ in range(2):
        assert "still have the label 'no'" in project.update()
        assert project.checked() == {
            key: one.replace("no", "never") for key, one in checked.items()
        }


def split(first, second, rows_in_second):
    return lambda table: table["y"].mask(
        table["y"] == "no", np.where(keys(table) < 2 * rows_in_second, second, first)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (split("never", "seldom", 50), "split among"),
        (split("never", "seldom", 7), "split among 'never', 'seldom'"),
        (split("no", "seldom", 20), "split among 'no', 'seldom'"),
        (lambda table: table["y"].map({"no": "yes", "yes": "no"}), "now stands for"),
        (lambda table: table["y"].map({"no": "never", "yes": "no"}), "now stands for"),
    ],
    ids=["halves", "small part", "name kept", "swapped", "shifted"],
)
def test_answers_that_have_lost_their_meaning_are_refused_and_kept(project, change, cause):
    whole, checked = project.table, project.checked()
    project.save(whole.assign(y=change(whole)))
    status, _, err = command("update", project.run)
    assert status == 1 and "name 'no', but" in err and cause in err
    project.save(whole)
    project.update()
    assert project.checked() == checked


def test_a_name_that_passes_to_another_class_a_round_later_is_refused(project):
    whole = project.table
    project.save(whole.assign(y=whole["y"].replace({"no": "never"})))
    project.update()
    project.save(whole.assign(y=whole["y"].map({"no": "never", "yes": "no"})))
    status, _, err = command("update", project.run)
    assert status == 1 and "'no' now stands for the rows of 'yes'" in err


def test_a_name_that_returns_on_new_rows_is_refused(project):
    renamed = project.table.replace({"no": "never"})
    project.save(renamed)
    project.update()
    project.save(pd.concat([renamed, rows(200, 260)]))
    status, _, err = command("update", project.run)
    assert status == 1 and "became 'never', and other rows now have its name" in err


class Zoo(Project):
    """Classes of these sizes with labels that a model is sure of. Every seventh is checked."""

    def __init__(self, folder, **sizes):
        self.scores, self.has_ids = "--probabilities=p_*", True
        self.data, self.run = folder / "data.csv", folder / "run"
        names = np.repeat(list(sizes), list(sizes.values()))
        self.whole = rows(0, len(names))[["id", "x"]].assign(y=names)
        self.relabel(names)
        self.audit()
        self.check(self.whole["y"][::7])

    def relabel(self, labels):
        chances = pd.get_dummies(np.asarray(labels), prefix="p", dtype=float)
        self.save(self.whole.assign(y=labels).join(chances))

    def check(self, answers):
        path = self.data.with_name(f"answers-{answers.index[0]}.csv")
        self.whole[["id"]].assign(checked_label=answers).dropna().to_csv(path, index=False)
        self.update(path)


@pytest.mark.parametrize(("size", "name"), [(20, "cat"), (8, "ox")], ids=["merged", "renamed"])
def test_answers_follow_a_small_class_though_one_row_was_missed(tmp_path, size, name):
    zoo = Zoo(tmp_path, yak=size, cat=60, dog=60)
    labels = zoo.whole["y"].replace({"yak": name})
    for edition in (labels.mask(labels.index == 1, "yak"), labels):
        zoo.relabel(edition)
        zoo.update()
        assert zoo.checked() == labels[::7].to_dict()


def test_answers_stand_and_say_so_where_a_merge_leaves_many_behind(tmp_path):
    zoo = Zoo(tmp_path, yak=20, cat=60, dog=60)
    labels = zoo.whole["y"].replace({"yak": "cat"})
    zoo.relabel(labels.mask(labels.index.isin(range(1, 6)), "yak"))
    assert "Most rows of 'yak' are now 'cat'" in zoo.update()
    assert zoo.checked()[0] == "yak"


def test_correcting_the_only_row_of_a_class_is_no_merge(tmp_path):
    zoo = Zoo(tmp_path, cat=60, yak=1, dog=60)
    zoo.check(pd.Series("yak", [1, 2]))
    zoo.relabel(zoo.whole["y"].replace({"yak": "dog"}))
    zoo.update()
    assert zoo.checked()[1] == "yak"


def test_a_merge_can_be_undone_until_answers_are_given_under_it(tmp_path):
    zoo = Zoo(tmp_path, yak=20, cat=60, dog=60)
    before, merged = zoo.checked(), zoo.whole["y"].replace({"yak": "cat"})
    for edition in (merged, zoo.whole["y"]):
        zoo.relabel(edition)
        zoo.update()
    assert zoo.checked() == before
    zoo.relabel(merged)
    zoo.check(merged[1:3])
    zoo.relabel(zoo.whole["y"])
    status, _, err = command("update", zoo.run)
    assert status == 1 and "gone back to 'yak'" in err


def test_answers_follow_a_merge_that_shifts_the_consensus_of_votes(tmp_path):
    rng, names = np.random.default_rng(0), np.array([*"abcde"])
    true = pd.Series(names[np.arange(300) % 5], [f"item{one}" for one in range(300)]).rename_axis(
        "id"
    )
    votes = pd.DataFrame(
        {one: true.mask(rng.random(300) < 0.45, rng.choice(names, 300)) for one in "xyz"}
    )
    data, answers, run = (tmp_path / name for name in ("votes.csv", "answers.csv", "run"))
    votes.to_csv(data)
    true[:30].rename("checked_label").to_csv(answers)
    assert command("audit", data, "--label=x,y,z", f"--checked={answers}", f"--out={run}")[0] == 0
    merge = {"a": "ab", "b": "ab"}
    votes.replace(merge).to_csv(data)
    assert command("update", run)[0] == 0
    assert as_text(run / "cleaned.csv")["label"][:30].tolist() == true[:30].replace(merge).tolist()
