"""`peerjax doctor`: lists the devices and versions, and checks the accelerator against the CPU."""

import argparse

import peerjax
from peerjax.cli._terminal import say

USAGE = "peerjax doctor"
EXAMPLE = "peerjax doctor"
ARGUMENTS = ()


def define_flags(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run() -> None:
    import collections

    import jax

    from peerjax.storage.results import environment
    from peerjax.study import selfcheck

    peerjax.configure()
    found = environment()
    devices = collections.Counter(found.pop("devices"))
    say("Devices   " + ", ".join(f"{count} × {kind}" for kind, count in devices.items()))
    say("Versions  " + ", ".join(f"{name} {version}" for name, version in found.items()))
    platform = jax.default_backend()
    if platform == "cpu":
        say(
            "JAX sees no accelerator, so the compiled code is compared with the CPU's other path. "
            'For one, install "jax[cuda13]" or "jax[tpu]".'
        )
    say()
    checks = []
    for check in selfcheck.compare_with_cpu():
        verdict = "ok" if check.passed else "DIFFERS"
        text = f"largest difference {check.difference:.2g}, allowed {check.allowed:g}"
        say(f"{verdict:<9} {check.name}: {text}")
        checks.append(check)
    runs, rate = selfcheck.steps_per_second()
    say(
        f"Speed     {rate:,.0f} steps a second on {platform}, over {runs:,} runs of a small network"
    )
    if failed := [check.name for check in checks if not check.passed]:
        raise ValueError(f"results on {platform} differ from the CPU's in: {'; '.join(failed)}.")
