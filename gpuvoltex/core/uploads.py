"""Copying host arrays to the current GPU through a few pinned buffers of a fixed size.

CuPy would pin a copy of the whole array, rounded up to a power of two, and keep it for good.
"""

import queue
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.copying import copy_end_to_end

BUFFER_BYTES = 2**23
BUFFERS = 4
_SMALL_BYTES = 2**18
"""So little is left to CuPy, and never waits for a buffer."""


@dataclass
class _Buffer:
    memory: Any = None
    copied: Any = None
    """The event after which the memory may be filled again."""


_idle: queue.SimpleQueue[_Buffer] = queue.SimpleQueue()
for _ in range(BUFFERS):
    _idle.put(_Buffer())


def upload(arrays: Sequence[NDArray[Any]], dtype: Any) -> Any:
    """Stack arrays of one shape on the device. The copy is queued on the current stream."""
    return upload_flat(arrays, dtype).reshape(len(arrays), *arrays[0].shape)


def upload_flat(arrays: Sequence[NDArray[Any]], dtype: Any) -> Any:
    """Lay arrays of any shapes end to end on the device."""
    import cupy

    itemsize, total = np.dtype(dtype).itemsize, sum(array.size for array in arrays)
    if total * itemsize <= _SMALL_BYTES:
        return cupy.asarray(np.concatenate(arrays, axis=None, dtype=dtype, casting="unsafe"))
    stacked = remaining = cupy.empty(total, dtype)
    for pieces in _bufferfuls(arrays, BUFFER_BYTES // itemsize):
        size = sum(piece.size for piece in pieces)
        _send(pieces, remaining[:size])
        remaining = remaining[size:]
    return stacked


def _pieces(array: NDArray[Any], capacity: int) -> list[NDArray[Any]]:
    """Views that cover the array in C order, none of more than `capacity` elements."""
    if array.size <= capacity:
        return [array]
    if rows := capacity * len(array) // array.size:
        return [array[start : start + rows] for start in range(0, len(array), rows)]
    return [piece for row in array for piece in _pieces(row, capacity)]


def _bufferfuls(arrays: Sequence[NDArray[Any]], capacity: int) -> Iterator[list[NDArray[Any]]]:
    pieces: list[NDArray[Any]] = []
    filled = 0
    for piece in (piece for array in arrays for piece in _pieces(array, capacity)):
        if filled + piece.size > capacity:
            yield pieces
            pieces, filled = [], 0
        pieces.append(piece)
        filled += piece.size
    yield pieces


def _send(pieces: list[NDArray[Any]], target: Any) -> None:
    import cupy

    buffer = _idle.get()
    try:
        if buffer.memory is None:
            buffer.memory = cupy.cuda.alloc_pinned_memory(BUFFER_BYTES)
        if buffer.copied and not buffer.copied.done:
            buffer.copied.synchronize()
        staged = np.frombuffer(buffer.memory, target.dtype, target.size)
        copy_end_to_end(pieces, staged)
        target.set(staged)
        buffer.copied = cupy.cuda.get_current_stream().record()
    finally:
        _idle.put(buffer)
