"""What the releases stored. These files stand for those that users hold: never regenerate them."""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def first(tmp_path):
    """The training folders of d5ac83c, with the results that it gave."""
    shutil.unpack_archive(HERE / "training.zip", tmp_path / "first")
    shutil.copy(HERE / "training.npz", tmp_path / "first" / "results.npz")
    return tmp_path / "first"


@pytest.fixture
def second(tmp_path):
    """All that `write_6e20632.py` stored."""
    shutil.unpack_archive(HERE / "6e20632.zip", tmp_path / "second")
    return tmp_path / "second"
