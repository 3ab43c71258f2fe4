"""What `peerjax fit` leaves behind: its files, and its findings on the terminal."""

import itertools
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

import peerjax
from peerjax.cli._rows import row_names
from peerjax.cli._sheets import is_private, sheet_rows, telling_columns
from peerjax.cli._terminal import say, say_all
from peerjax.cli._training import Training
from peerjax.cli.fit import MODEL_FILE
from peerjax.files import write_json, write_text
from peerjax.report import annotators, findings
from peerjax.report.content import Content, columns_to_show
from peerjax.report.page import render
from peerjax.report.recheck import render_sheet
from peerjax.report.summary import summarize
from peerjax.storage.edits import unedited
from peerjax.storage.outputs import written_together
from peerjax.tables import write_csv

_FIRST_COLUMNS = ["given_label", "suggested_label", "p_wrong", "flagged"]


class Results(NamedTuple):
    """`issues` is the audit in the file's spellings and order. `sheet` is ready to write."""

    model: Any
    summary: dict[str, Any]
    issues: pd.DataFrame
    ids: pd.Series
    content: Content
    sheet: pd.DataFrame | None
    crowd: annotators.Crowd | None


def targets(
    values: flags.FlagValues, *, with_votes: bool, with_sheet: bool = True
) -> dict[str, Path]:
    """Where each result goes. A table that has been edited keeps its name, and its page."""
    out = Path(values.out).expanduser()
    found = {
        "report": out / "report.html",
        "issues": unedited(out / "label_issues.csv"),
        "summary": out / "summary.json",
        "model": out / MODEL_FILE,
    }
    if with_votes:
        found["annotators"] = out / "annotators.csv"
    if with_sheet and values.recheck:
        sheet = unedited(out / "recheck.csv")
        found |= {"sheet": sheet, "page": sheet.with_suffix(".html")}
    return found


def gather(
    model: Any, training: Training, values: flags.FlagValues, cautions: list[str]
) -> Results:
    table, features = training.table, training.features
    issues = model.label_issues_.copy()
    for column in issues.columns[issues.columns.str.endswith("_label")]:
        issues[column] = training.spell(issues[column])
    columns = model.columns_
    shown = training.shown or columns_to_show(columns)
    shown = [name for name in shown if name != features.id_column]
    ids = row_names(table, features.id_column, issues.columns).loc[issues.index]
    public = issues.index.to_series() if is_private(ids) else ids
    content = Content(
        table, public, shown, features.text_columns, features.frame[features.image_columns]
    )
    sheet = None
    if values.recheck and not ("checked" in issues and issues["checked"].all()):
        drawn = model.recheck_sheet(values.recheck, random_state=values.seed)
        telling = telling_columns(
            table, features.id_column, features.image_columns, issues["given_label"]
        )
        sheet = sheet_rows(
            drawn, table, features.id_column, shown, set(telling) - set(training.shown)
        )
    summary = summarize(model, training.spell(model.classes_).tolist())
    summary |= {
        "positive": dict(zip(model.classes_, summary["classes"], strict=True)).get(
            training.positive
        ),
        "file": Path(table.source).resolve().name.encode(errors="replace").decode(),
        "detected": table.description,
        "label_column": training.label_columns[0],
        "id_column": features.id_column,
        "features": list(model.metadata_["table"]["columns"]),
        "rows_without_label": training.unlabelled,
        "criterion": values.criterion,
        "level": values.level if values.criterion == "neyman_pearson" else None,
        "trusted_label": values.trusted_label,
        "seed": values.seed,
        "notes": [*table.notes, *training.notes, *model.notes_],
        "warnings": cautions,
        "label_columns": training.label_columns,
        "annotator_column": training.annotator_column,
        "costs": values.costs or None,
    }
    summary["assumes"] = findings.basis(summary)
    return Results(model, summary, issues, ids, content, sheet, _crowd(model, training, public))


def _crowd(model: Any, training: Training, ids: pd.Series) -> annotators.Crowd | None:
    if not isinstance(votes := training.given, pd.DataFrame):
        return None
    found = model.votes_
    items = pd.DataFrame({key: found[key] for key in ("confidence", "disputed")}, ids.index)
    return annotators.section(
        found["annotators"],
        found["pair_agreement"],
        items.assign(label=training.spell(found["label"]), name=ids),
        votes.assign(label=training.spell(votes["label"])),
        id_name=str(ids.name),
    )


def write(results: Results, targets: dict[str, Path], checked: Sequence[str]) -> None:
    model, summary, issues, ids, content, sheet, crowd = results
    summary = summary | {"files": {role: path.name for role, path in targets.items()}}
    with written_together(list(targets.values())) as partials:
        paths = dict(zip(targets, partials, strict=True))
        write_text(paths["report"], render(summary, issues, content, model, crowd))
        write_csv(paths["issues"], _issue_list(issues, ids))
        write_json(paths["summary"], summary)
        peerjax.save(model, paths["model"])
        if crowd:
            write_csv(paths["annotators"], model.annotators_.reset_index(names="annotator"))
        if sheet is not None:
            write_csv(paths["sheet"], sheet, for_editing=True)
            page = render_sheet(
                sheet,
                [str(name) for name in summary["classes"]],
                title=summary["file"],
                file_name=_download_name(targets["sheet"], checked),
                texts=content.texts,
                images=content.pictures(sheet.index, large=True),
            )
            write_text(paths["page"], page)


def _issue_list(issues: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """The audit with the file's ids, worst first."""
    lines = [] if ids.is_unique and (ids != "").all() else [issues.index.to_series()]
    parts = [ids, issues[_FIRST_COLUMNS], *lines, issues.drop(columns=_FIRST_COLUMNS)]
    return pd.concat(parts, axis=1).iloc[np.lexsort((-issues["p_wrong"], ~issues["flagged"]))]


def _download_name(sheet: Path, checked: Sequence[str]) -> str:
    """The sheet's own name, unless saving under it could replace an earlier round's answers."""
    taken = {Path(path).name for path in checked}
    names = itertools.chain([sheet.name], (f"recheck-{round}.csv" for round in itertools.count(2)))
    return next(name for name in names if name not in taken)


def tell(results: Results, targets: dict[str, Path], checked: Sequence[str]) -> None:
    say_all("Warning", results.summary["warnings"], sys.stderr)
    crowd = [annotators.sentences(results.crowd)] if results.crowd else []
    for paragraph in (*findings.paragraphs(results.summary), *crowd):
        say()
        for line in paragraph:
            say(line)
    say()
    *names, last = (path.name for path in targets.values())
    say(f"Wrote {', '.join(names)} and {last} to {targets['report'].parent}")
    if results.sheet is not None:
        say()
        sheets = shlex.quote(",".join([*checked, str(targets["sheet"])]))
        for line in findings.next_step(
            results.summary, str(targets["page"]), str(targets["sheet"])
        ):
            say(line)
        say(f"  --checked={sheets} --overwrite", wrap=False)
