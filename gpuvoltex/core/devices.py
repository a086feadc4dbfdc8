"""Which GPU an array lies on, and working there.

CuPy's current device and stream belong to a thread. So an array that the caller left on a GPU is
touched only on the caller's thread, or else after `wait_for` has let that stream finish.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")

_DLPACK_CUDA_DEVICES = (2, 13)  # Device memory and managed memory.
_NO_CHANGE = nullcontext()


def device_of(*arrays: Any) -> int | None:
    """The number of the GPU that holds the first of these arrays which is on one."""
    for array in arrays:
        if (
            array is not None
            and not isinstance(array, np.ndarray)
            and hasattr(array, "__dlpack_device__")
        ):
            kind, number = array.__dlpack_device__()
            if kind in _DLPACK_CUDA_DEVICES:
                return int(number)
    return None


def using_device(device: int | None) -> AbstractContextManager[Any]:
    """Make this GPU the current one within a block. None changes nothing."""
    if device is None:
        return _NO_CHANGE
    import cupy

    return cupy.cuda.Device(device)


def wait_for(device: int | None) -> None:
    """Let this thread's stream on that GPU finish, so that other streams may read its results."""
    if device is not None:
        import cupy

        with cupy.cuda.Device(device):
            cupy.cuda.get_current_stream().synchronize()


def produced_on(device: int | None, items: Iterable[Item]) -> Iterator[Item]:
    """Iterate with that GPU current while each item is made, but not while it is used."""
    if device is None:
        yield from items
        return
    remaining = iter(items)
    while True:
        with using_device(device):
            try:
                item = next(remaining)
            except StopIteration:
                return
        yield item
