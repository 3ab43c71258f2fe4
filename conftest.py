"""Set-up for the tests and the doctests: four CPU devices, and a cache inside the checkout."""

import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import peerjax

# Neither has examples. Only tests/train/test_nnx.py may depend on NNX importing, and the other
# runs with an earlier release alone.
collect_ignore = ["peerjax/train/_nnx.py", "tests/released/write_6e20632.py"]
# Its examples are the docstrings', which run in their own modules.
collect_ignore += ["docs/reference"]

# Most tests spend their time compiling small programs, so the two tiers optimise them less, and
# hardly at all unless a test `trains` for long. Plain `pytest` compiles as users do.
_TIERS = ("slow", "not slow")
_LIGHT = "--xla_cpu_use_fusion_emitters=false --xla_llvm_disable_expensive_passes=true"
_UNOPTIMISED = "jax_disable_most_optimizations"


def _is_light(config):
    # XLA aborts on a flag that it does not know, hence the version.
    return config.option.markexpr in _TIERS and jax.__version__.startswith("0.10.")


def pytest_configure(config):
    if _is_light(config):
        os.environ.setdefault("XLA_FLAGS", _LIGHT)


def pytest_runtest_setup(item):
    if _is_light(item.config):
        is_brief = item.get_closest_marker("trains") is None
        jax.config.update(_UNOPTIMISED, is_brief)
        os.environ[_UNOPTIMISED.upper()] = str(is_brief)  # For the processes that it starts.


def pytest_itemcollected(item):
    if item.path.name == "compare-methods.md":
        item.add_marker("slow")


os.environ.setdefault("PEERJAX_CACHE_DIR", str(Path(__file__).parent / ".cache"))
peerjax.configure(cpu_devices=4)
# JAX's caches hold millions of objects, which Python would search for garbage again and again.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def examples_write_in_a_folder_of_their_own(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
