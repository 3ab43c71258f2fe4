"""Set-up for the tests and the doctests: four CPU devices, and a cache inside the checkout."""

import os
from pathlib import Path

from hypothesis import settings

import peerjax

# It has no examples, and only tests/train/test_nnx.py may depend on NNX importing.
collect_ignore = ["peerjax/train/_nnx.py"]

os.environ.setdefault("PEERJAX_CACHE_DIR", str(Path(__file__).parent / ".cache"))
peerjax.configure(cpu_devices=4)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
