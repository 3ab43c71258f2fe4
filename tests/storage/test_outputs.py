"""The one rule for what a command may write."""

import os
from pathlib import Path

import pandas as pd
import pytest

from peerjax.files import write_text
from peerjax.storage.edits import holds_answers, unedited
from peerjax.storage.outputs import check_writable, claimed, recover, written_together


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("text", "answered"),
    [
        ('id,checked_label,a\n1,,"1,234"\n2, ,01/02/24\n', False),
        ("id,checked_label,a\n1,0,2\n2,,3\n", True),
        ("ID;Checked Label;a\r\n1;;2\r\n2;café;3\r\n", True),
        ("id,remark\n1,no checked_label here\n", False),
        ("", False),
    ],
)
def test_answers_are_never_replaced(tmp_path, text, answered, encoding):
    sheet = tmp_path / "recheck.csv"
    sheet.write_text(text, encoding)
    assert unedited(sheet).name == ("recheck-2.csv" if answered else "recheck.csv")
    if answered:
        with pytest.raises(ValueError, match="holds answers"):
            check_writable([sheet], overwrite=True)
    else:
        check_writable([sheet], overwrite=True)


def test_a_sheet_answered_since_the_last_look_is_seen_to_hold_answers(tmp_path):
    sheet = tmp_path / "recheck.csv"
    sheet.write_text("id,checked_label\n1, \n2, \n")
    assert not holds_answers(sheet)
    sheet.write_text("id,checked_label\n1, \n2,a\n")
    assert holds_answers(sheet)


def test_answers_in_a_workbook_count(tmp_path):
    pytest.importorskip("openpyxl")
    pd.DataFrame({"id": [1, 2], "checked_label": [None, "a"]}).to_excel(tmp_path / "a.xlsx")
    assert holds_answers(tmp_path / "a.xlsx")


def test_a_locked_file_is_refused_before_the_work(tmp_path, monkeypatch):
    def locked(path, mode="r", real=Path.open):
        if mode != "rb":
            raise PermissionError(13, "Permission denied")
        return real(path, mode)

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(Path, "open", locked)
    with pytest.raises(ValueError, match="open in another program"):
        check_writable([tmp_path / "a.csv"], overwrite=True)


@pytest.mark.parametrize("locked", "acd")
def test_a_file_that_is_locked_later_leaves_all_as_they_were(tmp_path, monkeypatch, locked):
    def replace(source, target, real=Path.replace):
        if target.name == locked:
            raise PermissionError(13, "Permission denied")
        return real(source, target)

    for name in "acd":
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    targets = [tmp_path / name for name in "abcd"]
    with pytest.raises(OSError, match="Nothing was replaced"), written_together(targets) as paths:
        for path in paths:
            path.write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        "acd", "old"
    )


def test_what_a_killed_run_left_is_cleared(tmp_path):
    left = [".partial-0a1b2c3d-a[1].csv", ".partial-11111111-.partial-0a1b2c3d-a[1].csv"]
    stale, live = ".partial-22222222-b.txt", ".partial-33333333-b.txt"
    for name in [*left, stale, live, ".partial-notes"]:
        (tmp_path / name).touch()
    os.utime(tmp_path / stale, (0, 0))
    with written_together([tmp_path / "a[1].csv"]) as (partial,):
        write_text(partial, "new")
    write_text(tmp_path / "b.txt", "new")
    assert set(os.listdir(tmp_path)) == {"a[1].csv", "b.txt", live, ".partial-notes"}  # noqa: PTH208
