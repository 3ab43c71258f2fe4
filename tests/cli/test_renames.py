"""Rounds of `peerjax update` on a table whose classes change."""

import numpy as np
import pytest

from tests.cli.common import as_text, command
from tests.cli.project import Project, keys, same_figures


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
