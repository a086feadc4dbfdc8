"""The launch code of each primitive. Once warm, only `value_stats` waits for the device."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.cuda import programs
from gpuvoltex.backends.cuda.gathering import resized
from gpuvoltex.backends.cuda.launch import WARP, VolumeTable, chunked, chunks_of, constant, pieces
from gpuvoltex.backends.packed import Layout, Volumes, layout_of, offsets_of, shaped_like
from gpuvoltex.backends.protocol import VALUE_STATS, Bins, PerVolume, merge_value_stats
from gpuvoltex.core import windows
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.bm3d_profiles import (
    BLOCK,
    CELL,
    GROUP,
    PROFILES,
    Profile,
    padded_side,
)
from gpuvoltex.core.constants import LANCZOS_FIRST_CHECK
from gpuvoltex.core.directions import DIRECTIONS, Offset, fits
from gpuvoltex.core.pattern_bins import PatternBins, rotation_table
from gpuvoltex.core.slabs import grown
from gpuvoltex.core.stencils import ELBP_BINS, ring_steps, ring_weights
from gpuvoltex.core.sums import MATRIX_SUMS

_MOST_SPILLED_COUNTERS = 2**30


def probe() -> None:
    lanes = cupy.zeros(1, np.int32)
    programs.probe().launch("probe", 1, lanes)
    # Adding also tries CuPy's own kernels, which need headers that ours do not.
    if (lanes + lanes).get()[0] != 2 * programs.probe().threads:
        raise RuntimeError("it ran, but gave a wrong result")


def value_stats(values: Volumes, mask: Volumes | None) -> NDArray[np.float64]:
    table = chunked(values)
    found = cupy.empty((table.blocks, len(VALUE_STATS)), np.float64)
    programs.levels(values.dtype).launch_over("value_stats", table, values, mask, found)
    return merge_value_stats(found.get(), table.first_blocks[:-1])


def _empty_like(volumes: Volumes, dtype: Any) -> Volumes:
    return shaped_like(volumes, cupy.empty(volumes.size, dtype))


def quantize(values: Volumes, mask: Volumes | None, bins: Bins) -> Volumes:
    quantized, edges = _empty_like(values, np.int16), cupy.asarray(bins.table(len(values)))
    programs.levels(values.dtype).launch_over(
        "quantize", chunked(values), values, mask, edges, *bins.rule, quantized
    )
    return quantized


def rescale(values: Volumes, low: PerVolume, high: PerVolume) -> Volumes:
    unit, ranges = _empty_like(values, np.float32), cupy.asarray(np.stack([low, high], axis=1))
    programs.levels(values.dtype).launch_over("rescale", chunked(values), values, ranges, unit)
    return unit


def histogram(quantized: Volumes, levels: int) -> Array:
    counts = cupy.zeros((len(quantized), levels), np.int64)
    programs.cooccurrence(True).launch_over(
        "histogram", chunked(quantized), quantized, levels, counts
    )
    return counts


def cooccurrence(
    quantized: Volumes,
    levels: int,
    offsets: tuple[Offset, ...],
    owned: int,
    symmetric: bool,
    spare: int = 0,
) -> Array:
    """Each volume also gets so many `spare` matrices of zeros."""
    layout, shape = layout_of(quantized), quantized.shape[1:]
    # An offset with no pair becomes one just past the last plane, which fits 32 bits.
    steps = [offset if fits(offset, shape) else (shape[0], 0, 0) for offset in offsets]
    capacity = programs.TALLY_CELLS // levels**2
    rounds = pieces(len(offsets), min(capacity or programs.MOST_TOGETHER, programs.MOST_TOGETHER))
    together = pieces(len(offsets), rounds)
    depth, height, width = layout.shapes.T
    blocks = chunks_of(depth.clip(max=owned) * height * width) * pieces(len(offsets), together)
    counts = cupy.zeros((len(quantized), len(offsets) + spare, levels, levels), np.int64)
    pairing = cupy.asarray(np.array(steps, np.int32)), len(offsets), together
    programs.cooccurrence(capacity > 0).launch_over(
        "count_pairs",
        VolumeTable.of(layout, blocks),
        quantized,
        owned,
        *pairing,
        levels,
        symmetric,
        counts.shape[1],
        counts,
    )
    return counts


def matrix_sums(counts: Array, mcc: bool, tops: NDArray[np.int64] | None = None) -> Array:
    own_tops = None if tops is None else cupy.asarray(tops.astype(np.int32))
    matrices, levels, _ = counts.shape
    lanczos = 4 * levels + 2 * (4 * levels + LANCZOS_FIRST_CHECK)
    work = cupy.empty((matrices, 5 * levels + mcc * lanczos), np.float64)
    sums = cupy.empty((matrices, MATRIX_SUMS), np.float64)
    programs.matrix_sums(counts.dtype).launch(
        "matrix_sums", matrices, counts, levels, own_tops, mcc, work, work.shape[1], sums
    )
    return sums


def window_sums(
    quantized: Array, levels: int, planes: slice, radius: int, measures: tuple[int, ...]
) -> Array:
    volumes, _, height, width = quantized.shape
    count = planes.stop - planes.start
    sums = cupy.zeros((len(measures) + 1, volumes, count, height, width), np.float32)
    counters = windows.counters(levels, measures)
    shared = 0 < counters <= programs.WINDOW_COUNTERS
    blocks, spilled = pieces(volumes * count * width, WARP), None
    if counters and not shared:
        capacity = min(_MOST_SPILLED_COUNTERS, cupy.cuda.Device().mem_info[0] // 8)
        blocks = min(blocks, max(capacity // (counters * WARP), 1))
        spilled = cupy.empty((blocks, counters, WARP), np.uint16)
    tables = (
        np.array(DIRECTIONS, np.int32),
        *windows.tables(levels, radius),
        windows.slots(measures),
    )
    programs.windows(shared).launch(
        "window_sums", blocks, quantized, *quantized.shape, planes.start, count, levels, radius,
        *map(cupy.asarray, tables), len(measures), counters, blocks, spilled, sums,
    )  # fmt: skip
    return sums


def gradient(unit: Volumes, planes: slice) -> tuple[Volumes, Volumes, Volumes]:
    layout, program = layout_of(unit), programs.gradient()
    depth, height, width = layout.shapes.T
    tiles = pieces(height, program.threads // WARP) * pieces(width, WARP)
    output = Layout(np.column_stack([depth.clip(max=planes.stop) - planes.start, height, width]))

    def run(kernel: str, source: Volumes, span: slice, *results: Array) -> None:
        blocks = tiles * pieces(depth.clip(max=span.stop) - span.start, programs.LINE_LENGTH)
        table = VolumeTable.of(layout, blocks, output.starts[:-1])
        program.launch_over(kernel, table, source, span.start, span.stop, *results)

    smooth = cupy.empty(unit.size, np.float32)
    results = [cupy.empty(int(output.starts[-1]), np.float32) for _ in range(3)]
    run("smooth", unit, grown(planes, 1, 1, unit.shape[1]), smooth)
    run("sobel", smooth, planes, *results)
    magnitude, azimuth, elevation = map(output.holding, results)
    return magnitude, azimuth, elevation


def denoise(volumes: Volumes, sigmas: PerVolume, profile: Profile) -> Volumes:
    shapes = layout_of(volumes).shapes
    layout = Layout(np.column_stack([shapes[:, 0], padded_side(shapes[:, 1:])]))
    is_padded = (layout.shapes > shapes).any()
    noisy = resized(volumes, layout.shapes) if is_padded else volumes
    depth, sides = layout.shapes[:, 0], layout.shapes[:, 1:]
    search, noise = constant(_search, profile.name), cupy.asarray(sigmas.astype(np.float32))

    grid = (sides - BLOCK) // profile.step + 1
    first_groups = offsets_of(depth * grid.prod(axis=1))
    groups = cupy.empty((int(first_groups[-1]), GROUP), np.uint16)
    strips = pieces(sides - BLOCK + 1, (programs.MATCHING_STRIP - 1) * CELL).prod(axis=1)
    table = VolumeTable.of(layout, depth * strips * (CELL // profile.step) ** 2, first_groups[:-1])
    programs.matching(profile).launch_over("match_blocks", table, noisy, search, groups)

    blocks = depth * pieces(grid, programs.FILTERING_TILE).prod(axis=1)
    tiles, chunks = VolumeTable.of(layout, blocks, first_groups[:-1]), chunked(noisy)
    estimate = None
    for wiener in (False, True):
        stage = programs.filtering(profile, wiener)
        totals = cupy.zeros(noisy.size, np.int64), cupy.zeros(noisy.size, np.uint32)
        stage.launch_over("filter_groups", tiles, noisy, estimate, groups, search, noise, *totals)
        estimate = _empty_like(noisy, np.float32)
        stage.launch_over("subtract_noise", chunks, noisy, *totals, noise, estimate)
    return resized(estimate, shapes) if is_padded else estimate


def _search(profile: str) -> NDArray[Any]:
    return PROFILES[profile].search


def elbp(volumes: Volumes, mask: Volumes | None, radius: int) -> Array:
    layout, program = layout_of(volumes), programs.patterns()
    depth, coded = layout.shapes[:, 0], (layout.shapes[:, 1:] - 2 * radius).clip(min=0).prod(axis=1)
    counts = cupy.zeros((len(volumes), *ELBP_BINS), np.int64)
    if not coded.any():
        return counts
    firsts = offsets_of(depth)
    means = cupy.empty(int(firsts[-1]), np.float32)
    program.launch_over(
        "region_means", VolumeTable.of(layout, depth, firsts[:-1]), volumes, mask, means
    )
    table = VolumeTable.of(layout, depth * chunks_of(coded), firsts[:-1])
    rings = radius, constant(ring_steps, radius), constant(ring_weights, radius)
    program.launch_over("count_elbp", table, volumes, mask, means, *rings, counts)
    return counts


def _code(
    kernel: str, values: Volumes, mask: Volumes | None, radius: int, invariant: bool, *rest: Any
) -> None:
    layout = layout_of(values)
    table = VolumeTable.of(layout, chunks_of((layout.shapes - 2 * radius).clip(min=0).prod(axis=1)))
    rotations = constant(rotation_table) if invariant else None
    programs.codes(values.dtype).launch_over(kernel, table, values, mask, radius, rotations, *rest)


def pattern_codes(values: Array, mask: Array | None, radius: int, invariant: bool) -> Array:
    codes = cupy.empty((len(values), *(side - 2 * radius for side in values.shape[1:])), np.uint32)
    _code("pattern_codes", values, mask, radius, invariant, codes)
    return codes


def count_pattern_bins(
    values: Volumes, mask: Volumes | None, radius: int, invariant: bool, pattern_bins: PatternBins
) -> Array:
    counts = cupy.zeros((len(values), len(pattern_bins) + 1), np.int64)
    bins = cupy.asarray(pattern_bins.table), pattern_bins.table.shape[2], counts.shape[1]
    _code("count_pattern_bins", values, mask, radius, invariant, *bins, counts)
    return counts
