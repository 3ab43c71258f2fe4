"""Takes over what a folder holds: its answers, and the rows that its sheets ask for."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from peerjax.evidence import Evidence, NoAnswersError, Past, add_answers, row_names
from peerjax.files import peek_json
from peerjax.report.folder import AUDIT_FILE, check_answers_kept
from peerjax.sheet_columns import DESIGN
from peerjax.storage import Ledger, Stored, read_model
from peerjax.storage.edits import file_digest
from peerjax.tables import counted
from peerjax.workflow._options import Options
from peerjax.workflow._rounds import read_notes
from peerjax.workflow._succession import Succession

# From the last run's ledger, if any, to today's, which has no past yet.
Marked = Callable[[Ledger | None], Ledger]
# From some rows' labels, as they are spelt, to the evidence of today's table if it had those.
Relabelled = Callable[[pd.Series], Evidence]


def last_run(folder: Path) -> Stored:
    """The audit that a folder holds, if any. A damaged one matters only if it held answers."""
    try:
        return read_model(folder / AUDIT_FILE)
    except FileNotFoundError:
        return Stored(None)
    except ValueError:
        if peek_json(folder / "summary.json").get("checks"):
            raise
        return Stored(None)


def from_folder(path: str, folder: Path) -> str:
    return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()


def take_over(
    evidence: Evidence,
    relabelled: Relabelled,
    marked: Marked,
    files: Sequence[str],
    folder: Path,
    options: Options,
) -> tuple[Evidence, Ledger]:
    """`evidence` with the folder's answers and those in `files`, and the ledger to go with it."""
    if (succession := _succession(folder, marked, evidence)) is None:
        evidence, ledger = _read(evidence, marked(None), None, files, folder, options)
        check_answers_kept(folder, evidence)
        return evidence, ledger
    held, ledger, past = succession.carry(relabelled(succession.first_labels()))
    held, ledger = _read(held, ledger, past, files, folder, options)
    succession.renames.check(held)
    first = succession.first_labels(held.answered.is_checked)
    note = (
        f"The table has taken over {counted(len(first), 'correction')}. The figures are still "
        "about the labels as they were first given."
    )
    restored = relabelled(first)
    found = dataclasses.replace(
        restored,
        answers=held.answers,
        departed=held.departed,
        populations=held.populations,
        renamed=held.renamed,
        notes=[*held.notes, *succession.notes(held), *[note] * (restored is not evidence)],
    )
    return found, ledger


def with_sheet(ledger: Ledger, evidence: Evidence, drawn: pd.DataFrame | None) -> Ledger:
    if drawn is None:
        return ledger
    rows = zip(drawn.index.tolist(), map(str, row_names(evidence)[drawn.index]), strict=True)
    return ledger._replace(drawn=ledger.drawn | dict(zip(drawn[DESIGN], rows, strict=True)))


def _succession(folder: Path, marked: Marked, evidence: Evidence) -> Succession | None:
    stored = last_run(folder)
    if stored.audit is None or stored.ledger is None:
        return None
    succession = Succession(stored.audit, stored.ledger, marked(stored.ledger), evidence)
    if succession.is_same_table:
        return succession
    if count := stored.audit.evidence.answers["answer"].count():
        raise ValueError(
            f"{folder} holds {counted(count, 'answer')} about another table: too few of its rows "
            "and labels are found in this one. Pass that table, or choose another --out."
        )
    return None


def _read(
    evidence: Evidence,
    ledger: Ledger,
    past: Past | None,
    files: Sequence[str],
    folder: Path,
    options: Options,
) -> tuple[Evidence, Ledger]:
    """A file that has not changed is not read again, as its lines may be those of another day."""
    by_path = {full: source for source, (_, full) in ledger.files.items()}
    sources, read, at_random = dict[str, str](), dict(ledger.files), options.checked_at_random
    new = []
    for path in files:
        full = Path(path).resolve()
        source = sources[path] = by_path.get(str(full)) or from_folder(path, folder)
        digest = file_digest(full) if full.is_file() else None
        new += [path] * (at_random or digest != ledger.files.get(source, ("",))[0])
        read[source] = digest or "", str(full)
    try:
        evidence = add_answers(
            evidence, new, options.encoding, at_random, past, sources.__getitem__
        )
    except NoAnswersError:  # A file that was only found in the folder may hold nothing but skips.
        if set(new) & set(options.checked):
            raise
    notes = [*evidence.notes, *read_notes(evidence, sources)]
    answered = sorted({*ledger.answered, *evidence.answers.dropna()["design"]})
    ledger = ledger._replace(answered=answered, files=read)
    return dataclasses.replace(evidence, notes=notes), ledger
