"""Prints sentences that may hold a user's text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

_WIDEST = 100


def say(text: str = "", *, stream: TextIO | None = None, wrap: bool = True) -> None:
    """Prints a paragraph: wrapped on a terminal, and with nothing that the stream cannot show."""
    stream = stream or sys.stdout
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    if wrap and stream.isatty():
        text = textwrap.fill(
            text,
            min(_WIDEST, shutil.get_terminal_size().columns),
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_all(kind: str, sentences: Iterable[str], stream: TextIO | None = None) -> None:
    for sentence in sentences:
        say(f"{kind}: {sentence}", stream=stream)


def say_written(paths: Sequence[Path]) -> None:
    *names, last = (path.name for path in paths)
    say(f"Wrote {', '.join(names)}{' and ' * bool(names)}{last} to {paths[0].parent}")
