"""The public names and flags as plain data, and seeded fits, for comparison between releases."""

import dataclasses
import importlib
import inspect
from typing import get_origin

import numpy as np
import pandas as pd
from absl import flags

import peerjax as pj

MODULES = ["", ".losses", ".noise", ".train", ".kappa", ".kappa.families", ".theory"]
COMMANDS = ["fit", "predict", "example", "demo", "kappa"]


def parameters(function):
    """Each parameter's name, kind and default. A default that is no plain value is just "set"."""

    def default(value):
        plain = isinstance(value, bool | int | float | str | tuple | None)
        return "required" if value is inspect.Parameter.empty else repr(value) if plain else "set"

    listed = inspect.signature(function).parameters.values()
    return [f"{one.name} {one.kind.name} {default(one.default)}" for one in listed]


def signatures():
    found = {}
    for suffix in MODULES:
        module = importlib.import_module(f"peerjax{suffix}")
        for name in module.__all__:
            value, path = getattr(module, name), f"pj{suffix}.{name}"
            is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
            described = is_record or value is pj.PeerClassifier or not inspect.isclass(value)
            found[path] = (
                parameters(value) if callable(value) and described and not get_origin(value) else []
            )
    for method in ("fit", "predict", "predict_proba"):
        found[f"pj.PeerClassifier.{method}"] = parameters(getattr(pj.PeerClassifier, method))
    return found


def command_flags():
    found = {}
    for name in COMMANDS:
        values = flags.FlagValues()
        importlib.import_module(f"peerjax.cli.{name}").define_flags(values)
        found[name] = {flag: values[flag].default for flag in values}
    return found


def table(classes, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(rows) % classes
    given = np.where(rng.random(rows) < 0.2, rng.integers(classes, size=rows), truth)
    return pd.DataFrame(
        {
            "id": [f"r{row:03}" for row in range(rows)],
            "size": rng.normal(4 * truth).round(3),
            "mass": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(3)),
            "site": rng.choice(["north", "south"], rows),
            "label": np.array(["ant", "bee", "fly"])[given],
        }
    )
