"""An audit's lists of rows, in the user's spellings and with their ids."""

import numpy as np
import pandas as pd

from peerjax import auditing
from peerjax.auditing import Audit
from peerjax.evidence import Evidence, row_names
from peerjax.report.content import Content
from peerjax.report.sheets import apart_from, beside
from peerjax.sheet_columns import ANSWER, CONFLICT, GIVEN

_FIRST_COLUMNS = [GIVEN, "suggested_label", "p_wrong", "flagged"]
_REASONS = {
    "pool": "rows like it have this label",
    "probabilities": "your model's probabilities favour this label",
    "shares": "the checks favour this label",
}


def issues(found: Audit) -> pd.DataFrame:
    """Every row, worst first."""
    evidence, table = found.evidence, auditing.label_issues(found).reset_index(drop=True)
    for column in table.columns[table.columns.str.endswith("_label")]:
        table[column] = evidence.spell(table[column])
    ids, *lines = _names(evidence, table.columns)
    parts = [ids, table[_FIRST_COLUMNS], *lines, table.drop(columns=_FIRST_COLUMNS)]
    return pd.concat(parts, axis=1).iloc[np.lexsort((-table["p_wrong"], ~table["flagged"]))]


def changes(found: Audit, before: list[str]) -> pd.DataFrame:
    """The rows whose advice is not the label that they had `before`, indexed by position."""
    rows = found.findings.rows.reset_index(drop=True)
    table = pd.DataFrame({GIVEN: before, "label": found.evidence.spell(rows["label"])})
    is_gap, source = table[GIVEN] == "", found.scores.source
    reasons = {
        "a checker found that no class fits": table["label"] == "",
        "a checker gave this answer": rows["checked"],
        f"it had no label, and {_REASONS[source]}": is_gap,
    }
    table["reason"] = np.select(list(reasons.values()), list(reasons), _REASONS[source])
    table = table.assign(confirmed=rows["checked"], confidence=rows["confidence"])
    is_changed = table["label"] != table[GIVEN]
    return pd.concat([*_names(found.evidence, table.columns, with_lines=True), table], axis=1)[
        is_changed
    ]


def conflicts(found: Audit, content: Content) -> pd.DataFrame:
    """The rows whose answers differ, with a blank for the answer that settles it."""
    evidence, said = found.evidence, found.evidence.answered.conflicts
    rows = np.array(list(said), int)
    columns = {
        ANSWER: [""] * len(rows),
        CONFLICT: [
            "; ".join(f"{by}: {evidence.spell([one])[0]}" for by, one in own)
            for own in said.values()
        ],
        GIVEN: evidence.spell(found.findings.rows[GIVEN].iloc[rows]),
    }
    columns = {one.name: one[rows].tolist() for one in _names(evidence, list(columns))} | columns
    shown = {name: content.cells(name, rows) for name in content.columns if name not in columns}
    return pd.DataFrame(beside(columns, shown), dtype=object)


def _names(
    evidence: Evidence, taken: pd.Index | list[str], with_lines: bool = False
) -> list[pd.Series]:
    """The ids, and the lines too if those do not tell the rows apart."""
    ids = apart_from(row_names(evidence), taken)
    is_clear = evidence.ids is None or (ids.is_unique and (ids != "").all() and not with_lines)
    return [pd.Series(ids)] if is_clear else [pd.Series(ids), pd.Series(evidence.index)]
