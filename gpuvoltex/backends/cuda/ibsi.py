"""The launch code of the primitives on bordered volumes: runs, neighbourhoods and zones."""

import math

import cupy
import numpy as np

from gpuvoltex.backends.bordered import Bordered
from gpuvoltex.backends.cuda import programs
from gpuvoltex.backends.cuda.launch import CHUNK, pieces
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS
from gpuvoltex.core.directions import zone_links


def _chunks(volumes: Bordered) -> int:
    return volumes.volumes * pieces(volumes.length, CHUNK)


def runs(quantized: Bordered, levels: int) -> Array:
    strides, longest = cupy.asarray(quantized.strides), max(quantized.shape)
    counts = cupy.zeros((quantized.volumes, len(strides), levels, longest), np.int64)
    given = quantized.flat, *quantized.extent, strides, levels, longest
    programs.runs().launch("count_runs", _chunks(quantized) * len(strides), *given, counts)
    return counts


def neighbourhoods(quantized: Bordered, levels: int) -> Array:
    counts = cupy.zeros((quantized.volumes, levels, 2, NEIGHBOUR_COUNTS), np.int64)
    given = quantized.flat, *quantized.extent, cupy.asarray(quantized.strides), levels
    programs.neighbourhoods().launch("count_neighbourhoods", _chunks(quantized), *given, counts)
    return counts


def depths(morphological_mask: Bordered) -> Array:
    program, found = programs.zones(), morphological_mask.flat.copy()
    for side, stride in zip(
        morphological_mask.sides[::-1], morphological_mask.axis_strides[::-1], strict=True
    ):
        lines = morphological_mask.volumes * morphological_mask.size // side
        blocks = pieces(lines, program.threads)
        program.launch(
            "spread_depths", blocks, found, morphological_mask.start, lines, side, stride
        )
    return found


def zones(quantized: Bordered, levels: int, depths: Array | None) -> tuple[Array, Array, Array]:
    """Waits for the device after each round of joining, of which there are a handful."""
    program, flat = programs.zones(), quantized.flat
    blocks = pieces(flat.size, program.threads)
    tables = cupy.asarray(quantized.strides), cupy.asarray(zone_links())
    roots, parents = cupy.arange(flat.size, dtype=np.int32), cupy.arange(flat.size, dtype=np.int32)
    while True:
        unsettled = cupy.zeros(1, np.int32)
        program.launch("join_zones", blocks, flat, flat.size, *tables, roots, parents, unsettled)
        if not unsettled.get()[0]:
            break
        for _ in range(math.ceil(math.log(flat.size, programs.ZONE_JUMP))):
            program.launch("find_roots", blocks, parents, flat.size, roots)
            parents, roots = roots, parents
        roots[...] = parents
    sizes, least = cupy.zeros(flat.size, np.int32), parents
    least[...] = flat.size
    program.launch("measure_zones", blocks, flat, flat.size, roots, depths, sizes, least)
    firsts = cupy.flatnonzero(sizes)
    rows = (firsts - quantized.start) // quantized.size * levels + flat.take(firsts)
    return rows.astype(np.int32), sizes.take(firsts), least.take(firsts)
