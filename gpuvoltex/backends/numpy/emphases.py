"""The `EmphasisSums` that IBSI's matrices of runs, zones and dependences share."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import subroutine
from gpuvoltex.backends.numpy.logarithm import log2
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    add_to,
    advance,
    convert,
    lane_numbers,
    load,
    pointer,
    some,
    splat,
    store,
    store_all,
    total,
)


@subroutine
def emphasise(
    matrix: Pointer, pitch: int, sizes: NDArray[np.int64], room: NDArray[np.float64], out: Pointer
) -> None:
    """Sum an int64 matrix that has a row of levels for each size, and leave it all zeros.

    `room` holds three such rows.
    """
    by_level, by_small, by_large = pointer(room), pointer(room[pitch:]), pointer(room[2 * pitch :])
    for cell in range(3 * pitch):
        by_level[cell] = 0
    count = sizes_sum = size_squares = 0.0
    for row, size in enumerate(sizes):
        in_row, squared = splat(0.0), float(size) * size
        for first in range(0, pitch, LANES):
            counts = convert(load(matrix, row * pitch + first), np.float64)
            add_to(by_level, first, counts)
            add_to(by_small, first, counts * (1 / squared))
            add_to(by_large, first, counts * squared)
            in_row += counts
        count, sizes_sum = count + total(in_row), sizes_sum + total(in_row) * size
        size_squares += total(in_row) ** 2

    entropies = energies = size_variances = splat(0.0)
    for row, size in enumerate(sizes):
        cells, deviation = advance(matrix, row * pitch), size - sizes_sum / count
        for first in range(0, pitch, LANES):
            if some(load(cells, first) != 0):
                share = convert(load(cells, first), np.float64) / count
                entropies -= share * log2(share)
                energies += share * share
                size_variances += share * (deviation * deviation)
                store(cells, first, splat(np.int64(0)))

    small = large = dark = bright = small_dark = small_bright = large_dark = large_bright = splat(
        0.0
    )
    levels_sum = level_squares = level_variances = splat(0.0)
    for first in range(0, pitch, LANES):
        level, counts = lane_numbers() + (first + 1), load(by_level, first)
        smalls, larges, square = load(by_small, first), load(by_large, first), level * level
        inverse = 1 / square
        small, large = small + smalls, large + larges
        dark, bright = dark + counts * inverse, bright + counts * square
        small_dark, small_bright = small_dark + smalls * inverse, small_bright + smalls * square
        large_dark, large_bright = large_dark + larges * inverse, large_bright + larges * square
        levels_sum, level_squares = levels_sum + counts * level, level_squares + counts * counts
    for first in range(0, pitch, LANES):
        distance = lane_numbers() + (first + 1) - total(levels_sum) / count
        level_variances += distance * distance * load(by_level, first)
    means = small, large, dark, bright, small_dark, small_bright, large_dark, large_bright
    for index, terms in enumerate(means):
        out[index] = total(terms) / count
    spreads = total(level_variances) / count, total(size_variances), total(entropies)
    store_all(
        advance(out, len(means)),
        (count, total(level_squares), size_squares, *spreads, total(energies)),
    )
