"""Giving each descriptor's class its own signature, and its parameters in its docstring."""

import dataclasses
import inspect
from typing import Any, TypeVar, dataclass_transform

from gpuvoltex.core.docstrings import parameter_entry
from gpuvoltex.core.keywords import KEYWORDS

Class = TypeVar("Class", bound=type[Any])

_ATTRIBUTES = """\
voxel_size_ : (z, y, x) or None
    The size in millimetres that ``resample="auto"`` brings scans to, as `fit` found it.
masked_ : bool
    Whether all the samples that `fit` saw had a mask. New ones then need one too."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def documented(descriptor: Class) -> Class:
    """Fill in ``{parameters}`` and ``{attributes}`` in the docstring."""
    dataclasses.dataclass(descriptor, kw_only=True, eq=False, repr=False)
    defaults = {field.name: field.default for field in dataclasses.fields(descriptor)}
    entries = [parameter_entry(name, defaults[name]) for name in KEYWORDS if name in defaults]
    text = inspect.cleandoc(descriptor.__doc__ or "")
    descriptor.__doc__ = text.format(parameters="\n".join(entries), attributes=_ATTRIBUTES)
    return descriptor
