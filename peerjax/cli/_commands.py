"""Finds the subcommand and parses its flags.

A subcommand is a module of this package with `USAGE`, `EXAMPLE`, `ARGUMENTS` (the names of its
positional arguments), `define_flags(values)` and `run(values, *arguments)`. It may also have:

- `check_flags(values, *arguments)`, which raises `flags.Error` before any work begins;
- `WRITES_FOLDER = True`, so that it has the folder `--out` to itself while it runs;
- `USES_JAX = False`, so that JAX is neither loaded nor configured;
- `PASSED_ON`, a prefix of flags that `run` gets unparsed, after its arguments.

The module imports its work inside `run`, so that help and flag errors load no heavy library.
"""

import contextlib
import importlib
import textwrap
from types import ModuleType

from absl import flags

import peerjax
from peerjax.cli.guard import fail, guarded
from peerjax.storage.outputs import claimed

COMMANDS = {
    "fit": "Train on noisy labels, estimate the noise and list the rows to recheck.",
    "predict": "Apply a saved model to a table.",
    "aggregate": "Combine several annotators' votes into one label each, and rate the annotators.",
    "evaluate": "Score any model's predictions on a test set with noisy labels.",
    "example": "Write a small table with noisy labels to try `fit` on.",
    "demo": "Watch peer loss beat ordinary training on noisy labels.",
    "kappa": "Estimate how much of one table is like another.",
    "study": "Compare training methods over noise types and seeds, from a config file.",
    "doctor": "List the devices and versions, and check the accelerator against the CPU.",
}
_HELP_FLAGS = {"-h", "-help", "--help"}


def run(argv: list[str]) -> int:
    """Runs the command and returns its exit status."""
    name, *rest = argv or ["--help"]
    if name in _HELP_FLAGS or name == "help":
        print(_overview())
        return 0
    if name == "--version":
        print(f"peerjax {peerjax.__version__}")
        return 0
    if name not in COMMANDS:
        return fail("peerjax", f"unknown command {name!r}; choose from {', '.join(COMMANDS)}.", 2)
    return guarded(f"peerjax {name}", lambda: _dispatch(name, rest))


def _dispatch(name: str, argv: list[str]) -> None:
    command = importlib.import_module(f"peerjax.cli.{name}")
    values = flags.FlagValues()
    command.define_flags(values)
    if _HELP_FLAGS.intersection(argv):
        print(_help(name, command, values))
        return
    for flag in (values[flag_name] for flag_name in values):
        if isinstance(flag.parser, flags.ListParser):
            _accumulate(flag)
    prefix = getattr(command, "PASSED_ON", ())
    passed_on = [item for item in argv if item.startswith(prefix)]
    arguments = values([name, *(item for item in argv if item not in passed_on)])[1:]
    if len(arguments) != len(command.ARGUMENTS):
        expected = " and ".join(command.ARGUMENTS) or "flags only"
        raise flags.Error(f"expected {expected}, found {len(arguments)} argument(s)")
    if hasattr(command, "check_flags"):
        command.check_flags(values, *arguments)
    if getattr(command, "USES_JAX", True):
        peerjax.configure()
    has_folder = getattr(command, "WRITES_FOLDER", False) and values.out
    with claimed(values.out) if has_folder else contextlib.nullcontext():
        command.run(values, *arguments, *passed_on)


def _accumulate(flag: flags.Flag) -> None:
    """Makes `--ignore=a --ignore=b` mean both. absl would silently keep the last."""
    parse = flag.parse

    def extend(argument: str) -> None:
        earlier = flag.value if flag.present else []
        parse(argument)
        flag.value = [*(earlier or ()), *(flag.value or ())]

    flag.parse = extend  # type: ignore[method-assign]


def _overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    return (
        f"{peerjax.__doc__}\n\nUsage: peerjax COMMAND [flags]\n\n{commands}\n\n"
        f"`peerjax COMMAND --help` lists a command's flags."
    )


def _help(name: str, command: ModuleType, values: flags.FlagValues) -> str:
    lines = [COMMANDS[name], "", f"Usage: {command.USAGE}", ""]
    width = max(map(len, values), default=0) + 6
    for flag in (values[flag_name] for flag_name in values):
        shown = flag.default_as_str and flag.default not in ([], "") and not flag.boolean
        # absl adds a clumsy second line to a flag that may be repeated.
        text = flag.help.split(";\n")[0]
        text += f" Default: {flag.default}." if shown else ""
        head = f"  --{flag.name}".ljust(width)
        lines.append(textwrap.fill(text, 96, initial_indent=head, subsequent_indent=" " * width))
    return "\n".join([*lines, "", f"Example: {command.EXAMPLE}"])
