"""A folder of finished units of work, so that an interrupted experiment can carry on.

`run.json` holds the format's version, the flags, and the versions and devices of the first run.
Each unit is one file under `units/`, written atomically with its rows, times and environment.
"""

import importlib.metadata
import json
import platform
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import peerjax
from peerjax.files import write_json
from peerjax.identity import compare

FORMAT = 1
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn", "pandas")

Row = dict[str, Any]


class Store:
    """Opens `folder` for an experiment, unless it holds results made with other flags.

    Args:
        folder: Where the results go.
        flags: Everything that the results depend on, such as the experiment's name, data sets,
            seeds and grids, as JSON values. Leave out paths.
    """

    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        self._folder = folder
        self._environment = environment()
        self._seconds = {"wall_seconds": 0.0, "cpu_seconds": 0.0}
        flags = json.loads(json.dumps(flags))
        manifest = folder / "run.json"
        if manifest.exists():
            self._check(read_record(manifest, ("flags", "environment")), flags)
        elif any(folder.glob("units/*.json")) or (folder / "results.csv").exists():
            raise ValueError(
                f"{folder} holds results but no run.json, so their flags are unknown; choose "
                f"another --out, or delete that folder."
            )
        else:
            write_json(
                manifest, {"format": FORMAT, "flags": flags, "environment": self._environment}
            )

    def unit(self, name: str, compute: Callable[[], Sequence[Row]]) -> list[Row]:
        """The rows of unit `name`, computed and saved first if they are not on disk.

        The rows are always read back from the file, so a resumed run sees the same values.
        """
        path = self._path(name)
        if not path.exists():
            wall, cpu = time.perf_counter(), time.process_time()
            rows = compute()
            record = {
                "format": FORMAT,
                "wall_seconds": time.perf_counter() - wall,
                "cpu_seconds": time.process_time() - cpu,
                "environment": self._environment,
                "rows": rows,
            }
            write_json(path, record)
        saved = read_record(path, ("rows", *self._seconds))
        for clock in self._seconds:
            self._seconds[clock] += saved[clock]
        return saved["rows"]

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def seconds(self) -> dict[str, float]:
        """`wall_seconds` and `cpu_seconds` of the units asked for, whichever run made them."""
        return dict(self._seconds)

    def _path(self, name: str) -> Path:
        return self._folder / "units" / f"{quote(name, safe='')}.json"

    def _check(self, saved: dict[str, Any], flags: dict[str, Any]) -> None:
        compare({"fields": saved["flags"]}, {"fields": flags}).enforce(
            str(self._folder), "Repeat those flags to carry on, or choose another --out."
        )
        before, now = ({"fields": one} for one in (saved["environment"], self._environment))
        if changes := "; ".join((found := compare(before, now)).changes or found.differs):
            print(
                f"Note: this run began in another environment ({changes}), so new results may "
                f"differ from what it would have given. Each unit records its own.",
                file=sys.stderr,
            )


def environment() -> dict[str, Any]:
    """The versions and devices that results may depend on."""
    import jax  # Opening a model needs this package, and no JAX.

    return {
        "peerjax": peerjax.__version__,
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
        "system": f"{platform.system()} {platform.machine()}",
        "devices": [device.device_kind for device in jax.devices()],
    }


def read_record(path: Path, fields: Sequence[str], newest: int = FORMAT) -> dict[str, Any]:
    """A stored JSON file that has these fields, in a format up to `newest`."""
    try:
        saved = json.loads(path.read_text(encoding="utf-8"))
        if (version := saved["format"]) <= newest:
            return saved | {field: saved[field] for field in fields}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged; delete it, or choose another --out.") from error
    raise ValueError(
        f"{path} has format {version}, and this version of peerjax reads up to {newest}; "
        f"choose another --out."
    )
