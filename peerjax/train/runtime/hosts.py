"""What the processes of a job on several hosts say to each other. Alone, each call is trivial."""

import json
import socket
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from peerjax.train.runtime import lifeline

# A host that stays silent this long is taken for lost, and JAX ends the other processes.
_HEARTBEAT_SECONDS = 30


def join(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Connects to the other processes. Nothing is detected, so no other address is contacted."""
    if coordinator is None or num_processes is None or process_id is None:
        raise ValueError("coordinator, num_processes and process_id must be given together.")
    if not 0 <= process_id < num_processes:
        raise ValueError(
            f"process_id must be at least 0 and below num_processes, {num_processes}; "
            f"found {process_id}."
        )
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(f"coordinator must be process 0's HOST:PORT, found {coordinator!r}.")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if process_id == 0:
            socket.create_server(address, family=family).close()
        own_address = _own_address(family, address)
    except OSError as error:
        raise OSError(
            f"Cannot use {coordinator} as the coordinator ({error.strerror}); give an address "
            f"of process 0's host and a free port."
        ) from error
    # That service swallows SIGTERM, which would leave a cancelled job running.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        num_processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
    )
    _bind_cpu_collectives(own_address)
    counts = [len(jax.local_devices(process)) for process in range(num_processes)]
    if len(set(counts)) > 1:
        raise ValueError(
            f"Every process needs the same number of devices, found {counts}; set cpu_devices "
            f"or CUDA_VISIBLE_DEVICES."
        )
    # Connections open on first use and soon time out, so open them while all are in step.
    from_first(np.int32(0))

    def share(own_port: int) -> int:
        return int(gather(np.array([own_port], np.int32)).max())

    lifeline.connect(str(address[0]), family, process_id, num_processes, share)


def is_first() -> bool:
    return jax.process_index() == 0


def gather(tree: Any) -> Any:
    """Joins each process's NumPy arrays along their first axis, for all processes."""
    return tree if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def from_first(tree: Any) -> Any:
    """Process 0's NumPy arrays. The others pass arrays of the same shapes."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def on_first(action: Callable[[], Any]) -> Any:
    """Runs `action` in process 0. All processes get its JSON result, or raise its error."""
    if jax.process_count() == 1:
        return action()
    outcome: dict[str, Any] = {}
    if is_first():
        try:
            outcome = {"result": action()}
        except (OSError, ValueError) as error:
            outcome = {"error": str(error), "system": isinstance(error, OSError)}
    text = json.dumps(outcome).encode()
    # Each size compiles anew, so use few.
    size = int(from_first(np.int32(max(1024, 2 ** len(text).bit_length()))))
    outcome = json.loads(from_first(np.frombuffer(text.ljust(size), np.uint8)).tobytes())
    if "error" in outcome:
        raise (OSError if outcome["system"] else ValueError)(outcome["error"])
    return outcome["result"]


def check_same(job: Mapping[str, Any]) -> None:
    """Raises in every process unless all describe the same job."""
    first = on_first(lambda: job)
    differs = gather(np.array([[job[name] != first.get(name) for name in job]])).any(axis=0)
    if names := [name for name, flag in zip(job, differs, strict=True) if flag]:
        raise ValueError(
            f"The processes differ in {', '.join(names)}; every process must make the same call "
            f"on the same data, and they then share the work."
        )


def _own_address(family: int, address: Any) -> str:
    """This host's address on the route to the coordinator. Finding it sends nothing."""
    with socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect(address)
        return route.getsockname()[0]


def _bind_cpu_collectives(address: str) -> None:
    """Keeps CPU collectives on the coordinator's network, so a job on loopback stays there.

    JAX would bind them to whatever the host's name resolves to, and has no public option for it.
    """
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    if jax.config.values["jax_cpu_collectives_implementation"] == "gloo":
        collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, address)
        xla_bridge.register_backend_factory(
            "cpu", lambda: xla_bridge.make_cpu_client(collectives), priority=0, fail_quietly=False
        )
