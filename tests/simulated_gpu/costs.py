"""Counting what a job asks of the simulated GPU, and setting how much memory that has."""

import ctypes
from collections import defaultdict
from contextlib import contextmanager
from ctypes import c_char_p, c_uint64, c_void_p
from dataclasses import dataclass, field

import cupy

from tests.simulated_gpu.library import library


class KernelCosts(ctypes.Structure):
    """Instructions are PTX's, once for each warp. So are accesses, in lines of 128 bytes."""

    _fields_ = [
        (name, c_uint64)
        for name in (
            *("launches", "instructions", "bank_conflicts", "cache_lines"),
            *("blocks", "slot_tenths", "float64_slot_tenths", "shared_passes"),
        )
    ]


@dataclass
class Costs:
    launches: int = 0
    uploads: int = 0
    upload_bytes: int = 0
    downloads: int = 0
    download_bytes: int = 0
    waits: int = 0
    kernels: dict[str, KernelCosts] = field(default_factory=lambda: defaultdict(KernelCosts))


_TOTALS = [name for name in vars(Costs()) if name != "kernels"]
_counters = (c_uint64 * (len(_TOTALS) + 1)).in_dll(library, "counters")
_memory_limit = c_uint64.in_dll(library, "memory_limit")


def finish_all_work():
    for device in range(cupy.cuda.runtime.getDeviceCount()):
        cupy.cuda.Device(device).synchronize()


@contextmanager
def counted():
    """Gives the `Costs` of the block, which are filled in when it ends."""
    costs, before = Costs(), list(_counters)

    @ctypes.CFUNCTYPE(c_void_p, c_char_p)
    def costs_of(kernel):
        return ctypes.addressof(costs.kernels[kernel.decode()])

    hook = c_void_p.in_dll(library, "costs_of")
    hook.value = ctypes.cast(costs_of, c_void_p).value
    try:
        yield costs
    finally:
        hook.value = None
        for number, name in enumerate(_TOTALS):
            setattr(costs, name, _counters[number] - before[number])
        finish_all_work()


def pinned_bytes():
    return _counters[-1]


@contextmanager
def memory_limit(free_bytes):
    """Within the block, the current device has only this much more memory to give."""
    cupy.get_default_memory_pool().free_all_blocks()
    free, total = cupy.cuda.Device().mem_info
    _memory_limit.value = total - free + free_bytes
    try:
        yield
    finally:
        _memory_limit.value = total
