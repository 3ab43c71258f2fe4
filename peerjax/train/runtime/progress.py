"""The progress bar that sweeps and parallel runs share."""

import warnings

from peerjax.train.runtime import hosts

with warnings.catch_warnings():
    # In a notebook without ipywidgets, tqdm warns before it falls back to text.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm


def progress_bar(title: str, total: int, progress: bool | None) -> tqdm:
    """A bar in process 0; with `progress=None`, only in a terminal or notebook."""
    hidden = None if progress is None else not progress
    return tqdm(
        desc=title,
        total=total,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        disable=hidden if hosts.is_first() else True,
        leave=False,
    )
