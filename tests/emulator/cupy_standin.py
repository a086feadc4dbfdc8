"""The part of CuPy that the backend uses, on host memory that NumPy cannot reach by accident.

A name that is not here fails, and test_emulator.py holds every name here to the real CuPy.
"""

import contextlib
import operator
import types
from collections import Counter

import numpy as np

from tests.emulator import kernels

ledger = Counter()
"""Launches, transfers and their bytes, for tests that bound them."""
TOTAL_MEMORY = 2**34
_POISON = 0xFB


def _wrap(result):
    return ndarray(np.asarray(result))


def _unwrap(operand):
    if isinstance(operand, ndarray):
        return operand._memory
    if isinstance(operand, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array met a device array")
    return type(operand)(map(_unwrap, operand)) if isinstance(operand, tuple | list) else operand


def _device(operand):
    if not isinstance(operand, ndarray):
        raise TypeError(f"expected a device array, not {type(operand)}")
    return operand._memory


def _record(kind, array):
    ledger[f"{kind}s"] += 1
    ledger[f"{kind}_bytes"] += array.nbytes


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, memory):
        if memory.dtype.kind not in "biufc" or not memory.dtype.isnative:
            raise ValueError(f"Unsupported dtype {memory.dtype}")
        self._memory = memory

    shape = property(lambda self: self._memory.shape)
    dtype = property(lambda self: self._memory.dtype)
    ndim = property(lambda self: self._memory.ndim)
    size = property(lambda self: self._memory.size)
    nbytes = property(lambda self: self._memory.nbytes)
    flags = property(
        lambda self: types.SimpleNamespace(c_contiguous=self._memory.flags.c_contiguous)
    )

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **_):
        return self

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return map(_wrap, self._memory)

    def __getitem__(self, index):
        return _wrap(self._memory[_unwrap(index)])

    def __setitem__(self, index, value):
        self._memory[_unwrap(index)] = _unwrap(value)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def get(self):
        _record("download", self)
        return self._memory.copy()

    def set(self, arr):
        if not isinstance(arr, np.ndarray) or (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise TypeError("set takes a NumPy array of the same shape and type")
        _record("upload", arr)
        self._memory[...] = arr

    def astype(self, dtype, copy=True):
        return _wrap(self._memory.astype(dtype, copy=copy))

    def copy(self):
        return _wrap(self._memory.copy())

    def reshape(self, *shape):
        return _wrap(self._memory.reshape(*shape))

    def transpose(self, *axes):
        return _wrap(self._memory.transpose(*axes))

    def swapaxes(self, axis1, axis2):
        return _wrap(self._memory.swapaxes(axis1, axis2))

    def take(self, indices, axis=None):
        return _wrap(np.ascontiguousarray(self._memory.take(_device(indices), axis)))

    def sort(self, axis=-1):
        self._memory.sort(axis)

    def cumsum(self, axis=None):
        return _wrap(self._memory.cumsum(axis))


_OPERATORS = (
    "add sub mul truediv floordiv and or iadd isub imul iand ior eq ne lt le gt ge abs invert"
)


def _add_method(name, function):
    setattr(ndarray, name, lambda *operands: _wrap(function(*map(_unwrap, operands))))


for _name in _OPERATORS.split():
    _add_method(f"__{_name}__", getattr(operator, f"__{_name}__"))
for _name in ["all", "any", "max", "min", "sum"]:
    setattr(
        ndarray, _name, lambda self, axis=None, *, _=_name: _wrap(getattr(self._memory, _)(axis))
    )


def empty(shape, dtype=float):
    memory = np.empty(shape, dtype)
    memory.reshape(-1).view(np.uint8)[...] = _POISON
    return ndarray(memory)


def zeros(shape, dtype=float):
    return ndarray(np.zeros(shape, dtype))


def full(shape, fill_value, dtype=None):
    return ndarray(np.full(shape, fill_value, dtype))


def arange(start, dtype=None):
    return ndarray(np.arange(start, dtype=dtype))


def where(condition, x, y):
    return _wrap(np.where(_device(condition), _unwrap(x), _unwrap(y)))


def flatnonzero(a):
    return _wrap(np.flatnonzero(_device(a)))


def unique(ar, *, return_counts):
    return tuple(map(_wrap, np.unique(_device(ar), return_counts=return_counts)))


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return _wrap(np.asarray(a._memory, dtype, order))
    uploaded = np.array(a, dtype, order=order)
    _record("upload", uploaded)
    return ndarray(uploaded.astype(uploaded.dtype.newbyteorder("=")))


def from_dlpack(array):
    return array.__dlpack__()


def ascontiguousarray(a):
    return _wrap(np.ascontiguousarray(_device(a)))


def broadcast_to(array, shape):
    return _wrap(np.broadcast_to(_device(array), shape))


def concatenate(tup, axis=0):
    return _wrap(np.concatenate([_device(a) for a in tup], axis))


def stack(tup):
    return _wrap(np.stack([_device(a) for a in tup]))


def rint(x, /):
    return _wrap(np.rint(_device(x)))


class RawKernel:
    def __init__(self, code, name, options=()):
        self._code, self._name = code, name

    def __call__(self, grid, block, args):
        ledger["launches"] += 1
        ledger[f"launches of {self._name}"] += 1
        kernels.launch(self._code, self._name, grid, block, [_argument(value) for value in args])


def _argument(value):
    """What CuPy would hand to the driver."""
    if isinstance(value, ndarray):
        return value._memory
    if type(value) in (bool, int, float) or isinstance(value, np.generic):
        return np.array(value)[()]
    raise kernels.KernelFault(f"a kernel cannot take {type(value)}")


class Device(contextlib.nullcontext):
    id = 0
    mem_info = property(lambda _: (TOTAL_MEMORY, TOTAL_MEMORY))

    def __init__(self, device=None):
        super().__init__()


class Stream(contextlib.nullcontext):
    def __init__(self, *, non_blocking=False):
        super().__init__()

    def synchronize(self):
        ledger["waits"] += 1


def get_current_stream():
    return Stream()


cuda = types.SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=get_current_stream,
    runtime=types.SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"emulator", "major": 0, "minor": 0},
    ),
)
__version__ = "stand-in"
