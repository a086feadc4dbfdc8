"""The measures of a window that are sums over its pairs, by running sums along z and y.

Every term is a whole multiple of one unit, so float64 adds and takes it away with no rounding.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    Vectors,
    add_to,
    advance,
    convert,
    load,
    maximum,
    padded,
    pointer,
    some,
    where,
)
from gpuvoltex.core import windows
from gpuvoltex.core.constants import MAX_WINDOW_RADIUS, OUTSIDE

_MARGIN = padded(MAX_WINDOW_RADIUS)
_ROUNDER = 2.0**14
"""Adding it rounds a number to 2⁻³⁸, at which the largest window's sum is still exact."""
Slots = NDArray[np.int32]


def window_sums(
    quantized: NDArray[np.int16], planes: slice, radii: windows.Radii, measures: tuple[str, ...]
) -> NDArray[np.float32]:
    volumes, depth, height, width = quantized.shape
    terms, pitch = windows.terms_for(measures), padded(width)
    bordered = np.full((volumes, depth + 2, height + 2, pitch + 2), OUTSIDE, np.int16)
    bordered[:, 1:-1, 1:-1, 1 : width + 1] = quantized
    sums = scratch((len(measures) + 1, volumes, planes.stop - planes.start, height, pitch))
    _window_sums(
        bordered,
        planes.start,
        radii,
        windows.directions_within(radii).astype(np.int64),
        windows.slots(windows.TERMS, terms),
        windows.slots(tuple(windows.OF_SUMS), measures),
        scratch((height + 1, len(terms), pitch), np.float64),
        scratch((len(terms), pitch + 2 * _MARGIN), np.float64),
        sums,
    )
    return sums[..., :width]


@inline
def starts(radius: int, step: int) -> tuple[int, int]:
    """Along one axis, the first and the last of a window's voxels whose partner is in it too."""
    return max(-step, 0) - radius, radius - max(step, 0)


@inline
def _terms(voxels: Pointer, x: int, stride: int) -> Vectors:
    one, other = load(voxels, x), load(voxels, x + stride)
    is_pair = (one | other) != OUTSIDE
    total = convert(where(is_pair, one + other, 0), np.float64)
    difference = convert(where(is_pair, maximum(one - other, other - one), 0), np.float64)
    pair, square = convert(is_pair, np.float64), difference * difference
    return pair, total, total * total, difference, square, pair / (1 + square) + _ROUNDER - _ROUNDER


@inline
def _move_along_z(
    entering: Pointer, leaving: Pointer, stride: int, pitch: int, terms: Pointer, row: Pointer
) -> None:
    for x in range(0, pitch, LANES):
        gained, lost = _terms(entering, x, stride), _terms(leaving, x, stride)
        for term in range(len(gained)):
            if terms[term] >= 0:
                add_to(row, terms[term] * pitch + x, gained[term] - lost[term])


@inline
def _along_x(lines: NDArray[np.float64], slot: int, x: int, reach: tuple[int, int]) -> Vector:
    line = advance(pointer(lines), max(slot, 0) * lines.shape[1] + _MARGIN + x)
    found = load(line, reach[0])
    for offset in range(reach[0] + 1, reach[1] + 1 if slot >= 0 else reach[0]):
        found += load(line, offset)
    return found


@inline
def _measures(lines: NDArray[np.float64], terms: Pointer, x: int, reach: Any) -> Any:
    pairs, sums = _along_x(lines, terms[0], x, reach), _along_x(lines, terms[1], x, reach)
    differences = _along_x(lines, terms[3], x, reach)
    sum_variance = pairs * _along_x(lines, terms[2], x, reach) - sums * sums
    contrast = pairs * _along_x(lines, terms[4], x, reach)
    share, spread = 1 / pairs, sum_variance + contrast
    square = share * share
    return pairs, (
        where(spread != 0, (sum_variance - contrast) / spread, 1),
        contrast * square,
        _along_x(lines, terms[5], x, reach) * share,
        spread * square * 0.25,
        sums * share + 2,  # The formulas number levels from 1.
        sum_variance * square,
        (contrast - differences * differences) * square,
    )


@loop
def _window_sums(
    bordered: NDArray[np.int16],
    first_plane: int,
    radii: windows.Radii,
    directions: NDArray[np.int64],
    term_slots: Slots,
    measure_slots: Slots,
    columns: NDArray[np.float64],
    lines: NDArray[np.float64],
    sums: NDArray[np.float32],
) -> None:
    """`columns` has each voxel's sums along z, and last a row of zeros. `lines` adds those up."""
    layers, volumes, planes, height, pitch = sums.shape
    depth, row = bordered.shape[1] - 2, bordered.shape[3]
    plane, layer, terms = bordered.shape[2] * row, sums[0].size, pointer(term_slots)
    for job in range(volumes * len(directions)):
        volume, (dz, dy, dx) = job // len(directions), directions[job % len(directions)]
        voxels = advance(pointer(bordered[volume]), plane + row + 1)
        (near, far), (top, bottom) = starts(radii[0], dz), starts(radii[1], dy)
        stride, lowest = dz * plane + dy * row + dx, max(first_plane + near, 0)
        columns[:] = 0
        for z in range(lowest - far, first_plane + planes):
            # Plane -1 is all outside, so it stands for one that is not there.
            entering = advance(voxels, (z + far if z + far < depth else -1) * plane)
            leaving = advance(voxels, (z + near - 1 if z + near > lowest else -1) * plane)
            lines[:] = 0
            for y in range(-bottom, height):
                gained = pointer(columns[min(y + bottom, height)])
                if y + bottom < height:
                    at = (y + bottom) * row
                    faces = advance(entering, at), advance(leaving, at)
                    _move_along_z(*faces, stride, pitch, terms, gained)
                if z < first_plane:
                    continue
                lost = pointer(columns[y + top - 1 if y + top > 0 else height])
                for term in range(len(lines)):
                    line = advance(pointer(lines[term]), _MARGIN)
                    for x in range(0, pitch, LANES):
                        at = term * pitch + x
                        add_to(line, x, load(gained, at) - load(lost, at))
                out = pointer(sums[0, volume, z - first_plane, max(y, 0)])
                for x in range(0, pitch if y >= 0 else 0, LANES):
                    inside = load(voxels, z * plane + y * row + x) != OUTSIDE
                    if not some(inside):
                        continue
                    pairs, measures = _measures(lines, terms, x, starts(radii[2], dx))
                    counts = inside & (pairs > 0)
                    for number in range(len(measures)):
                        if measure_slots[number] >= 0:
                            value = where(counts, convert(measures[number], np.float32), 0)
                            add_to(out, measure_slots[number] * layer + x, value)
                    add_to(out, (layers - 1) * layer + x, convert(counts, np.float32))
