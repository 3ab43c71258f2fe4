"""Keeps embeddings on disk by their content and their model's version, so that a refit is quick."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from peerjax.files import cache_folder


class EmbeddingCache:
    """One SQLite file for each `model`. If it is unusable, vectors are just computed again."""

    def __init__(self, model: str) -> None:
        self._path = (
            cache_folder("embeddings") / f"{hashlib.sha256(model.encode()).hexdigest()}.sqlite"
        )

    def fetch(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        found = {}
        with contextlib.suppress(OSError, sqlite3.Error), self._opened() as store:
            for key in keys:
                for (vector,) in store.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
                    found[key] = np.frombuffer(vector, "<f4")
        return found

    def store(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with contextlib.suppress(OSError, sqlite3.Error), self._opened() as store:
            store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self._path)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield store
