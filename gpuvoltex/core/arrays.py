"""What counts as an array here: on the host or on a CUDA device, and of which element types."""

from typing import Any

import numpy as np

from gpuvoltex.core.constants import MAX_SLICE_PIXELS

Array = Any
"""A NumPy or CuPy array. CuPy has no type information to check against."""

_DLPACK_CUDA_DEVICES = (2, 13)  # Device memory and managed memory.


def on_device(array: Any) -> bool:
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return False
    return array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES


def namespace(array: Any) -> Any:
    """The library that can work on this array where it lies."""
    if not on_device(array):
        return np
    import cupy

    return cupy


def to_host(array: Array) -> Array:
    return array.get() if on_device(array) else array


def beside(other: Array, array: Array) -> Array:
    """The array, on the host or on the device as `other` is."""
    return namespace(other).asarray(array) if on_device(other) else to_host(array)


def as_array(data: Any, what: str) -> Array:
    """A NumPy or CuPy view of real numbers, where the data lies."""
    if getattr(data, "requires_grad", False):  # PyTorch exports no tensor that has a graph.
        data = data.detach()
    xp = namespace(data)
    array = np.asarray(data) if xp is np else data
    if not isinstance(array, xp.ndarray):
        array = xp.from_dlpack(array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The element type in which the loops read such values."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(f"{dtype.kind}{dtype.itemsize}")


def check_sides(shape: tuple[int, ...], what: str) -> None:
    """Refuse a volume with no voxel, or with a slice past the limit."""
    if 0 in shape:
        raise ValueError(f"{what} has no voxels: its shape is {shape}")
    *_, second, longest = sorted(shape)
    if second * longest > MAX_SLICE_PIXELS:
        raise ValueError(
            f"{what} of shape {shape} has slices past the limit of {MAX_SLICE_PIXELS:,} pixels"
        )
