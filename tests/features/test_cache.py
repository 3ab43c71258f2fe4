"""The cache of embeddings is private, optional, and never the cause of a failure."""

import os

import numpy as np
import pytest

from peerjax.features._cache import EmbeddingCache

VECTORS = {b"key": np.arange(3, dtype="f4")}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PEERJAX_CACHE_DIR", str(tmp_path))


def round_trip():
    EmbeddingCache("model").store(VECTORS)
    return {key: one.tolist() for key, one in EmbeddingCache("model").fetch([b"key"]).items()}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_only_its_owner_can_read_it(tmp_path):
    (tmp_path / "embeddings").mkdir(mode=0o755)
    assert round_trip() == {b"key": [0, 1, 2]}
    assert [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))] == [0o700, 0o600]


def test_it_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("PEERJAX_NO_CACHE", "1")
    assert not round_trip() and not list(tmp_path.iterdir())


def test_a_damaged_one_is_rebuilt(tmp_path):
    round_trip()
    (path,) = tmp_path.glob("embeddings/*")
    path.write_bytes(b"not a database" * 99)
    assert not EmbeddingCache("model").fetch([b"key"])
    assert round_trip() == {b"key": [0, 1, 2]}
