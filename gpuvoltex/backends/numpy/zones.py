"""Zones of one level, by union-find in one pass, and each voxel's depth in its region.

Only the zones' sizes and depths are wanted, so no volume of labels is made: a library's labelling
alone takes longer than all of this.
"""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import Bordered
from gpuvoltex.backends.numpy.jit import frozen, inline, loop
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    advance,
    first_bit,
    lane_bits,
    load,
    minimum,
    pointer,
    splat,
    store,
    where,
)
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import DIRECTIONS, zone_links

_EARLIER = len(DIRECTIONS)
_CHUNK = 32 * LANES
_DEEPEST = 2**14
Integers = NDArray[np.int32]


def depths(morphological_mask: Bordered) -> NDArray[np.int16]:
    found = morphological_mask.flat * np.int16(_DEEPEST)
    _spread(
        found,
        morphological_mask.start,
        morphological_mask.volumes * morphological_mask.size,
        *morphological_mask.axis_strides[:2],
    )
    return found


@loop
def _spread(depths: NDArray[np.int16], start: int, size: int, plane: int, row: int) -> None:
    here = advance(pointer(depths), start)
    before = after = 0
    for ahead in range(size):
        here[ahead] = before = min(here[ahead], before + 1)
        here[size - 1 - ahead] = after = min(here[size - 1 - ahead], after + 1)
    for stride in (row, plane):
        for at in range(0, size, LANES):
            store(here, at, minimum(load(here, at), load(here, at - stride) + 1))
        for at in range(size - LANES, -LANES, -LANES):
            store(here, at, minimum(load(here, at), load(here, at + stride) + 1))


def find_zones(
    quantized: Bordered, levels: int, depths: NDArray[np.int16] | None
) -> tuple[Integers, Integers, Integers]:
    # Every voxel may start a zone, but only the pages of those that do are touched.
    parents, rows, sizes, least = np.empty((4, quantized.volumes * quantized.length + 1), np.int32)
    recent = np.empty(2 ** quantized.start.bit_length(), np.int32)
    count = _find_zones(
        quantized.flat,
        np.empty(0, np.int16) if depths is None else depths,
        quantized.volumes,
        *quantized.extent,
        levels,
        np.append(quantized.strides, 0),
        frozen(zone_links()),
        np.empty(_CHUNK, np.int16),
        np.empty((_CHUNK * _EARLIER, 2), np.int32),
        recent,
        (parents, rows, sizes, least),
    )
    return rows[:count], sizes[:count], least[:count]


@inline
def _root(parents: Pointer, zone: int) -> int:
    # Most paths are this short, and steps that always run are cheaper than a test.
    root = parents[parents[parents[zone]]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[zone] = root
    return root


@loop
def _find_zones(
    flat: NDArray[np.int16],
    depths: NDArray[np.int16],
    volumes: int,
    start: int,
    size: int,
    length: int,
    level_count: int,
    strides: NDArray[np.int64],
    links: NDArray[np.uint16],
    patterns: NDArray[np.int16],
    meetings: Integers,
    recent: Integers,
    zones: tuple[Integers, Integers, Integers, Integers],
) -> int:
    """`recent` is a ring of the latest voxels' zones. The last stride is 0, for a new zone."""
    parents, rows = pointer(zones[0]), pointer(zones[1])
    sizes, least = pointer(zones[2]), pointer(zones[3])
    levels = pointer(flat)
    steps = pointer(strides)
    alike = pointer(patterns)
    met = pointer(meetings)
    zone_at, ring, count = pointer(recent), len(recent) - 1, 0
    for volume in range(volumes):
        stop = start + volume * size + length
        for first in range(stop - length, stop, _CHUNK):
            meeting = 0
            for at in range(first, min(first + _CHUNK, stop), LANES):
                level = load(levels, at)
                inside = lane_bits(level != OUTSIDE)
                if not inside:
                    continue
                pattern = splat(np.int16(0))
                for bit in range(_EARLIER):
                    pattern |= where(
                        load(levels, at - steps[bit]) == level, splat(np.int16(1 << bit)), 0
                    )
                store(alike, 0, pattern)
                while inside:
                    voxel = at + first_bit(inside)
                    inside &= inside - 1
                    joined = np.int64(pointer(links)[alike[voxel - at]])
                    # A new zone is made ready, and kept only if there is none to join.
                    zone_at[voxel & ring] = parents[count] = count
                    rows[count], sizes[count] = volume * level_count + levels[voxel], 0
                    zone = zone_at[voxel - steps[first_bit(joined | 1 << _EARLIER)] & ring]
                    zone_at[voxel & ring] = zone
                    sizes[zone] += 1
                    if depths.size:
                        least[count] = _DEEPEST
                        least[zone] = min(least[zone], pointer(depths)[voxel])
                    count += joined == 0
                    while True:
                        joined &= joined - 1
                        other = zone_at[voxel - steps[first_bit(joined | 1 << _EARLIER)] & ring]
                        met[meeting], met[meeting + 1] = zone, other
                        meeting += 2 * (other != zone)
                        if not joined & joined - 1:
                            break
            for pair in range(0, meeting, 2):
                one, other = _root(parents, met[pair]), _root(parents, met[pair + 1])
                parents[max(one, other)] = min(one, other)

    for zone in range(count - 1, -1, -1):  # A parent comes before its children.
        parent = parents[zone]
        sizes[parent] += sizes[zone] * (parent != zone)
        if depths.size:
            least[parent] = min(least[parent], least[zone])
    kept = 0
    for zone in range(count):
        rows[kept], sizes[kept] = rows[zone], sizes[zone]
        if depths.size:
            least[kept] = least[zone]
        kept += parents[zone] == zone
    return kept
