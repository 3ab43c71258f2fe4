"""`peerjax kappa`: how much of one table is like another."""

import argparse
from typing import TYPE_CHECKING, Any

import peerjax
from peerjax import workflow
from peerjax.cli import _flags
from peerjax.cli._terminal import say, say_all, say_written
from peerjax.workflow import Options

if TYPE_CHECKING:
    from peerjax.inference.shares import Cut, Share

USAGE = "peerjax kappa MIXTURE COMPONENT [--mutual] [--out=DIR]"
EXAMPLE = "peerjax kappa run.csv gammas.csv --false_alarm=0.01"
ARGUMENTS = ("MIXTURE", "COMPONENT")
# A rate that rests on fewer rows is uncertain by a third or more.
_FEW_ALARMS = 10


def define_flags(parser: argparse.ArgumentParser) -> None:
    _flags.add_output(parser, "Folder for the results. Default: results/kappa.")
    _flags.add_switch(parser, "mutual", "COMPONENT is contaminated too; estimate both.")
    text = f"Chance that the bound or the interval may fail. Default: {Options.delta}."
    _flags.add(parser, "delta", text, type=float)
    text = "The kind of row that the cut keeps: other, the default, or component."
    _flags.add(parser, "select", text, choices=["other", "component"])
    text = f"Share of the unwanted kind that may pass the cut. Default: {Options.false_alarm}."
    _flags.add(parser, "false_alarm", text, type=float)
    _flags.add_list(parser, "ignore", "Columns to leave out, such as a run number.")
    _flags.add(parser, "score", "Learn nothing: use this column, higher for the component.")
    _flags.add(parser, "seed", "Seed of the folds and the bootstrap.", type=int)
    _flags.add_reading(parser)


def run(mixture: str, component: str, **flags: Any) -> None:
    options, paths = _flags.options(flags), (mixture, component)
    peerjax.configure()
    shares, cut, summary, written = workflow.compare_files(*paths, options)
    for share, (whole, part) in zip(shares, (paths, paths[::-1]), strict=False):
        kind = f"is of the main kind in {part}" if options.mutual else f"is like {part}"
        _print_share(share, f"Share of {whole} that {kind}", options.delta)
    say(summary["assumes"])
    if cut:
        _print_cut(cut, paths, summary["cut"]["selected"], summary["rows"]["mixture"])
        unwanted = summary["rows"]["component" if options.select == "other" else "mixture"]
        if (alarms := options.false_alarm * unwanted) < _FEW_ALARMS:
            say(f"That false-alarm rate rests on about {alarms:.1f} rows, so it is rough.")
    say()
    say_all("Warning", summary["warnings"])
    say_written(written)


def _print_share(share: "Share", title: str, delta: float) -> None:
    level, (low, high) = f"{100 * (1 - delta):g}%", share.interval
    _print(
        title,
        {
            "estimate": f"{share.kappa:.3f}",
            f"{level} bootstrap interval": f"{low:.3f} to {high:.3f}",
            f"{level} upper bound": f"{share.upper:.3f}",
        },
    )


def _print_cut(cut: "Cut", paths: tuple[str, str], kept: int, rows: int) -> None:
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
