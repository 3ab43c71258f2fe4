"""The one rule for what a command may write."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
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
        ("id,checked_label (Ann)\n1,a\n", True),
        ("id,Ann checked_label\n1,a\n", True),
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


def write(folder, text, names="ab"):
    with written_together([folder / f"{name}.csv" for name in names]) as paths:
        for path in paths:
            path.write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_killed_runs_partial_file_is_cleared(tmp_path):
    stale, live = ".partial-22222222-b[1].txt", ".partial-33333333-b[1].txt"
    for name in [stale, live, ".partial-notes"]:
        (tmp_path / name).touch()
    os.utime(tmp_path / stale, (0, 0))
    write_text(tmp_path / "b[1].txt", "new")
    assert {path.name for path in tmp_path.iterdir()} == {"b[1].txt", live, ".partial-notes"}


KILLED = """
import os, pathlib, sys
from tests.storage.test_outputs import write
left, real = int(sys.argv[2]), pathlib.Path.replace
def replace(source, target):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    return real(source, target)
pathlib.Path.replace = replace
write(pathlib.Path(sys.argv[1]), "new")
"""


@pytest.mark.parametrize(("renames", "outcome"), [(1, "old"), (3, "new"), (5, "new"), (6, "new")])
def test_a_kill_between_renames_leaves_one_whole_run(tmp_path, renames, outcome):
    write(tmp_path, "old")
    root = Path(__file__).parents[2]
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(renames)], cwd=root)
    assert killed.returncode == 9
    assert len(set(contents(tmp_path).values())) == 1
    recover(tmp_path)
    assert contents(tmp_path) == {"a.csv": outcome, "b.csv": outcome}
    write(tmp_path, "third")
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "b.csv", ".peerjax.json"}


def test_a_second_writer_is_refused_and_removes_nothing(tmp_path):
    with written_together([tmp_path / "a.csv"]) as (partial,), ThreadPoolExecutor() as other:
        partial.write_text("first")
        with pytest.raises(ValueError, match="another run is writing"):
            other.submit(write, tmp_path, "second").result()
    assert contents(tmp_path) == {"a.csv": "first"}


def test_a_claim_leaves_no_empty_folder(tmp_path):
    with claimed(tmp_path / "new" / "run"):
        pass
    assert not list(tmp_path.iterdir())


def test_a_private_file_stays_private(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "a.csv").chmod(0o600)
    write(tmp_path, "new")
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600
    write_text(tmp_path / "a.csv", "newer")
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600


def test_an_edited_table_is_never_replaced(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "b.csv").write_text("old, and a remark")
    with pytest.raises(ValueError, match=r"b\.csv has been edited"):
        write(tmp_path, "new")
    assert contents(tmp_path) == {"a.csv": "old", "b.csv": "old, and a remark"}


def test_an_edit_in_a_folder_without_digests_is_seen_by_its_time(tmp_path):
    for name in ("label_issues.csv", "report.html"):
        (tmp_path / name).write_text("old")
    assert unedited(tmp_path / "label_issues.csv").name == "label_issues.csv"
    os.utime(tmp_path / "report.html", (0, 0))
    assert unedited(tmp_path / "label_issues.csv").name == "label_issues-2.csv"


def test_a_full_disk_names_the_path_and_keeps_the_old_files(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path, "old")
    monkeypatch.setattr(os, "fsync", full)
    for attempt in (lambda: write(tmp_path, "new"), lambda: write_text(tmp_path / "a.csv", "new")):
        with pytest.raises(OSError, match="No space left") as failure:
            attempt()
        assert str(tmp_path) in str(failure.value)
    assert contents(tmp_path) == {"a.csv": "old", "b.csv": "old"}
