"""Puts the advice back into the user's own file."""

import itertools
from pathlib import Path

import pandas as pd

from peerjax.auditing import Audit
from peerjax.evidence import Evidence
from peerjax.report.cleaned import Cleaned, spelt_labels
from peerjax.tables import Table
from peerjax.workflow._given import Given

# Beside votes, the advice takes the first free one of `label`, `cleaned_label` and so on.
AGAIN, ADVICE = "cleaned_", "label"


def cleaned_table(table: Table, given: Given, columns: list[str], evidence: Evidence) -> Cleaned:
    """One label a row is replaced where it is wrong. Votes stay, beside a new column."""
    before, voters = spelt_labels(evidence), evidence.voters
    is_single = len(columns) == 1 and (voters is None or voters.panel.sizes.max() == 1)
    taken = {name.casefold() for name in table.names}
    names = (AGAIN * count + ADVICE for count in itertools.count())
    name = columns[0] if is_single else next(one for one in names if one not in taken)

    def write(path: Path, found: Audit) -> None:
        advice = pd.Series(evidence.spell(found.findings.rows["label"]), evidence.index)
        advice = advice[advice != (before if is_single else "")]
        if given.items is not None:
            advice = given.items.astype(int).map(advice).dropna()
        table.write(path, name, advice.to_dict())

    return Cleaned(table.suffix, name, before, write)
