"""The work of `peerjax kappa`: from two tables to a share, a cut and each row's score."""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import flags

from peerjax.cli._terminal import say, say_all
from peerjax.cli._two_samples import Pair, read_pair
from peerjax.files import write_json
from peerjax.inference.shares import Cut, Share, choose_cut, estimate_shares, is_reversed
from peerjax.pool import TwoSampleScores, tell_apart
from peerjax.pool.limits import MIN_ROWS
from peerjax.report.ratio import plot_ratios
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import counted, quote, write_csv

_FORMAT = 1
_FILES = ("summary.json", "ratio.png", "scores.csv")
# A rate that rests on fewer rows is uncertain by a third or more.
_FEW_ALARMS = 10
_ASSUMED = (
    "Any other difference between the tables, such as a drift between runs, lowers these figures."
)


def compare(values: flags.FlagValues, paths: tuple[str, str]) -> None:
    targets = [Path(values.out).expanduser() / name for name in _FILES]
    check_writable(targets, values.overwrite, paths)
    pair = read_pair(values, paths, values.ignore, values.score)
    for path, frame in zip(paths, pair.frames, strict=True):
        _check(path, frame, given_score=values.score is not None)

    sizes, columns = [len(frame) for frame in pair.frames], list(pair.frames[0])
    in_component = np.repeat([False, True], sizes)
    scores = _scores(pd.concat(pair.frames, ignore_index=True), in_component, values)
    say_all("Note", scores.notes)
    sample = scores.values, in_component
    shares = estimate_shares(*sample, mutual=values.mutual, delta=values.delta, seed=values.seed)
    if values.score is not None and not shares[0].signal and is_reversed(*sample):
        raise ValueError(
            f"column {quote(columns[0])} is lower in {paths[1]}, but --score needs one that is "
            "higher there; negate it, or leave out --score."
        )
    want_component = values.select == "component"
    cut = choose_cut(*sample, shares, false_alarm=values.false_alarm, want_component=want_component)
    selected = cut.selects(scores.values) if cut else np.zeros(len(in_component), bool)
    kept = int(selected[~in_component].sum())
    summary = {
        "format": _FORMAT,
        **shares[0]._asdict(),
        "reverse": shares[1]._asdict() if values.mutual else None,
        "delta": values.delta,
        "rows": {"mixture": sizes[0], "component": sizes[1]},
        "columns": columns,
        "model_weights": scores.weights,
        "notes": scores.notes,
        "warnings": _warnings(shares, paths),
        "assumes": _ASSUMED,
        "cut": cut and {"select": values.select, **cut._asdict(), "selected": kept},
    }
    with written_together(targets) as (summary_file, plot, score_list):
        write_json(summary_file, summary)
        plot_ratios(*sample, shares, cut, values.delta, plot)
        write_csv(score_list, _rows(pair).assign(score=scores.values, selected=selected))

    for share, (whole, part) in zip(shares, (paths, paths[::-1]), strict=False):
        kind = f"is of the main kind in {part}" if values.mutual else f"is like {part}"
        _print_share(share, f"Share of {whole} that {kind}", values.delta)
    say(_ASSUMED)
    if cut:
        _print_cut(cut, paths, kept, sizes[0])
        if (alarms := values.false_alarm * sizes[not want_component]) < _FEW_ALARMS:
            say(f"That false-alarm rate rests on about {alarms:.1f} rows, so it is rough.")
    say()
    say_all("Warning", _warnings(shares, paths))
    say(f"Wrote {', '.join(_FILES[:-1])} and {_FILES[-1]} to {targets[0].parent}")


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


def _scores(
    frame: pd.DataFrame, in_component: np.ndarray, values: flags.FlagValues
) -> TwoSampleScores:
    if values.score is not None:
        return TwoSampleScores(frame.iloc[:, 0].to_numpy(float), {}, [])
    return tell_apart(frame, in_component, values.seed)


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


def _print_share(share: Share, title: str, delta: float) -> None:
    level, (low, high) = f"{100 * (1 - delta):g}%", share.interval
    _print(
        title,
        {
            "estimate": f"{share.kappa:.3f}",
            f"{level} bootstrap interval": f"{low:.3f} to {high:.3f}",
            f"{level} upper bound": f"{share.upper:.3f}",
        },
    )


def _print_cut(cut: Cut, paths: tuple[str, str], kept: int, rows: int) -> None:
    def spanned(share: float, ends: tuple[float, float]) -> str:
        low, high = (f"{end:.3g}" for end in ends)
        return f"{share:.3g}" + f" ({low} to {high})" * (low != high)

    kind = "like" if cut.side == "above" else "unlike"
    _print(
        f"To select the rows {kind} {paths[1]}, keep scores {cut.side} {cut.threshold:.6g}",
        {
            "false-alarm rate": spanned(cut.false_alarm, cut.false_alarm_range),
            "corrected efficiency": spanned(cut.efficiency, cut.efficiency_range),
            "selected": f"{kept:,} of {rows:,} rows of {paths[0]}",
        }
        | ({"purity": f"{cut.purity:.3f}"} if kept else {}),
    )


def _print(title: str, figures: dict[str, str]) -> None:
    say()
    say(title)
    for name, figure in figures.items():
        say(f"  {name:<24}{figure}")
