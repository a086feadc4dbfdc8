"""Arithmetic on users' float32 values that keeps the tiniest of them, on either side.

CuPy compiles everything with -ftz=true, which reads and writes any float32 below 1.2e-38 as zero.
That option does not reach inline PTX.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, on_device


@cache
def _kernel(inputs: str, output: str, instruction: str, operands: str) -> Any:
    import cupy

    name = instruction.split()[0].replace(".", "_")
    return cupy.ElementwiseKernel(inputs, output, f'asm("{instruction}" : {operands});', name)


def as_float64(values: Array) -> Array:
    """The values in float64; no copy if they are so already."""
    if not on_device(values) or values.dtype != np.float32:
        return values.astype(np.float64, copy=False)
    return _kernel("float32 x", "float64 y", "cvt.f64.f32 %0, %1;", '"=d"(y) : "f"(x)')(values)


def as_float32(values: Array) -> Array:
    """A copy of the values in float32."""
    if not on_device(values) or values.dtype != np.float64:
        return values.astype(np.float32)
    return _kernel("float64 x", "float32 y", "cvt.rn.f32.f64 %0, %1;", '"=f"(y) : "d"(x)')(values)


def comparable(values: Array) -> Array:
    """The values in a type whose comparisons are exact where they lie."""
    return as_float64(values) if on_device(values) and values.dtype == np.float32 else values


def scale_in_place(values: Array, factor: Array, offset: Array | None = None) -> None:
    """Multiply float32 values by `factor`, and add any `offset`."""
    if on_device(values):
        fused = "fma.rn.f32 %0, %0, %1, %2;", '"+f"(y) : "f"(a), "f"(b)'
        _kernel("float32 a, float32 b", "float32 y", *fused)(
            factor, 0 if offset is None else offset, values
        )
        return
    values *= factor
    if offset is not None:
        values += offset
