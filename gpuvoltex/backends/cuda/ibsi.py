"""The launch code of the primitives on bordered volumes: runs, neighbourhoods and zones."""

import math

import cupy
import numpy as np

from gpuvoltex.backends.cuda import programs
from gpuvoltex.backends.cuda.launch import VolumeTable, chunked, chunks_of, constant, pieces
from gpuvoltex.backends.packed import Volumes, flat, layout_of
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS
from gpuvoltex.core.directions import DIRECTIONS, zone_links


def runs(quantized: Volumes, levels: int) -> Array:
    layout, longest = layout_of(quantized), max(quantized.shape[1:]) - 2
    counts = cupy.zeros((len(quantized), len(DIRECTIONS), levels, longest), np.int64)
    table = VolumeTable.of(layout, chunks_of(layout.sizes) * len(DIRECTIONS))
    programs.runs().launch_over("count_runs", table, quantized, levels, longest, counts)
    return counts


def neighbourhoods(quantized: Volumes, levels: int) -> Array:
    counts = cupy.zeros((len(quantized), levels, 2, NEIGHBOUR_COUNTS), np.int64)
    programs.neighbourhoods().launch_over(
        "count_neighbourhoods", chunked(quantized), quantized, levels, counts
    )
    return counts


def depths(morphological_mask: Volumes) -> Array:
    layout, program = layout_of(morphological_mask), programs.zones()
    found = flat(morphological_mask).copy()
    for axis in (2, 1, 0):
        blocks = pieces(layout.sizes // layout.shapes[:, axis], program.threads)
        program.launch_over("spread_depths", VolumeTable.of(layout, blocks), axis, found)
    return found


def zones(quantized: Volumes, levels: int, depths: Array | None) -> tuple[Array, Array, Array]:
    """Waits for the device after each round of joining, of which there are a handful."""
    program, table, size = programs.zones(), chunked(quantized), quantized.size
    jumps = math.ceil(math.log(layout_of(quantized).sizes.max(), programs.ZONE_JUMP))
    roots, parents = cupy.arange(size, dtype=np.int32), cupy.arange(size, dtype=np.int32)
    while True:
        unsettled = cupy.zeros(1, np.int32)
        links = constant(zone_links)
        program.launch_over("join_zones", table, quantized, links, roots, parents, unsettled)
        if not unsettled.get()[0]:
            break
        for _ in range(jumps):
            program.launch("find_roots", pieces(size, program.threads), parents, size, roots)
            parents, roots = roots, parents
        roots[...] = parents
    sizes, least, rows = cupy.zeros(size, np.int32), parents, cupy.empty(size, np.int32)
    least[...] = size
    program.launch_over(
        "measure_zones", table, quantized, roots, depths, levels, sizes, least, rows
    )
    firsts = cupy.flatnonzero(sizes)
    return rows.take(firsts), sizes.take(firsts), least.take(firsts)
