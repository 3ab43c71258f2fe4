"""What the command and `launch.py` share: short errors, and output that cannot end a run."""

import atexit
import errno
import gc
import io
import signal
import sys
from collections.abc import Callable
from typing import Any

from peerjax.cli._terminal import say
from peerjax.workflow import UsageError

# Python's default is 700 to 2,000, and importing JAX and scikit-learn makes about 300,000.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def guarded(program: str, action: Callable[[], object]) -> int:
    """Runs `action`, and reports bad flags, bad input or an interruption without a traceback."""
    try:
        action()
    except UsageError as error:
        return fail(program, f"{str(error).rstrip('.')}. See `{program} --help`.", 2)
    except OSError as error:
        known = error.filename and error.strerror
        return fail(program, f"{error.filename}: {error.strerror}." if known else str(error), 1)
    except (ValueError, ImportError) as error:
        return fail(program, str(error), 1)
    except MemoryError:
        return fail(program, "there is not enough memory; use fewer rows or columns.", 1)
    except KeyboardInterrupt:
        return fail(program, "interrupted.", 130)
    return 0


def fail(program: str, message: str, status: int) -> int:
    for line in f"{program}: {message}".split("\n"):
        say(line, stream=sys.stderr, wrap=False)
    return status


def prepare_process() -> None:
    """Lets a run outlive a reader such as `head`, and end promptly once it is done."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            buffer = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", None, True)
            setattr(sys, name, text)
    # Searching the libraries' objects for garbage, as they load and at exit, is a large part of a
    # short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Python drops its handlers as it exits, so a late Ctrl-C would mark a finished run as killed.
    atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)


class _Pipe(io.FileIO):
    """Discards what is written once the reader has gone."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports the latter.
                raise
            return len(data)
