"""What a user's function asks for."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def free_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A function's parameters by name, less those that `functools.partial` has bound."""
    bound = function.keywords if isinstance(function, functools.partial) else {}
    parameters = inspect.signature(function).parameters
    return {name: one for name, one in parameters.items() if name not in bound}
