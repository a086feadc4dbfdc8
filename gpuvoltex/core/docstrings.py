"""Inserting the descriptions of parameters that several public functions share."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from gpuvoltex.core.keywords import KEYWORDS, READING

Function = TypeVar("Function", bound=Callable[..., Any])

_WIDTH = 88
_OF_ESTIMATORS = {
    "X_volumes": "X : array of shape (n, z, y, x), or a sequence of arrays, paths and volumes\n"
    "    The volumes may have any shapes, and lie on the host or on a CUDA device.",
    "X_features": "X : array or table of shape (n, features)\n"
    "    A table's columns are found by their names. No value may be NaN.",
    "X_samples": "X : sequence of n samples\n    Whatever the wrapped estimator takes.",
    "y_classes": "y : sequence of n labels\n    Each sample's class.",
    "y_ignored": "y : ignored\n    Pipelines pass it.",
    "groups": "groups : sequence of n labels, optional\n"
    "    Samples of one group, such as a patient, stay on one side of every inner split.",
}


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
        return "\n".join(
            _OF_ESTIMATORS.get(name) or parameter_entry(name, parameters[name].default)
            for name in line[1].split()
        )

    function.__doc__ = re.sub(r"(?m)^\{([A-Za-z_ ]+)\}$", entries, inspect.getdoc(function) or "")
    return function
