"""Ends every process of a job, with a clear message, as soon as one of them is lost.

A collective may wait forever for a dead process, and JAX only aborts once its heartbeat has been
missing for a while. So each process keeps an idle connection to process 0, which the operating
system closes the moment either of them dies.
"""

import atexit
import contextlib
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

_CONNECT_SECONDS = 60
_TRANSPORT_WORDS = ("gloo", "nccl", "coordination service", "connection reset", "socket closed")

_lines: list[socket.socket] = []
_ending = threading.Lock()


def connect(
    host: str, family: int, process_id: int, num_processes: int, share: Callable[[int], int]
) -> None:
    """Joins each process to process 0 on `host`. `share` tells all of them its port."""
    peers = []
    if process_id == 0:
        with socket.create_server((host, 0), family=family, backlog=num_processes) as server:
            server.settimeout(_CONNECT_SECONDS)
            share(server.getsockname()[1])
            for _ in range(num_processes - 1):
                _lines.append(server.accept()[0])
                peers.append(int.from_bytes(_lines[-1].recv(4, socket.MSG_WAITALL)))
    else:
        _lines.append(socket.create_connection((host, share(0)), _CONNECT_SECONDS))
        _lines[0].sendall(process_id.to_bytes(4))
        peers.append(0)
    for line, peer in zip(_lines, peers, strict=True):
        line.settimeout(None)
        threading.Thread(target=_watch, args=(line, peer), daemon=True).start()
    atexit.register(_say_goodbye)


def leave(status: int) -> NoReturn:
    """Exits. After a failure it skips JAX's wait for the other processes, which then stop too."""
    if not (status and _lines):
        sys.exit(status)
    _end(status)


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Reports a loss in the same way when a collective notices it first."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if _lines and any(word in str(error).lower() for word in _TRANSPORT_WORDS):
            time.sleep(1)  # A watcher, which knows which process it was, goes first.
            _lost(f"another process ({str(error).splitlines()[0]})")
        raise


def _watch(line: socket.socket, peer: int) -> None:
    with contextlib.suppress(OSError):
        if line.recv(1):
            return
    _lost(f"process {peer}")


def _lost(whom: str) -> NoReturn:
    _end(
        1,
        f"peerjax: lost contact with {whom}, so the job stops. Start all its processes again; "
        f"with a checkpoint folder, it resumes.\n",
    )


def _end(status: int, message: str = "") -> NoReturn:
    _ending.acquire()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        print(message, end="", file=sys.stderr, flush=True)
    # Processes that meet the same error should each get to print it.
    time.sleep(0 if message else 1)
    for line in _lines:
        with contextlib.suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)
    # JAX aborts the others when process 0 goes, so let them report first.
    time.sleep(0.5)
    os._exit(status)


def _say_goodbye() -> None:
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):  # a script's uncaught exception
        _end(1)
    for line in _lines:
        with contextlib.suppress(OSError):
            line.sendall(b".")
