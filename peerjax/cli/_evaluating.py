"""The work of `peerjax evaluate`: from a table's columns to scores, and a sheet to recheck."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import peerjax
from peerjax.classifier import forecast
from peerjax.cli._labels import named_class, read_classes
from peerjax.cli._reading import announce, read
from peerjax.cli._rows import check_finite, detect_id, with_images
from peerjax.cli._sheets import (
    add_stored_answers,
    read_checked,
    sheet_rows,
    shown_columns,
    telling_columns,
)
from peerjax.cli._terminal import say, say_all
from peerjax.features import column_roles
from peerjax.files import write_text
from peerjax.report.content import Content, columns_to_show
from peerjax.report.recheck import render_sheet
from peerjax.storage.edits import unedited
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import Labels, Table, counted, listing, places, quote, write_csv

_METRICS = {"accuracy": "Accuracy", "auc": "AUC", "f1": "F1"}
# More classes than this are shown one by one only in evaluation.csv.
_MOST_SHOWN = 6
_BASES = {
    "checked": "Measured on checked rows: the ranges hold for any kind of mistake.",
    "assumed": (
        "Assumed: a wrong label depends on the true class alone. Mistakes that lean one way, or "
        "that the model shares, can be invisible here; checked rows reveal them."
    ),
}


def evaluate_table(values: flags.FlagValues, path: str) -> None:
    add_stored_answers(values)
    sheets = values.checked
    targets = _targets(values)
    check_writable(targets, values.overwrite, [path, *sheets])
    table = read(
        values, path, label=values.label, aside=[*[values.id] * bool(values.id), *values.ignore]
    )
    announce(table)
    labels = _labels(values, table)
    index = table.frame.index[labels.codes >= 0]
    given = pd.Series(labels.of(labels.codes[labels.codes >= 0]), index)
    models = _model_columns(values, table)
    predictions = {name: _predicted(table, labels, index, name, models[name]) for name in models}
    hidden = {name for own in models.values() for name in own}
    asked = shown_columns(table, values.show, [table.find(values.label)])
    others = table.frame.drop(columns=[name for name in table.frame if name in hidden]).loc[index]
    id_column = table.find(values.id) if values.id else detect_id(others)
    settings = {"positive": named_class(values, "positive", labels), "threshold": values.threshold}
    trusted, checked = named_class(values, "trusted_label", labels), None
    if sheets:
        checked, labels, notes = read_checked(values, table, id_column, labels, index)
        say_all("Note", notes)

    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", peerjax.NoiseWarning)
        scores = peerjax.evaluate(
            given,
            predictions,
            checked,
            checked_at_random=values.checked_at_random,
            trusted_label=trusted,
            **settings,
        )
    cautions = [str(one.message) for one in raised if one.category is peerjax.NoiseWarning]
    say_all("Warning", cautions, sys.stderr)
    names = dict(zip(labels.values.tolist(), labels.names, strict=True))
    scores["label"] = pd.Series([names.get(label) for label in scores["label"]], dtype=object)
    _print(scores, len(names))
    if not targets:
        if checked is None:
            say("Pass --out=DIR for a sheet of rows to recheck.")
        return

    done = {row for part in checked or () for row in part.dropna(subset="checked_label").index}
    sheet = None
    if values.recheck and len(done) < len(index):
        drawn = peerjax.recheck_sheet(
            given,
            predictions,
            values.recheck,
            checked=checked,
            random_state=values.seed,
            **settings,
        )
        sheet, content = _sheet(drawn, table, others, id_column, given, asked)
        page = render_sheet(
            sheet,
            labels.names,
            title=Path(table.source).name,
            file_name=targets[1].name,
            texts=content.texts,
            images=content.pictures(drawn.index, large=True),
        )
    targets = targets[: 1 if sheet is None else None]
    with written_together(targets) as partials:
        write_csv(partials[0], scores)
        if sheet is not None:
            write_csv(partials[1], sheet, for_editing=True)
            write_text(partials[2], page)
    say(f"Wrote {', '.join(target.name for target in targets)} to {targets[0].parent}")


def _targets(values: flags.FlagValues) -> list[Path]:
    if not values.out:
        return []
    folder = Path(values.out).expanduser()
    sheet = unedited(folder / "recheck.csv")
    return [
        folder / "evaluation.csv",
        *([sheet, sheet.with_suffix(".html")] * bool(values.recheck)),
    ]


def _labels(values: flags.FlagValues, table: Table) -> Labels:
    labels = read_classes(table, values, [table.find(values.label)])
    say_all("Note", labels.notes)
    if blank := table.frame.index[labels.codes < 0].tolist():
        where = places(table.frame.index.name, blank)
        say(f"Note: Left out {counted(len(blank), 'row')} with no label ({where}).")
    return labels


def _model_columns(values: flags.FlagValues, table: Table) -> dict[str, list[str]]:
    """Each model's name, and its one column or those that start with its prefix."""
    models = {}
    for group in values.prediction:
        for typed in [group] if group in table.names else filter(None, group.split(",")):
            if not typed.endswith("*") or typed in table.names:
                models[table.find(typed)] = [table.find(typed)]
            elif found := [name for name in table.names if name.startswith(typed[:-1])]:
                models[typed] = found
            else:
                raise ValueError(f"{table.source}: no column starts with {quote(typed[:-1])}.")
    if (label := table.find(values.label)) in {name for own in models.values() for name in own}:
        raise flags.Error(f"--label and --prediction both name the column {quote(label)}")
    return models


