"""What the processes of a job on several hosts say to each other. Alone, each call is trivial."""

import functools
import ipaddress
import json
import socket
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from peerjax.train.runtime import lifeline

# A host that stays silent this long is taken for lost, and JAX ends the other processes.
_HEARTBEAT_SECONDS = 30
_MESSAGE_BYTES = 256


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
        _warn_of_loopback(host, str(address[0]))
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
    text = json.dumps(outcome, default=np.ndarray.tolist).encode()
    # Each size compiles anew, so use few.
    size = int(from_first(np.int32(max(1024, 2 ** len(text).bit_length()))))
    outcome = json.loads(from_first(np.frombuffer(text.ljust(size), np.uint8)).tobytes())
    if "error" in outcome:
        raise (OSError if outcome["system"] else ValueError)(outcome["error"])
    return outcome["result"]


def check_same(differences: Sequence[str]) -> None:
    """Raises in every process if any has found `differences` between its job and process 0's."""
    text = ", ".join(differences).encode()[:_MESSAGE_BYTES].ljust(_MESSAGE_BYTES)
    for row in gather(np.frombuffer(text, np.uint8)[None]):
        if names := row.tobytes().decode().strip():
            raise ValueError(
                f"The processes differ in {names}; every process must make the same call on the "
                f"same data, and they then share the work."
            )


def _warn_of_loopback(host: str, address: str) -> None:
    """Debian and Ubuntu resolve a machine's own name to 127.0.1.1, which no other can reach."""
    asked_for = host.strip("[]") in (address, "localhost")
    if ipaddress.ip_address(address).is_loopback and not asked_for:
        warnings.warn(
            f"The coordinator {host} resolves to {address} here, which only this machine can "
            f"reach. For a job on several hosts, give the network address of process 0's host.",
            stacklevel=4,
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
    if jax.config.values["jax_cpu_collectives_implementation"] != "gloo":
        return
    try:
        from jax._src import distributed, xla_bridge
        from jax._src.lib import _jax

        collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, address)
        make_client = functools.partial(xla_bridge.make_cpu_client, collectives)
        xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)
    except (ImportError, AttributeError, TypeError) as error:
        raise ValueError(
            f"jax {jax.__version__} no longer has the private functions by which peerjax chooses "
            f"the network for CPU collectives ({error}). Upgrade peerjax, install an older jax, or "
            f"call jax.distributed.initialize yourself and give configure no coordinator."
        ) from error
