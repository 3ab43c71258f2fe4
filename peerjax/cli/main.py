"""The command's entry point. It imports next to nothing, so that Ctrl-C is handled at once."""

import os
import signal
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status.

    Without `argv` the command is the whole process, and takes over Ctrl-C and the output streams.
    """
    if argv is None:
        stop_on_interrupt("peerjax")
    from peerjax.cli import _commands, guard

    if argv is None:
        guard.prepare_process()
    return _commands.run(list(sys.argv[1:] if argv is None else argv))


def stop_on_interrupt(program: str) -> None:
    """Makes Ctrl-C end the process with one line and status 130.

    A `KeyboardInterrupt` would not do: one that is raised within an import or a garbage collector's
    callback is swallowed there, or turned into another error.
    """

    def stop(*_: object) -> None:
        files = sys.modules.get("peerjax.files")
        if hasattr(files, "abandon") and not files.abandon():  # type: ignore[union-attr]
            return
        try:
            # On a terminal, the cursor may stand behind a progress bar.
            os.write(2, b"\n" * os.isatty(2) + f"{program}: interrupted.\n".encode())
        finally:
            os._exit(130)

    signal.signal(signal.SIGINT, stop)
