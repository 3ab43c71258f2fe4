"""Writes files so that an interruption or a full disk never leaves half of one."""

import contextlib
import glob
import json
import math
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_STARTED = time.time()
_unfinished: set[Path] = set()
_concluding = threading.Event()


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `path` on success."""
    with _beside(Path(path)) as partial:
        yield partial
        _sync(partial)
        partial.replace(path)


@contextlib.contextmanager
def final_paths(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """`atomic_path` for the results that end a run: all of them are replaced, or none."""
    _concluding.clear()
    with contextlib.ExitStack() as stack:
        partials = [stack.enter_context(_beside(path)) for path in paths]
        yield partials
        for partial in partials:
            _sync(partial)
        # If the last one cannot be replaced, it is still as it was.
        copies = {path: stack.enter_context(_beside(path)) for path in paths[:-1] if path.exists()}
        for path, copy in copies.items():
            shutil.copy2(path, copy)
        _concluding.set()
        replaced = []
        try:
            for partial, path in zip(partials, paths, strict=True):
                partial.replace(path)
                replaced.append(path)
        except BaseException:
            for path in replaced:
                if path in copies:
                    copies[path].replace(path)
                else:
                    path.unlink()
            raise


def clear_partials(path: Path, before: float = math.inf) -> None:
    """Removes what a killed process left while it wrote `path`, if it is older than `before`."""
    for partial in path.parent.glob(f".partial-*-{glob.escape(path.name)}"):
        with contextlib.suppress(OSError):
            if partial not in _unfinished and partial.stat().st_mtime < before:
                partial.unlink()


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_partials(path, before=_STARTED)  # A newer one may be another process's.
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    _unfinished.add(partial)
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def _sync(path: Path) -> None:
    with path.open("r+b") as written:
        os.fsync(written.fileno())


def abandon() -> bool:
    """Removes this process's unfinished files, unless its results are already taking their places.

    Returns whether the process may stop at once.
    """
    if _concluding.is_set():
        return False
    for partial in list(_unfinished):
        with contextlib.suppress(OSError):
            partial.unlink()
    return True


def cache_folder(name: str) -> Path:
    """Where one kind of file that is safe to delete is kept. It is not created."""
    import platformdirs  # The command imports this module before it can catch Ctrl-C.

    return Path(os.environ.get("PEERJAX_CACHE_DIR") or platformdirs.user_cache_dir("peerjax"), name)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: str | os.PathLike[str], content: Any) -> None:
    """Writes strict JSON: arrays become lists, and NaN or infinity becomes null."""
    write_text(path, json.dumps(_plain(content), indent=2, ensure_ascii=False) + "\n")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
