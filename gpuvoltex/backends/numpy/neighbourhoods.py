"""Comparing each voxel with its 26 neighbours."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import Bordered
from gpuvoltex.backends.numpy.jit import loop
from gpuvoltex.backends.numpy.simd import (
    LANES,
    advance,
    convert,
    load,
    maximum,
    pointer,
    some,
    splat,
    store,
    where,
)
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS, OUTSIDE

_NEIGHBOURS = NEIGHBOUR_COUNTS - 1


def count_neighbourhoods(quantized: Bordered, levels: int) -> NDArray[np.int64]:
    # The voxels outside are counted too, in a spare level, which is cheaper than a test.
    counts = np.zeros((quantized.volumes, levels - OUTSIDE, 2, NEIGHBOUR_COUNTS), np.int64)
    strides = np.concatenate([quantized.strides, -quantized.strides], dtype=np.int64)
    lanes = np.empty((3, LANES), np.int32)
    _count_neighbourhoods(quantized.flat, *quantized.extent, strides, lanes, counts)
    return counts[:, -OUTSIDE:]


@loop
def _count_neighbourhoods(
    flat: NDArray[np.int16],
    start: int,
    size: int,
    length: int,
    strides: NDArray[np.int64],
    lanes: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> None:
    steps = pointer(strides)
    alike_cells, gap_cells, gaps = pointer(lanes[0]), pointer(lanes[1]), pointer(lanes[2])
    for volume in range(len(counts)):
        levels, cells = advance(pointer(flat), start + volume * size), pointer(counts[volume])
        for first in range(0, length, LANES):
            level = load(levels, first)
            if not some(level != OUTSIDE):
                continue
            alike = absent = sums = splat(np.int16(0))
            for neighbour in range(_NEIGHBOURS):
                other = load(levels, first + steps[neighbour])
                alike += convert(other == level, np.int16)
                absent += convert(other == OUTSIDE, np.int16)
                sums += other
            present = _NEIGHBOURS - absent
            gap = present * level - (sums - absent * OUTSIDE)
            row = (convert(level, np.int32) - OUTSIDE) * (2 * NEIGHBOUR_COUNTS)
            store(alike_cells, 0, row + convert(alike, np.int32))
            store(gap_cells, 0, row + NEIGHBOUR_COUNTS + convert(present, np.int32))
            store(gaps, 0, convert(where(present == 0, 1, maximum(gap, 0 - gap)), np.int32))
            for index in range(LANES):
                cells[alike_cells[index]] += 1
                cells[gap_cells[index]] += gaps[index]
