"""peerjax against PyTorch on many small training runs, and the demo with a cold and a warm cache.

Each library is measured by a module of its own, run as a script, and each measurement in a fresh
process. This file imports neither library, so that one does not count in the other's memory.
"""

import csv
import importlib.util
import io
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from experiments import Options
from experiments.speed._job import Row
from experiments.speed._table import check_learning, markdown

_COLUMNS = [
    *("method", "width", "runs", "steps_per_second", "compile_seconds", "peak_memory_mb"),
    *("matmul_share", "accuracy", "accuracy_error", "steps", "setup", "elr"),
]


def main(options: Options) -> None:
    from peerjax.files import write_json, write_text

    if "fork" not in multiprocessing.get_all_start_methods():
        raise OSError("speed times each method in forked processes, which Windows lacks; use WSL.")
    options.out.mkdir(parents=True, exist_ok=True)
    ours = _measure("_jax", {"tiny": options.tiny})
    rows: list[Row] = ours["rows"]
    rates = {"JAX": ours["matmul_gflops"]}
    if importlib.util.find_spec("torch") is None:
        print("PyTorch is not installed, so only peerjax is measured; pip install torch adds it.")
    elif ours["platform"] not in ("cpu", "gpu"):
        print(f"PyTorch is not measured on {ours['platform']}.")
    else:
        theirs = _measure("_torch", {"tiny": options.tiny, "platform": ours["platform"]})
        rows, rates = rows + theirs["rows"], rates | {"PyTorch": theirs["matmul_gflops"]}
    for row in rows:
        row["matmul_share"] = row["gflops"] / max(rates.values())
    summary = {"hardware": ours["hardware"], "matmul_gflops": rates, "rows": rows}

    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(options.out / "speed.csv", text.getvalue())
    if not options.tiny:
        summary["demo_seconds"] = _time_demo()
    write_json(options.out / "summary.json", summary)
    write_text(options.out / "speed.md", markdown(summary))
    print(f"\n{markdown(summary)}\nWrote speed.csv, speed.md and summary.json in {options.out}")
    check_learning(rows)


def _measure(module: str, request: dict[str, Any]) -> dict[str, Any]:
    # PyTorch would use one GPU, so peerjax gets the same one.
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "answer.json"
        arguments = ["-m", f"{__name__}.{module}", json.dumps(request), str(answer)]
        _python(arguments, {"CUDA_VISIBLE_DEVICES": gpu})
        return json.loads(answer.read_text())


def _time_demo() -> list[float]:
    """The wall time of the whole command, twice, starting with an empty cache."""
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(2):
            began = time.perf_counter()
            _python(
                ["-m", "peerjax", "demo", f"--out={scratch}", "--overwrite"],
                {"PEERJAX_CACHE_DIR": scratch},
            )
            seconds.append(time.perf_counter() - began)
    return seconds


def _python(arguments: list[str], variables: dict[str, str]) -> None:
    environment = os.environ | variables
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    root, command = Path(__file__).parents[2], [sys.executable, *arguments]
    if subprocess.run(command, cwd=root, env=environment, stdout=subprocess.DEVNULL).returncode:
        raise ChildProcessError(f"{arguments[1]} failed; its error is above.")
