"""From two tables to a share, a cut and each row's score."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.files import write_json
from peerjax.inference.shares import Cut, Share, choose_cut, estimate_shares, is_reversed
from peerjax.pool import TwoSampleScores, tell_apart
from peerjax.pool.limits import MIN_ROWS
from peerjax.report.ratio import plot_ratios
from peerjax.storage.outputs import check_writable, claimed, written_together
from peerjax.tables import counted, quote, write_csv
from peerjax.workflow._options import Options
from peerjax.workflow._pair import Pair, read_pair

_FORMAT = 1
_FILES = ("summary.json", "ratio.png", "scores.csv")
_ASSUMED = (
    "Any other difference between the tables, such as a drift between runs, lowers these figures."
)


class Compared(NamedTuple):
    """`summary` is that of `summary.json`."""

    shares: list[Share]
    cut: Cut | None
    summary: dict[str, Any]
    written: list[Path]


def compare_files(mixture: str, component: str, options: Options) -> Compared:
    """Does what `peerjax kappa` does."""
    with claimed(options.folder("results/kappa")) as folder:
        return _compare(options, (str(mixture), str(component)), [folder / name for name in _FILES])


def _compare(options: Options, paths: tuple[str, str], targets: list[Path]) -> Compared:
    check_writable(targets, options.overwrite, paths)
    pair = read_pair(options, paths)
    for path, frame in zip(paths, pair.frames, strict=True):
        _check(path, frame, given_score=options.score is not None)

    sizes, columns = [len(frame) for frame in pair.frames], list(pair.frames[0])
    in_component = np.repeat([False, True], sizes)
    scores = _scores(pd.concat(pair.frames, ignore_index=True), in_component, options)
    options.note(scores.notes)
    sample = scores.values, in_component
    shares = estimate_shares(*sample, mutual=options.mutual, delta=options.delta, seed=options.seed)
    if options.score is not None and not shares[0].signal and is_reversed(*sample):
        raise ValueError(
            f"column {quote(columns[0])} is lower in {paths[1]}, but --score needs one that is "
            "higher there; negate it, or leave out --score."
        )
    want_component = options.select == "component"
    cut = choose_cut(
        *sample, shares, false_alarm=options.false_alarm, want_component=want_component
    )
    selected = cut.selects(scores.values) if cut else np.zeros(len(in_component), bool)
    kept = int(selected[~in_component].sum())
    summary = {
        "format": _FORMAT,
        **shares[0]._asdict(),
        "reverse": shares[1]._asdict() if options.mutual else None,
        "delta": options.delta,
        "rows": {"mixture": sizes[0], "component": sizes[1]},
        "columns": columns,
        "model_weights": scores.weights,
        "notes": scores.notes,
        "warnings": _warnings(shares, paths),
        "assumes": _ASSUMED,
        "cut": cut and {"select": options.select, **cut._asdict(), "selected": kept},
    }
    with written_together(targets) as (summary_file, plot, score_list):
        write_json(summary_file, summary)
        plot_ratios(*sample, shares, cut, options.delta, plot)
        write_csv(score_list, _rows(pair).assign(score=scores.values, selected=selected))
    return Compared(shares, cut, summary, targets)


def _check(path: str, frame: pd.DataFrame, given_score: bool) -> None:
    if len(frame) < MIN_ROWS:
        raise ValueError(f"{path} has {counted(len(frame), 'row')}; it needs at least {MIN_ROWS}.")
    if given_score and frame.dtypes.iloc[0].kind not in "iufb":
        raise ValueError(f"{path}: column {quote(frame.columns[0])} must hold numbers for --score.")
    numbers = frame.select_dtypes("number")
    bad = numbers.isna() if given_score else np.isinf(numbers)
    if bad.any(axis=None):
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"{path}: {frame.index.name} {frame.index[row]}, column "
            f"{quote(numbers.columns[column])} is {'empty' if given_score else 'infinite'}; "
            f"correct it or drop the row."
        )


def _scores(frame: pd.DataFrame, in_component: np.ndarray, options: Options) -> TwoSampleScores:
    if options.score is not None:
        return TwoSampleScores(frame.iloc[:, 0].to_numpy(float), {}, [])
    return tell_apart(frame, in_component, options.seed)


def _rows(pair: Pair) -> pd.DataFrame:
    """Which table each row is from, where it stands there, and its id if the tables have one."""
    rows = pd.DataFrame(
        {
            "table": np.repeat(["mixture", "component"], [len(one) for one in pair.frames]),
            "line": np.concatenate([frame.index for frame in pair.frames]),
        }
    )
    return rows if pair.ids is None else rows.assign(id=pair.ids)


def _warnings(shares: list[Share], paths: tuple[str, str]) -> list[str]:
    if not shares[0].signal:
        return [
            "No signal: the two tables could not be told apart, so any share up to the bound is "
            "possible."
        ]
    return [
        f"Among the rows most like {part}, the ratio does not seem to level off. Overlap cannot be "
        f"told from contamination, so read that estimate as an upper limit. This is a heuristic."
        for one, part in zip(shares, paths[::-1], strict=False)
        if not one.levels_off
    ]
