"""Building a kernel file with g++, and launching one of its kernels under every check."""

import ctypes
import hashlib
import re
import subprocess
import threading
from functools import cache
from pathlib import Path

import numpy as np

from gpuvoltex.core.files import replaced

HERE = Path(__file__).parent
BUILT = HERE.parents[1] / "build" / "emulator"
SHARED_LIMIT = 48 * 1024
_COMPILER = ["g++", "-std=c++17", "-fPIC", "-march=native", "-fno-threadsafe-statics", "-w"]
_CHECKS = [
    "-fsanitize=thread,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,bounds",
    "--param=tsan-instrument-func-entry-exit=0",
]
_one_at_a_time = threading.Lock()


class KernelFault(AssertionError):
    """On a GPU this would crash, hang, or give a wrong result in silence."""


def _compiled(name, text, *command):
    support = "".join((HERE / file).read_text() for file in ("cuda.h", "runtime.h", "runtime.cpp"))
    digest = hashlib.sha256(f"{support}{text}{_COMPILER}{command}".encode()).hexdigest()
    path = BUILT / f"{digest[:24]}{name}"
    if not path.exists():
        BUILT.mkdir(parents=True, exist_ok=True)
        with replaced(path) as draft:
            run = [*_COMPILER, f"-I{HERE}", *command, "-o", str(draft)]
            done = subprocess.run(run, input=text, text=True, capture_output=True)
            if done.returncode:
                raise KernelFault(done.stderr)
    return str(path)


@cache
def _library(source):
    """The built file, and the address and size of each of its symbols."""
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", source, re.M))
    runtime = _compiled(".o", "", "-O2", "-c", str(HERE / "runtime.cpp"))
    text = f'#include "cuda.h"\n{source}\n{exports}'
    kernels = _compiled(".o", text, "-O1", *_CHECKS, "-c", "-xc++", "-")
    path = _compiled(".so", "", "-shared", "-Wl,-Bsymbolic,-z,defs", runtime, kernels)
    library = ctypes.CDLL(path)
    library.emulate.restype = ctypes.c_char_p
    listing = subprocess.run(["nm", "-S", path], text=True, capture_output=True, check=True).stdout
    rows = [line.split() for line in listing.splitlines()]
    # A kernel's lambdas have names like its shared arrays', but are local code.
    sized = (row for row in rows if len(row) == 4 and row[2] != "t")
    symbols = {row[3]: (int(row[0], 16), int(row[1], 16)) for row in sized}
    base = ctypes.cast(library.emulate, ctypes.c_void_p).value - symbols["emulate"][0]
    return library, {name: (base + offset, size) for name, (offset, size) in symbols.items()}


def _require(condition, message):
    if not condition:
        raise KernelFault(message)


def _checked(name, codes, arguments):
    """Each argument's bytes, and the arrays among them with whether the kernel may write them."""
    _require(len(codes) == len(arguments), f"{name} takes {len(codes)} arguments")
    values, arrays = [], []
    for place, (code, value) in enumerate(zip(codes, arguments, strict=True)):
        wrong = f"argument {place} of {name} must be {code}, not {value!r}"
        if isinstance(value, np.ndarray):
            _require(code[0] in "*&" and value.dtype == code[1:], wrong)
            _require(value.flags.c_contiguous, f"argument {place} of {name} is not contiguous")
            arrays.append((value, code[0] == "*"))
            value = np.uintp(value.ctypes.data)
        elif code[0] in "*&":
            _require(type(value) is np.uintp and value == 0, wrong)
        else:
            _require(value.dtype == code, wrong)
        values.append(np.array(value))
    return values, arrays


def launch(source, name, grid, block, arguments):
    """`arguments` are NumPy scalars, and the NumPy arrays that stand for device memory."""
    ((blocks,), (threads,)) = grid, block
    _require(0 < blocks < 2**31, f"{name} has a grid of {blocks}")
    _require(0 < threads <= 1024 and threads % 32 == 0, f"{name} has blocks of {threads}")
    with _one_at_a_time:
        library, symbols = _library(source)
        signature = getattr(library, f"signature_{name}")
        signature.restype = ctypes.c_char_p
        values, arrays = _checked(name, signature().decode().split(), arguments)
        shared = [
            at for symbol, at in symbols.items() if symbol.startswith(f"_ZZ{len(name)}{name}E")
        ]
        _require(
            sum(size for _, size in shared) <= SHARED_LIMIT, f"{name} has too much shared memory"
        )
        regions = np.array(
            [(address, size, 4, True, True) for address, size in shared]
            + [(a.ctypes.data, a.nbytes, a.itemsize, writable, False) for a, writable in arrays],
            np.int64,
        )
        pointers = np.array([value.ctypes.data for value in values], np.uintp)
        call = getattr(library, f"call_{name}")
        outputs = [array for array, writable in arrays if writable]
        before, results = [array.copy() for array in outputs], []
        for backwards in (False, True):
            for array, initial in zip(outputs, before, strict=True):
                array[...] = initial
            fault = library.emulate(
                call, pointers.ctypes, blocks, threads, regions.ctypes, len(regions), backwards
            )
            _require(not fault, f"{name}: {fault.decode()}")
            results.append([array.tobytes() for array in outputs])
        _require(
            results[0] == results[1], f"{name}: the result depends on the order of the threads"
        )
