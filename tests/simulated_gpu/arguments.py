"""Holding a RawKernel's arguments to its C++ signature, of which CuPy checks nothing."""

import re
import subprocess
from functools import cache
from itertools import permutations
from typing import NamedTuple

import cupy
import numpy as np
from cupy.cuda import compiler

_DTYPES = {
    "bool": "?",
    "signed char": "i1",
    "unsigned char": "u1",
    "short": "i2",
    "unsigned short": "u2",
    "int": "i4",
    "unsigned int": "u4",
    "long long": "i8",
    "unsigned long long": "u8",
    "float": "f4",
    "double": "f8",
}


class Parameter(NamedTuple):
    dtype: np.dtype
    is_pointer: bool
    is_const: bool


@cache
def signature(source, name, options):
    """From the compiler itself, as the mangled name of a template over the kernel's type."""
    instance = f"typed<decltype({name})>"
    template = "\ntemplate <typename> __global__ void typed() {}"
    _, mangled = compiler.compile_using_nvrtc(
        source + template, (*options, "--fdevice-syntax-only"), name_expressions=[instance]
    )
    spelled = subprocess.check_output(["c++filt", mangled[instance]], text=True)
    types = re.search(r"<void \((.*)\)>", spelled)[1]
    return [
        Parameter(np.dtype(_DTYPES[element]), bool(star), bool(const))
        for element, const, star in re.findall(r"(\w[\w ]*?)( const)?(\*)?(?:, |$)", types)
    ]


def checked_arrays(name, parameters, arguments):
    """A row of kernel.h's `ArrayArgument` for each array, if all the arguments fit."""
    if len(arguments) != len(parameters):
        raise TypeError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}")
    arrays = {}
    for place, (parameter, value) in enumerate(zip(parameters, arguments, strict=True)):
        if not _fits(value, parameter):
            raise TypeError(f"argument {place} of {name} does not fit {parameter}")
        if isinstance(value, cupy.ndarray):
            arrays[place] = value
    for (place, one), (_, other) in permutations(arrays.items(), 2):
        if not parameters[place].is_const and cupy.may_share_memory(one, other):
            raise TypeError(f"argument {place} of {name} is written, and overlaps another")
    rows = [(n, a.nbytes, a.itemsize, not parameters[n].is_const) for n, a in arrays.items()]
    return np.array(rows, np.int64)


def _fits(value, parameter):
    if isinstance(value, cupy.ndarray):
        return parameter.is_pointer and value.dtype == parameter.dtype and value.flags.c_contiguous
    if parameter.is_pointer:
        return value is None or (type(value) is np.uintp and value == 0)
    return np.isscalar(value) and np.array(value).dtype == parameter.dtype
