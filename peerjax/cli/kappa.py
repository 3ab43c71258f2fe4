"""`peerjax kappa`: how much of one table is like another."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import flags

from peerjax.cli._reading import define_reading_flags, say, say_all
from peerjax.cli._two_samples import MIN_ROWS, Scores, held_out_scores, read_pair
from peerjax.features import Encoder
from peerjax.files import write_json
from peerjax.kappa import KappaEstimate, estimate_kappa, estimate_noise
from peerjax.report.ratio import plot_ratios
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import counted, quote

USAGE = "peerjax kappa MIXTURE COMPONENT [--mutual] [--out=DIR]"
EXAMPLE = "peerjax kappa run.csv gammas.csv --out=results/kappa"
ARGUMENTS = ("MIXTURE", "COMPONENT")
_FORMAT = 1
_FILES = ("summary.json", "ratio.png")


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "results/kappa", "Folder for summary.json and ratio.png.", values)
    flags.DEFINE_bool("overwrite", False, "Replace results in the --out that you name.", values)
    flags.DEFINE_bool("mutual", False, "COMPONENT is contaminated too; estimate both.", values)
    flags.DEFINE_float(
        "delta", 0.05, "Chance that the bound or the interval may fail.", flag_values=values
    )
    flags.DEFINE_list("ignore", [], "Columns to leave out, such as a run number.", values)
    flags.DEFINE_string(
        "score", None, "Learn nothing: use this column, higher for the component.", values
    )
    flags.DEFINE_integer(
        "seed", 0, "Seed of the folds and the bootstrap.", 0, 2**31 - 1, flag_values=values
    )
    define_reading_flags(values)


def run(values: flags.FlagValues, mixture: str, component: str) -> None:
    if not 0 < values.delta < 1:
        raise flags.Error(f"--delta must lie strictly between 0 and 1, found {values.delta}")
    targets, paths = [Path(values.out).expanduser() / name for name in _FILES], (mixture, component)
    check_writable(targets, values.overwrite or not values["out"].present, paths)
    frames = read_pair(values, paths, values.ignore, values.score)
    for path, frame in zip(paths, frames, strict=True):
        _check(path, frame, given_score=values.score is not None)

    in_component = np.repeat([False, True], [len(frame) for frame in frames])
    scores = _scores(pd.concat(frames, ignore_index=True), in_component, values)
    say_all("Note", scores.notes)
    found = _estimates(scores.values, in_component, values)
    warnings = _warnings(found, paths)
    if values.score is not None and not found[0]["signal"]:
        _refuse_reversed(scores.values, in_component, frames[0].columns[0], component)
    summary = {
        "format": _FORMAT,
        **found[0],
        "reverse": found[1] if values.mutual else None,
        "delta": values.delta,
        "rows": {"mixture": len(frames[0]), "component": len(frames[1])},
        "columns": list(frames[0]),
        "model_weights": scores.weights,
        "notes": scores.notes,
        "warnings": warnings,
    }
    with written_together(targets) as (summary_file, plot):
        write_json(summary_file, summary)
        plot_ratios(scores.values, in_component, found, values.delta, plot)
    for one, (whole, part) in zip(found, (paths, paths[::-1]), strict=False):
        kind = f"is of the main kind in {part}" if values.mutual else f"is like {part}"
        _print(one, f"Share of {whole} that {kind}", values.delta)
    say()
    say_all("Warning", warnings)
    say(f"Wrote {targets[0]} and {targets[1]}")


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


def _scores(frame: pd.DataFrame, in_component: np.ndarray, values: flags.FlagValues) -> Scores:
    if values.score is not None:
        return Scores(frame.iloc[:, 0].to_numpy(float), {}, [])
    encoder = Encoder.fit(frame)
    scores = held_out_scores(encoder.transform(frame), in_component, values.seed)
    return scores._replace(notes=encoder.notes + scores.notes)


def _estimates(
    scores: np.ndarray, in_component: np.ndarray, values: flags.FlagValues
) -> list[dict[str, Any]]:
    """The component's share of the mixture and, with `--mutual`, the reverse."""
    key, delta = jax.random.key(values.seed), values.delta
    mixture, component = scores[~in_component], scores[in_component]
    noise = estimate_noise(scores, in_component, delta=delta, key=key) if values.mutual else None
    recoupled = noise.interval if noise and noise.signal else None
    pairs = [(mixture, component), (-component, -mixture)][: 1 + values.mutual]
    found = [estimate_kappa(*pair, delta=delta, key=None if recoupled else key) for pair in pairs]
    if noise and recoupled:
        # kappa0 is at most k0, so each one-sided bound also bounds the recoupled share.
        found = [
            found[0]._replace(kappa=noise.kappa0, interval=recoupled.kappa0),
            found[1]._replace(kappa=noise.kappa1, interval=recoupled.kappa1),
        ]
    return [_plain(one) for one in found]


def _refuse_reversed(scores: np.ndarray, in_component: np.ndarray, name: str, path: str) -> None:
    if estimate_kappa(-scores[~in_component], -scores[in_component]).signal:
        raise ValueError(
            f"column {quote(name)} is lower in {path}, but --score needs one that is higher there; "
            f"negate it, or leave out --score."
        )


def _plain(found: KappaEstimate) -> dict[str, Any]:
    return {
        "kappa": min(float(found.kappa), float(found.upper)),
        "upper": float(found.upper),
        "interval": np.asarray(found.interval).tolist(),
        "signal": bool(found.signal),
        "levels_off": bool(found.levels_off),
    }


def _warnings(found: list[dict[str, Any]], paths: tuple[str, str]) -> list[str]:
    if not found[0]["signal"]:
        return [
            "No signal: the two tables could not be told apart, so any share up to the bound is "
            "possible."
        ]
    return [
        f"Among the rows most like {part}, the ratio does not seem to level off. Overlap cannot be "
        f"told from contamination, so read that estimate as an upper limit. This is a heuristic."
        for one, part in zip(found, paths[::-1], strict=False)
        if not one["levels_off"]
    ]


def _print(found: dict[str, Any], title: str, delta: float) -> None:
    level, (low, high) = f"{100 * (1 - delta):g}%", found["interval"]
    say()
    say(title)
    say(f"  {'estimate':<24}{found['kappa']:.3f}")
    say(f"  {level + ' bootstrap interval':<24}{low:.3f} to {high:.3f}")
    say(f"  {level + ' upper bound':<24}{found['upper']:.3f}")
