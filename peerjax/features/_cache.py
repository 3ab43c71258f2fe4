"""Keeps embeddings on disk by their content and their model's version, so that a refit is quick."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from peerjax.files import private_cache


class EmbeddingCache:
    """One SQLite file for each `model`. If it is unusable, vectors are just computed again.

    A vector can reveal much of its text, so the file is private.
    """

    def __init__(self, model: str) -> None:
        folder = private_cache("embeddings")
        self._path = folder and folder / f"{hashlib.sha256(model.encode()).hexdigest()}.sqlite"

    def fetch(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        found = {}

        def select(store: sqlite3.Connection) -> None:
            for key in keys:
                for (vector,) in store.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
                    found[key] = np.frombuffer(vector, "<f4")

        self._use(select)
        return found

    def store(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        self._use(lambda store: store.executemany("REPLACE INTO vectors VALUES (?, ?)", rows))

    def _use(self, action: Callable[[sqlite3.Connection], object]) -> None:
        if self._path is None:
            return
        try:
            self._path.touch(0o600)
            with contextlib.closing(sqlite3.connect(self._path)) as store, store:
                store.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
                )
                action(store)
        except (OSError, sqlite3.OperationalError):
            return  # It is busy, or the disk is full.
        except sqlite3.DatabaseError:
            self._path.unlink(missing_ok=True)  # It is damaged, and the next use starts anew.
