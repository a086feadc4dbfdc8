"""The `numpy` backend. Each primitive runs on one thread; `map` spreads slabs over the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gpuvoltex.backends.numpy import (
    bm3d,
    codes,
    cooccurrence,
    gradient,
    haralick,
    levels,
    neighbourhoods,
    patterns,
    runs,
    windows,
    zones,
)
from gpuvoltex.backends.protocol import Item, Result
from gpuvoltex.backends.sizes import BYTES_PER_VOXEL, Sized
from gpuvoltex.core.arrays import Array, to_host, working_dtype
from gpuvoltex.core.constants import MAX_SLICE_PIXELS
from gpuvoltex.core.threads import free_threads, get_num_threads, threaded_map

_SLAB = 2**22


@dataclass(frozen=True)
class NumpyBackend(Sized):
    threads: int

    name: ClassVar[str] = "numpy"
    xp: ClassVar[Any] = np
    most_samples: ClassVar[int] = 2**10
    best_batch = 2**20
    best_slab = _SLAB

    @classmethod
    def for_memory(cls, memory: int) -> "NumpyBackend":
        """Half of the memory is for work: with little of it, fewer threads, then thinner slabs."""
        voxels = memory // 2 // BYTES_PER_VOXEL
        threads = min(get_num_threads(), max(2 * voxels // _SLAB, 1))
        return cls(min(voxels // threads, MAX_SLICE_PIXELS), memory, threads)

    def within(self, max_voxels: int) -> "NumpyBackend":
        return replace(self, max_voxels=max_voxels)

    def n_workers(self) -> int:
        return min(self.threads, free_threads())

    def map(self, function: Callable[[Item], Result], slabs: Iterable[Item]) -> Iterator[Result]:
        return threaded_map(function, slabs, self.n_workers())

    def overlap(
        self, function: Callable[[Item], Result], batches: Iterable[Item]
    ) -> Iterator[Result]:
        return self.map(function, batches)

    def asarray(self, array: Array, dtype: Any = None) -> Array:
        return np.require(to_host(array), dtype or working_dtype(array.dtype), ["C", "A", "E"])

    keep = asarray

    def stack(self, volumes: Sequence[Array], dtype: Any) -> Array:
        batch = np.empty((len(volumes), *volumes[0].shape), dtype)
        for slot, volume in zip(batch, volumes, strict=True):
            slot[...] = to_host(volume)
        return batch

    def cut(self, volume: Array, corners: NDArray[np.intp], shape: tuple[int, ...]) -> Array:
        return np.ascontiguousarray(sliding_window_view(volume, shape)[*corners.T])

    value_stats = staticmethod(levels.value_stats)
    quantize = staticmethod(levels.quantize)
    rescale = staticmethod(levels.rescale)
    histogram = staticmethod(levels.histogram)
    cooccurrence = staticmethod(cooccurrence.count_pairs)
    haralick = staticmethod(haralick.measure)
    runs = staticmethod(runs.count_runs)
    neighbourhoods = staticmethod(neighbourhoods.count_neighbourhoods)
    depths = staticmethod(zones.depths)
    zones = staticmethod(zones.find_zones)
    window_sums = staticmethod(windows.window_sums)
    gradient = staticmethod(gradient.gradient)
    denoise = staticmethod(bm3d.denoise)
    elbp = staticmethod(patterns.count_elbp)
    pattern_codes = staticmethod(codes.pattern_codes)
    count_pattern_bins = staticmethod(codes.count_pattern_bins)
