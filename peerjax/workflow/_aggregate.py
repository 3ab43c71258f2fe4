"""From a table of votes, and perhaps another of features, to a consensus and ratings."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from peerjax import auditing
from peerjax.auditing import Audit
from peerjax.evidence import (
    ANYONE,
    confidence_note,
    read_evidence,
    row_counters,
    sort_columns,
    vote_columns,
)
from peerjax.files import write_text
from peerjax.pool import Recipe
from peerjax.report import annotators, shares
from peerjax.report.sheets import apart_from
from peerjax.storage.outputs import check_writable, claimed, written_together
from peerjax.tables import Table, listing, looks_like_id, quote, schema_of, write_csv
from peerjax.workflow._echoes import consensus_columns, known_echoes, left_out
from peerjax.workflow._features import choose_features
from peerjax.workflow._options import Options, UsageError
from peerjax.workflow._reading import announce, declared_roles, read, title
from peerjax.workflow._rounds import answered, notes_as_data
from peerjax.workflow._stated import groups_to_report, order_of, stated_columns
from peerjax.workflow._votes import Cast, check_ids, read_votes

_FILES = ("consensus.csv", "annotators.csv", "annotators.html", "shares.csv")


class Aggregated(NamedTuple):
    """`crowd` is what the page shows."""

    found: Audit
    crowd: annotators.Crowd
    written: list[Path]
    shares: pd.DataFrame


def aggregate_file(path: str, options: Options) -> Aggregated:
    """Does what `peerjax aggregate` does."""
    for name in ("free_text", "text_encoder", "image", "image_encoder"):
        if getattr(options, name) is not None and not options.features:
            raise UsageError(f"--{name} describes the table of --features, and there is none")
    if options.annotator and len(options.label) > 1:
        raise UsageError("with --annotator, --label names the one column that holds the votes")
    with claimed(options.folder("consensus")) as folder:
        targets = [folder / name for name in _FILES]
        inputs = [str(name) for name in (path, options.features, *options.checked) if name]
        check_writable(targets, options.overwrite, inputs)
        named = [name for name in (*options.label, options.annotator, options.id) if name]
        table = _read_cells(
            options, str(path), [*named, *(() if options.features else options.ignore)]
        )
        by = groups_to_report(table, options, table.frame.index)
        found, ids = _audit(options, table)
        if by is not None:
            by = _by_item(table, by, ids).reindex(found.evidence.index, fill_value="")
        true_shares = shares.table(found, by)
        notes = [*found.notes, *(found.facts.notes if found.facts else [])]
        options.note(notes)
        crowd = annotators.section(found, found.evidence.index, notes)
        items = auditing.by_item(found)
        items["label"] = found.evidence.spell(items["label"])
        in_order = pd.Index(ids.unique()).append(items.index).unique()
        items = items.loc[in_order[in_order.isin(items.index)]].rename_axis(ids.name)
        with written_together(targets) as (consensus, ratings, page, by_class):
            write_csv(by_class, true_shares)
            write_csv(
                consensus, items.set_axis(apart_from(items.index, items.columns)).reset_index()
            )
            write_csv(
                ratings, found.annotators.sort_values("accuracy", kind="stable").reset_index()
            )
            write_text(page, annotators.render(crowd, title(table)))
    return Aggregated(found, crowd, targets, true_shares)


def _by_item(table: Table, by: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    by = by.mask(by == "")[ids != ""].groupby(ids, sort=False)
    if (varies := (by.nunique() > 1).any()).any():
        raise ValueError(
            f"{table.source}: --by groups the items, but {quote(varies.idxmax())} differs between "
            "one item's votes; annotators.csv has each annotator's figures."
        )
    return by.first().fillna("")


def _audit(options: Options, table: Table) -> tuple[Audit, pd.Series]:
    cast, ids = _find_votes(table, options)
    votes = cast.votes.assign(item=ids.loc[cast.votes["item"]].to_numpy())
    # Items that nobody voted on are kept, as rows with no label.
    silent = pd.DataFrame({"item": ids[~ids.isin(votes["item"]) & (ids != "")].unique()})
    votes = pd.concat([votes, silent], ignore_index=True).astype({"label": votes["label"].dtype})
    frame, settings = (
        _read_features(options, str(ids.name), cast) if options.features else (None, {})
    )
    evidence = read_evidence(
        votes, frame, confidence=votes.get("confidence"), ordered=order_of(options, cast.labels)
    )
    codes = pd.Index(cast.labels.values).get_indexer(evidence.labels.classes)
    evidence = dataclasses.replace(
        evidence,
        index=evidence.index.rename(ids.name),
        spellings=[cast.labels.names[code] for code in codes],
        notes=[*cast.notes, *evidence.notes],
    )
    evidence = answered(options, evidence, options.checked)
    with notes_as_data():
        return auditing.audit_votes(evidence, frame, None, Recipe(**settings)), ids


def _read_cells(options: Options, path: str, named: list[str]) -> Table:
    """Converts no column, so that a column of timestamps, say, cannot stop the command."""
    table = read(options, path, aside=named, like=schema_of([], {}, True))
    announce(options, table)
    return table


def _find_votes(table: Table, options: Options) -> tuple[Cast, pd.Series]:
    """The votes, and each row's item: its id, or else its line."""
    columns = [table.find(name) for name in options.label]
    ignored = [] if options.features else list(map(table.find, options.ignore))
    ignored += map(table.find, [*options.by, *options.confidence])
    ignored += known_echoes(table).consensus_columns
    declared = declared_roles(table, options, columns, len(columns) < 2)
    counters = row_counters(table.excerpt(table.names[:2], table.frame.index))
    free = [name for name in table.names if name not in (*columns, *ignored, *counters)]
    known, notes = vote_columns([*map(table.find, options.by), *free]), list[str]()
    known |= {"item" if role == "id" else role: name for role, name in declared.items()}
    columns = columns or [table.roles[role] for role in ("label",) if role in table.roles]
    annotator = table.find(options.annotator) if options.annotator else None
    annotator = annotator or (known.get("annotator") if len(columns) < 2 else None)
    like_ids = [name for name in free if looks_like_id(name) and name != annotator]
    id_column = table.find(options.id) if options.id else known.get("item")
    id_column = id_column or (like_ids[0] if len(like_ids) == 1 else None)
    if annotator is None:
        id_column = id_column or next((name for name in counters if name not in columns), None)
        if not columns:
            cells = table.excerpt([name for name in free if name != id_column], table.frame.index)
            columns, _, notes = sort_columns(cells)
        if not columns:
            raise ValueError(f"{table.source}: it has no column of votes; check the --separator.")
    else:
        columns = columns or [known[role] for role in ("label",) if role in known]
        if not columns or id_column is None:
            raise ValueError(
                f"{table.source}: {quote(annotator)} names the annotators, but which of "
                f"{listing(table.names, 12)} holds the {'item' if columns else 'vote'}s? Pass "
                f"--{'id' if columns else 'label'}=COLUMN."
            )
    roles = [name for name in (*columns, annotator, id_column) if name]
    if len(set(roles)) < len(roles):
        raise UsageError(f"--label, --annotator and --id name a column twice: {listing(roles, 9)}")

    stated = stated_columns(table, options, columns, annotator is not None)
    cast = read_votes(table, options, columns, stated, annotator, id_column)
    cast = cast._replace(notes=[*dict.fromkeys([*notes, *confidence_note(stated), *cast.notes])])
    if annotator is None and cast.votes["annotator"].iloc[0] != ANYONE:
        options.tell(f"Taking each of {listing(columns, 8)} as an annotator.")
    if (ids := cast.ids) is None:
        if options.features or options.checked:
            raise ValueError(f"{table.source}: name the items with --id, to match the other table.")
        return cast, table.frame.index.to_series()
    check_ids(table, ids if annotator is None else ids[cast.labels.codes >= 0], unique=True)
    return cast, ids


def _read_features(
    options: Options, id_name: str, cast: Cast
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The features by item, and the classifier's settings for them."""
    table = read(options, str(options.features), aside=[id_name, *options.ignore])
    announce(options, table)
    ids = table.written(id_name)
    check_ids(table, ids, unique=True)
    echoes, notes = left_out(table, consensus_columns(table, cast.labels), options.keep)
    chosen = choose_features(options, table, table.frame.drop(columns=echoes), id_name)
    options.note([*notes, *chosen.notes])
    options.tell(f"Learning from {listing(chosen.frame.columns, 8)}...")
    return chosen.frame.set_axis(ids.loc[chosen.frame.index].to_numpy()), chosen.settings
