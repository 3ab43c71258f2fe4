"""Programs written against the release keep working. Never regenerate the files in `files/`."""

import json
from pathlib import Path

import pytest

from tests.released import surface

RELEASED = json.loads((Path(__file__).parent / "files" / "surface.json").read_text())


def test_every_released_call_still_binds():
    current = surface.signatures()
    for name, released in RELEASED["names"].items():
        positional = [one for one in released if "POSITIONAL" in one]
        assert current[name][: len(positional)] == positional, name
        assert set(released) <= set(current[name]), name
        assert not [one for one in set(current[name]) - set(released) if "required" in one], name


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_every_released_flag_keeps_its_default(command):
    assert RELEASED["flags"][command].items() <= surface.command_flags()[command].items()
