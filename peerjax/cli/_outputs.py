"""Guards what a subcommand is about to write."""

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from peerjax.files import atomic_path


def check_writable(targets: Sequence[Path], overwrite: bool, inputs: Sequence[str] = ()) -> None:
    """Refuses, before any long work, what could not or should not be written."""
    for target in targets:
        folder = next(parent for parent in target.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder; choose another --out.")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
        if not target.exists():
            continue
        if not target.is_file():
            raise ValueError(f"{target} exists and is not an ordinary file; choose another --out.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise ValueError(f"{target} is an input, so it is not replaced; choose another --out.")
        if not overwrite:
            raise ValueError(f"{target} exists; pass --overwrite to replace it, or another --out.")


@contextlib.contextmanager
def written_together(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """Yields temporary paths, which replace the targets only once all of them are complete."""
    try:
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(atomic_path(target)) for target in targets]
    except OSError as error:
        raise OSError(
            f"could not write to {targets[0].parent}: {error.strerror or error}."
        ) from None
