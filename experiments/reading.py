"""How long reading and encoding a large CSV file takes, as a multiple of `pandas.read_csv`."""

import csv
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import Options
from peerjax.features import Encoder
from peerjax.files import write_text
from peerjax.tables import read_labels, read_table

_SIZES = (100_000, 1_000_000)
_TINY_SIZES = (300, 3000)
_REPEATS = 3
_CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
# For each file: whether it has more than numbers, how it is written, and what pandas is told.
_FILES: dict[str, tuple[bool, dict[str, Any], dict[str, Any]]] = {
    "numbers": (False, {}, {}),
    "mixed": (True, {}, {}),
    "quoted": (True, {"quoting": csv.QUOTE_ALL}, {}),
    "european": (
        True,
        {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "date_format": "%d.%m.%Y"},
        {"sep": ";", "decimal": ","},
    ),
    "thousands": (True, {}, {"thousands": ","}),
}


def main(options: Options) -> None:
    """Writes `reading.csv`. `--datasets` picks files, and `--seeds` sets the number of repeats."""
    if unknown := set(options.datasets or ()) - set(_FILES):
        raise ValueError(f"unknown file {min(unknown)!r}; choose from {', '.join(_FILES)}.")
    with tempfile.TemporaryDirectory() as folder:
        results = pd.concat(
            _measure(name, rows, Path(folder) / "table.csv", options.seeds or _REPEATS)
            for name in options.datasets or _FILES
            for rows in (_TINY_SIZES if options.tiny else _SIZES)
        )
    results["ratio"] = (results["read"] + results["encode"]) / results["pandas"]
    write_text(options.out / "reading.csv", results.to_csv(index=False))
    print("Seconds, best of the repeats; ratio = (read + encode) / pandas")
    print(results.sort_values("clock", kind="stable").to_string(index=False, float_format="%.2f"))


def _measure(name: str, rows: int, path: Path, repeats: int) -> pd.DataFrame:
    """One row for each clock, since both readers may use several cores."""
    mixed, style, settings = _FILES[name]
    table = _table(rows, mixed)
    if "thousands" in settings:
        table["x0"] = (1e5 * table["x0"]).map("{:,.2f}".format, na_action="ignore")
    table.to_csv(path, index=False, **style)

    def read() -> pd.DataFrame:
        found = read_table(path, label="label")
        read_labels(found.cells("label"))
        return found.frame

    frame = read()
    stages = {
        "pandas": lambda: pd.read_csv(path, **settings),
        "read": read,
        "encode": lambda: Encoder.fit_encode(frame),
    }
    best = np.min([list(map(_seconds, stages.values())) for _ in range(repeats)], axis=0)
    about = {"clock": list(_CLOCKS), "file": name, "rows": rows, "MB": path.stat().st_size / 1e6}
    return pd.DataFrame(about | dict(zip(stages, best, strict=True)))


def _table(rows: int, mixed: bool) -> pd.DataFrame:
    """Twenty numbers, or else an id, eight numbers with gaps, three text columns and a date."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, 8 if mixed else 20)).round(5)
    frame = pd.DataFrame(numbers).add_prefix("x")
    if mixed:
        frame = frame.mask(rng.random(numbers.shape) < 0.01)
        frame.insert(0, "id", [f"P{row:08}" for row in range(rows)])
        for levels in (3, 8, 20):
            frame[f"kind{levels}"] = rng.choice([f"level {i}" for i in range(levels)], rows)
        frame["day"] = np.datetime64("2020-01-01") + rng.integers(2000, size=rows)
    return frame.assign(label=rng.choice(["yes", "no"] if mixed else ["0", "1"], rows))


def _seconds(action: Callable[[], object]) -> np.ndarray:
    start = np.array([clock() for clock in _CLOCKS.values()])
    action()
    return np.maximum([clock() for clock in _CLOCKS.values()] - start, 1e-6)