def _predicted(
    table: Table, labels: Labels, index: pd.Index, model: str, columns: list[str]
) -> pd.Series | pd.DataFrame:
    """One model's scores, or its classes in the labels' own values."""

    def spelt(text: str) -> Any:
        code = labels.find(text)
        return text if code is None else labels.values.tolist()[code]

    def is_number(name: str) -> bool:
        return name in table.frame and table.frame[name].dtype.kind == "f"

    for name in columns:
        cells = table.frame[name] if is_number(name) else table.written(name).replace("", np.nan)
        if is_number(name):
            check_finite(table, table.frame.loc[index, [name]])
        if blank := index[cells.loc[index].isna()].tolist():
            raise ValueError(
                f"{table.source}: column {quote(name)} has no prediction on "
                f"{places(index.name, blank)}; fill in or remove such rows."
            )
    if len(columns) > 1:
        if text := [name for name in columns if not is_number(name)]:
            raise ValueError(
                f"{table.source}: {quote(model)} needs numbers, unlike {listing(text)}."
            )
        classes = [spelt(name.removeprefix(model[:-1])) for name in columns]
        return table.frame.loc[index, columns].set_axis(pd.Index(classes, dtype=object), axis=1)
    written = table.written(columns[0]).loc[index]
    texts = written.unique()
    if is_number(columns[0]) and (
        len(texts) > 2 * len(labels.names) or any(labels.find(text) is None for text in texts)
    ):
        return table.frame.loc[index, columns[0]]
    return written.map({text: spelt(text) for text in texts})


def _sheet(
    drawn: pd.DataFrame,
    table: Table,
    others: pd.DataFrame,
    id_column: str | None,
    given: pd.Series,
    asked: list[str],
) -> tuple[pd.DataFrame, Content]:
    """`others` has the columns that a checker may see, unless they just repeat the labels."""
    found = column_roles(others.drop(columns=[id_column], errors="ignore"), None, None, True)
    roles = pd.DataFrame(found, columns=["name", "role", "reason"]).set_index("name")
    texts, images = (roles.index[roles["role"] == role].tolist() for role in ("text", "image"))
    codes = pd.factorize(given)[0]
    plain = [
        name for name in columns_to_show(roles) if not forecast(others[name], codes).fixes_class
    ]
    shown, paths = asked or plain, with_images(table, others.loc[drawn.index], images)[0]
    telling = set(telling_columns(table, id_column, images, given)) - set(asked)
    sheet = sheet_rows(
        drawn, table, id_column, [name for name in shown if name != id_column], telling
    )
    pictures = paths[images].reindex(drawn.index).fillna("")
    return sheet, Content(table, sheet.iloc[:, 0], shown, texts, pictures)


def _print(scores: pd.DataFrame, classes: int) -> None:
    if classes > _MOST_SHOWN:
        scores = scores[scores["label"].isna()]
    for model, rows in scores.groupby("model", sort=False):
        titles = [
            _METRICS.get(metric, metric.capitalize())
            + ("" if label is None else f" of {label[:30]}")
            for metric, label in zip(rows["metric"], rows["label"], strict=True)
        ]
        width = max(map(len, [*titles, str(model)])) + 2
        say()
        say(f"{model:<{width + 2}}{'as labelled':>11}{'true':>8}   95% range", wrap=False)
        for title, row in zip(titles, rows.itertuples(), strict=True):
            figures = f"{row.noisy:11.3f}{row.estimate:8.3f}   {row.lower:.3f} to {row.upper:.3f}"
            say(f"  {title:<{width}}{figures}", wrap=False)
    say()
    say(_BASES[scores["basis"].iloc[0]])
