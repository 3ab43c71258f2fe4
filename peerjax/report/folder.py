"""An audit as a folder of files, for the command and for Python alike."""

import dataclasses
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from peerjax import auditing, classifier, storage
from peerjax.auditing import Audit
from peerjax.evidence import Evidence, row_names
from peerjax.files import peek_json, write_json, write_text
from peerjax.report import findings, lists, shares
from peerjax.report.cleaned import Cleaned
from peerjax.report.content import Content
from peerjax.report.page import render
from peerjax.report.recheck import Project
from peerjax.report.sheets import sheet_targets, write_sheet
from peerjax.report.summary import Summary, summarize
from peerjax.sheet_columns import Goal
from peerjax.storage.edits import unedited
from peerjax.storage.outputs import MODEL_FILE, check_writable, claimed, written_together
from peerjax.tables import write_csv

AUDIT_FILE, CLEANED = "audit.npz", "cleaned"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Results:
    """What a folder is written from.

    Attributes:
        drawn: The next sheet, indexed by position, if there is one.
        about: Adds to the summary what only a file shows.
        inputs: The table and the files of answers, which are never replaced.
    """

    found: Audit
    content: Content
    cleaned: Cleaned
    shares: pd.DataFrame
    drawn: pd.DataFrame | None
    goal: Goal
    about: Summary = dataclasses.field(default_factory=dict)
    inputs: Sequence[str] = ()
    label_studio: bool = False
    model: Any = None
    ledger: storage.Ledger | None = None


def write_report(
    found: Audit,
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    recheck: int = 200,
    random_state: Any = 0,
    by: Any = None,
    goal: Goal | None = None,
    label_studio: bool = False,
) -> None:
    """Writes the files of `peerjax audit` to the folder `out`, all of them or none.

    Args:
        overwrite: Whether to replace earlier results. A file that holds answers never is.
        recheck: How many rows the sheet asks for, which is `found.sheet`'s; 0 writes none.
        random_state: Seeds the sheet.
        by: Groups for `shares.csv`, as `found.shares` takes them.
        goal: The sheet's. By default it measures until there is a sample, and then cleans.
        label_studio: Whether to write the sheet as tasks for Label Studio too.
    """
    if not isinstance(found, Audit):
        raise TypeError(
            f"found must be an Audit, such as model.audit_; got {type(found).__name__}."
        )
    with claimed(out) as folder:
        check_model_kept(folder)
        check_answers_kept(folder, found.evidence)
        goal = goal or auditing.next_goal(found)
        results = Results(
            found=found,
            content=Content.of(found),
            cleaned=Cleaned.of(found.evidence),
            shares=shares.table(found, by),
            drawn=next_sheet(found, recheck, random_state, goal),
            goal=goal,
            label_studio=label_studio,
        )
        write_folder(results, folder, overwrite)


def next_sheet(found: Audit, n: int, random_state: Any, goal: Goal) -> pd.DataFrame | None:
    is_wanted = n > 0 and not found.evidence.checks.is_complete
    return auditing.draw(found, n, random_state, goal) if is_wanted else None


def targets(
    folder: Path, *, sheet: bool, model: bool, label_studio: bool, sources: Collection[str] = ()
) -> dict[str, Path]:
    """Where the results go whose names are known beforehand. An edited table keeps its name."""
    found = {
        "changes": unedited(folder / "changes.csv"),
        "report": folder / "report.html",
        "issues": unedited(folder / "label_issues.csv"),
        "shares": unedited(folder / "shares.csv"),
        "summary": folder / "summary.json",
        "audit": folder / AUDIT_FILE,
    }
    found |= {"model": folder / MODEL_FILE} if model else {}
    return found | (sheet_targets(folder, label_studio, sources) if sheet else {})


def check_model_kept(folder: Path) -> None:
    files = peek_json(folder / "summary.json").get("files", ())
    if "model" in files and (folder / MODEL_FILE).exists():
        raise ValueError(
            f"{folder} holds a model, which would not match the new audit; run peerjax fit, or "
            "choose another --out."
        )


def check_answers_kept(folder: Path, evidence: Evidence) -> None:
    """Earlier results give way only to ones that hold their answers."""
    if not peek_json(folder / "summary.json").get("checks"):
        return
    is_kept, stored = evidence.answered.is_checked.any(), folder / AUDIT_FILE
    if is_kept and stored.exists():
        earlier = classifier.load(stored).evidence
        names = pd.Index([*map(str, row_names(earlier)), *earlier.departed])
        rows = earlier.answers.dropna(subset="answer")["row"].to_numpy(int)
        is_kept = names[rows].isin(row_names(evidence)[evidence.answered.is_checked].map(str)).all()
    if not is_kept:
        raise ValueError(
            f"the results in {folder} rest on answers that were saved elsewhere; name them in "
            "--checked, or choose another --out."
        )


def write_folder(results: Results, folder: Path, overwrite: bool) -> Summary:
    found, content, drawn, inputs = results.found, results.content, results.drawn, results.inputs
    places = _places(results, folder)
    check_writable(list(places.values()), overwrite, inputs)
    changes = lists.changes(found, results.cleaned.before)
    summary = summarize(found, changes) | results.about
    summary["assumes"] = findings.basis(summary)
    summary["cleaned_column"] = results.cleaned.column
    summary["goal"] = None if drawn is None else results.goal
    summary["files"] = {role: path.name for role, path in places.items()}
    with written_together(list(places.values()), Path(inputs[0]) if inputs else None) as partials:
        paths = dict(zip(places, partials, strict=True))
        results.cleaned.write(paths["cleaned"], found)
        write_csv(paths["changes"], changes)
        write_text(paths["report"], render(summary, found, content, results.shares))
        write_csv(paths["issues"], lists.issues(found))
        write_csv(paths["shares"], results.shares)
        write_json(paths["summary"], summary)
        storage.write_model(storage.Stored(found.stored(), ledger=results.ledger), paths["audit"])
        if results.model:
            classifier.save(results.model, paths["model"])
        if "annotators" in paths:
            write_csv(paths["annotators"], found.annotators.reset_index(names="annotator"))
        if "conflicts" in paths:
            write_csv(paths["conflicts"], lists.conflicts(found, content), for_editing=True)
        if drawn is not None:
            taker = "peerjax update" if results.ledger else "the audit's update"
            project = Project.of(found.evidence, content, folder, taker, results.ledger)
            write_sheet(found, drawn, content, paths, project, summary["file"])
    return summary


def _places(results: Results, folder: Path) -> dict[str, Path]:
    # The table may be an earlier round's cleaned one.
    inside = [
        Path(one).name for one in results.inputs if Path(one).resolve().parent == folder.resolve()
    ]
    places = {"cleaned": unedited(folder / f"{CLEANED}{results.cleaned.suffix}", inside)}
    places |= targets(
        folder,
        sheet=results.drawn is not None,
        model=bool(results.model),
        label_studio=results.label_studio,
        sources={*results.inputs, *results.found.evidence.answers["source"]},
    )
    if results.found.findings.ratings is not None:
        places["annotators"] = folder / "annotators.csv"
    # An earlier list is emptied once its conflicts are settled.
    conflicts = unedited(folder / "conflicts.csv")
    is_listed = results.found.evidence.answered.conflicts or conflicts.exists()
    return places | ({"conflicts": conflicts} if is_listed else {})
