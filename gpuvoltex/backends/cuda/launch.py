"""Specialising the kernel files, and launching them with arguments of the right width."""

from typing import Any

import cupy
import numpy as np

from gpuvoltex.backends.cuda import self_test, sources
from gpuvoltex.core import bm3d_profiles, constants, directions, pattern_bins, stencils
from gpuvoltex.core.arrays import Array

OPTIONS = ("--std=c++17",)
WARP = 32
CHUNK = 2**14
"""Elements for each block of a kernel that runs straight through its input."""

C_TYPES = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}


def _named(module: Any, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


_SHARED_CONSTANTS = {
    "CHUNK": CHUNK,
    "TIE": np.float32(constants.TIE),
    "FAR": np.float32(bm3d_profiles.FAR),
    **_named(constants, "OUTSIDE MAX_LEVELS LANCZOS_FIRST_CHECK LANCZOS_TOLERANCE"),
    **_named(constants, "LANCZOS_EXHAUSTED LANCZOS_SEED NEIGHBOUR_COUNTS WINDOW_UNIT"),
    "DIRECTIONS": len(directions.DIRECTIONS),
    **_named(pattern_bins, "PART_BITS ROTATIONS MAX_PATTERN_BINS"),
    **_named(stencils, "SOBEL_CORNER SOBEL_EDGE SOBEL_CENTRE RING_SAMPLES NON_UNIFORM"),
    **_named(bm3d_profiles, "BLOCK CELL BASIC_GROUP GROUP HALO HEAT RANK_BITS"),
    **dict(
        zip(["GAUSSIAN_FAR", "GAUSSIAN_NEAR", "GAUSSIAN_MIDDLE"], stencils.GAUSSIAN, strict=False)
    ),
    **{f"WINDOW_{n}": weight for n, weight in enumerate(bm3d_profiles.WINDOW)},
    **{f"COSINE_{n}": cosine for n, cosine in enumerate(bm3d_profiles.DCT_COSINES)},
}


def _definition(name: str, value: Any) -> str:
    if isinstance(value, str):
        return f"typedef {value} {name};\n"
    c_type = "int" if isinstance(value, int) else C_TYPES[np.asarray(value).dtype.name]
    number = int(value) if c_type == "int" else float(value)
    return f"[[maybe_unused]] constexpr {c_type} {name} = {number!r};\n"


class Program:
    """One kernel file, with its block size and the constants and types that specialise it.

    `case` names the known answers that a GPU must give with it before its first launch.
    """

    def __init__(self, file: str, case: str | None, threads: int, **settings: Any) -> None:
        self.file, self.case, self.threads = file, case, threads
        definitions = {**_SHARED_CONSTANTS, "THREADS": threads, **settings}
        header = "".join(_definition(*item) for item in definitions.items())
        self.source = header + sources.read("common.cuh") + sources.read(file)
        self._kernels: dict[str, Any] = {}

    def launch(self, kernel: str, blocks: int, *arguments: Any) -> None:
        if self.case:
            self_test.require(self.case)
        if kernel not in self._kernels:
            self._kernels[kernel] = cupy.RawKernel(self.source, kernel, options=OPTIONS)
        self._kernels[kernel]((blocks,), (self.threads,), tuple(map(_as_argument, arguments)))


def _as_argument(value: Any) -> Any:
    """CuPy checks nothing: it ignores strides, widens an int, and has no null pointer."""
    if value is None:
        return np.uintp(0)
    if isinstance(value, cupy.ndarray) and not value.flags.c_contiguous:
        raise AssertionError("a kernel was given a strided array")
    if isinstance(value, cupy.ndarray) and value.size >= 2**31:
        raise MemoryError("a slab with its halo is too large for the kernels' 32-bit indices")
    return {bool: np.bool_, int: np.int32}.get(type(value), lambda same: same)(value)


def pieces(length: int, piece: int) -> int:
    return -(-length // piece)


def chunked(batch: Array) -> tuple[int, int]:
    """The blocks that cover a batch a `CHUNK` at a time, and the size of one of its items."""
    size = batch.size // len(batch)
    return len(batch) * pieces(size, CHUNK), size
