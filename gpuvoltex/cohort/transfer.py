"""Sending what a reader process made to its parent, without loading volumes that stay on disk.

A map of the user's own file travels as its place in that file. A scratch file has no name, so its
bytes follow the pickle, a plane at a time, into a scratch file of the parent's.
"""

import contextlib
import math
import pickle
import tempfile
from typing import IO, Any

import numpy as np

from gpuvoltex.core import paging

_BYTES_AT_A_TIME = 2**22


class NoRoom(Exception):
    """The scratch folder cannot take the parent's copy."""


class _Sender(pickle.Pickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, protocol=5)
        self.scratch_views: dict[int, Any] = {}

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, np.ndarray) and isinstance(paging.map_of(item), paging.ScratchMap):
            self.scratch_views[id(item)] = item
            return id(item), item.shape, item.dtype
        return None

    def reducer_override(self, item: Any) -> Any:
        if not isinstance(item, np.ndarray) or (whole := paging.map_of(item)) is None:
            return NotImplemented
        start = item.ctypes.data - whole.ctypes.data + whole.offset
        return _map_again, (whole.filename, item.shape, item.dtype, start, item.strides)


def _map_again(path: str, shape: Any, dtype: Any, start: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, np.uint8, "r"), start, strides)


def send(item: object, stream: IO[bytes]) -> None:
    sender = _Sender(stream)
    sender.dump(item)
    for view in sender.scratch_views.values():
        for planes in paging.sweep(view):
            stream.write(np.ascontiguousarray(view[planes]).view(np.uint8).data)
    stream.flush()


class _Receiver(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], open_files: contextlib.ExitStack) -> None:
        super().__init__(stream)
        self.unfilled: dict[int, tuple[IO[bytes], Any]] = {}
        self._open_files = open_files

    def persistent_load(self, described: Any) -> Any:
        identity, shape, dtype = described
        if identity not in self.unfilled:
            size = math.prod(shape) * dtype.itemsize
            try:
                paging.check_room(size + sum(view.nbytes for _, view in self.unfilled.values()))
            except ValueError as error:
                raise NoRoom(error) from None
            file = self._open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.truncate(size)
            self.unfilled[identity] = file, paging.ScratchMap(file, dtype, "r", shape=shape)
        return self.unfilled[identity][1]


def receive(stream: IO[bytes]) -> Any:
    with contextlib.ExitStack() as open_files:
        receiver = _Receiver(stream, open_files)
        item = receiver.load()
        for file, view in receiver.unfilled.values():
            file.seek(0)
            while left := view.nbytes - file.tell():
                if not file.write(stream.read(min(left, _BYTES_AT_A_TIME))):
                    raise EOFError
    return item
