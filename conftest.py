"""Set-up for the tests and the doctests: four CPU devices, and a cache inside the checkout."""

import gc
import os
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import settings

import peerjax

# Neither has examples. Only tests/train/test_nnx.py may depend on NNX importing, and the other
# runs with an earlier release alone.
collect_ignore = ["peerjax/train/_nnx.py", "tests/released/write_6e20632.py"]
# Its examples are the docstrings', which run in their own modules.
collect_ignore += ["docs/reference"]

# Most tests spend their time compiling small programs, so each tier optimises them less. The slow
# tests train for too long to go without. Plain `pytest` compiles as users do.
_LIGHT = "--xla_cpu_use_fusion_emitters=false --xla_llvm_disable_expensive_passes=true"
_XLA_FLAGS = {"slow": _LIGHT, "not slow": f"{_LIGHT} --xla_backend_optimization_level=0"}


def pytest_configure(config):
    # XLA aborts on a flag that it does not know, hence the version.
    if config.option.markexpr in _XLA_FLAGS and metadata.version("jaxlib").startswith("0.10."):
        os.environ.setdefault("XLA_FLAGS", _XLA_FLAGS[config.option.markexpr])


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
