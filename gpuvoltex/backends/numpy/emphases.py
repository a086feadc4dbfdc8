"""The measures that IBSI's matrices of runs, zones and dependences share.

Both backends use this loop, on the few cells that are taken.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import loop

MEASURES = 17


@loop
def emphasise(
    rows: NDArray[np.int64],
    sizes: NDArray[np.int64],
    size_ranks: NDArray[np.int64],
    counts: NDArray[np.int64],
    levels: int,
    voxels: NDArray[np.float64],
    by_size: NDArray[np.float64],
    measures: NDArray[np.float64],
) -> None:
    """`by_size` is zeros, one for each rank, and `measures` is zeros of (matrices, 17)."""
    first = 0
    for matrix in range(len(measures)):
        stop, things, levels_sum, sizes_sum = first, 0.0, 0.0, 0.0
        while stop < len(rows) and rows[stop] < (matrix + 1) * levels:
            things += counts[stop]
            levels_sum += counts[stop] * (rows[stop] - matrix * levels + 1)
            sizes_sum += counts[stop] * sizes[stop]
            by_size[size_ranks[stop]] += counts[stop]
            stop += 1
        out, in_level = measures[matrix], 0.0
        for cell in range(first, stop):
            level, size = rows[cell] - matrix * levels + 1.0, float(sizes[cell])
            share, bright, large = counts[cell] / things, level * level, size * size
            dark, small = 1 / bright, 1 / large
            weights = small, large, dark, bright
            crossed = small * dark, small * bright, large * dark, large * bright
            for number, weight in enumerate(weights + crossed):
                out[number] += share * weight
            in_level += counts[cell]
            if cell + 1 == stop or rows[cell + 1] != rows[cell]:
                out[8], in_level = out[8] + in_level**2 / things, 0.0
            out[10] += by_size[size_ranks[cell]] ** 2 / things
            by_size[size_ranks[cell]] = 0
            out[13] += share * (level - levels_sum / things) ** 2
            out[14] += share * (size - sizes_sum / things) ** 2
            out[15] -= share * math.log2(share)
            out[16] += share * share
        out[9], out[11], out[12] = out[8] / things, out[10] / things, things / voxels[matrix]
        first = stop
