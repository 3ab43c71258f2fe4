"""The progress bar that sweeps and parallel runs share."""

import io
import sys
import warnings
from typing import Any

from tqdm import tqdm

from peerjax.train.runtime import hosts

with warnings.catch_warnings():
    # In a notebook without ipywidgets, tqdm warns before it falls back to text.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm as best_bar

# Often enough to show that a job lives, and seldom enough for a day's log.
_LINE_SECONDS = 30


def progress_bar(title: str, total: int, progress: bool | None) -> tqdm:
    """A bar in process 0. With `progress=None`, a pipe or a file gets a line now and then."""
    look: dict[str, Any] = {"desc": title, "total": total, "leave": False}
    look["disable"] = not hosts.is_first() or not (progress is None or progress)
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if progress or sys.stderr.isatty() or in_notebook:
        return best_bar(bar_format="{l_bar}{bar}| {elapsed}<{remaining}", **look)
    look |= {"delay": _LINE_SECONDS, "mininterval": _LINE_SECONDS, "miniters": 1, "position": 0}
    return tqdm(bar_format="{desc}: {percentage:.0f}% after {elapsed}", file=_Lines(), **look)


class _Lines(io.StringIO):
    def write(self, text: str) -> int:
        return sys.stderr.write(text.strip() and f"{text.strip()}\n")
