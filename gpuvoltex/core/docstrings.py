"""Inserting the descriptions of parameters that several public functions share."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from gpuvoltex.core.keywords import KEYWORDS, READING

Function = TypeVar("Function", bound=Callable[..., Any])

_WIDTH = 88


def parameter_entry(name: str, default: Any) -> str:
    """The parameter as numpydoc lists it."""
    keyword = (KEYWORDS | READING)[name]
    shown = "optional" if default is None else f"default {default!r}".replace("'", '"')
    about = textwrap.wrap(f"{keyword.summary} {keyword.in_python}", _WIDTH)
    return "\n    ".join([f"{name} : {keyword.kind}, {shown}", *about])


def shared_parameters(function: Function) -> Function:
    """Put the entries of those parameters in the place of a line such as ``{levels backend}``."""
    parameters = inspect.signature(function).parameters

    def entries(line: re.Match[str]) -> str:
        return "\n".join(parameter_entry(n, parameters[n].default) for n in line[1].split())

    function.__doc__ = re.sub(r"(?m)^\{([a-z_ ]+)\}$", entries, inspect.getdoc(function) or "")
    return function
