"""The launch code of each primitive. Only `value_stats` waits for the device."""

import math
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.cuda import programs
from gpuvoltex.backends.cuda.launch import CHUNK, WARP, chunked, pieces
from gpuvoltex.backends.protocol import VALUE_STATS, Bins, PerVolume, merge_value_stats
from gpuvoltex.core import windows
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.bm3d_profiles import BLOCK, CELL, GROUP, Profile, mirrored, padded_side
from gpuvoltex.core.constants import HARALICK, LANCZOS_FIRST_CHECK
from gpuvoltex.core.directions import DIRECTIONS, Offset, fits
from gpuvoltex.core.pattern_bins import PatternBins, rotation_table
from gpuvoltex.core.slabs import grown
from gpuvoltex.core.stencils import ELBP_BINS, ring_taps

_MOST_SPILLED_COUNTERS = 2**30


def probe() -> None:
    lanes = cupy.zeros(1, np.int32)
    programs.probe().launch("probe", 1, lanes)
    # Adding also tries CuPy's own kernels, which need headers that ours do not.
    if (lanes + lanes).get()[0] != 2 * programs.probe().threads:
        raise RuntimeError("it ran, but gave a wrong result")


def value_stats(values: Array, mask: Array | None) -> NDArray[np.float64]:
    blocks, size = chunked(values)
    found = cupy.empty((len(values), blocks // len(values), len(VALUE_STATS)), np.float64)
    programs.levels(values.dtype).launch("value_stats", blocks, values, mask, size, found)
    return merge_value_stats(found.get().swapaxes(0, 1))


def quantize(values: Array, mask: Array | None, bins: Bins) -> Array:
    blocks, size = chunked(values)
    table = cupy.asarray(bins.table(len(values)))
    quantized = cupy.empty(values.shape, np.int16)
    program = programs.levels(values.dtype)
    program.launch("quantize", blocks, values, mask, size, table, *bins.rule, quantized)
    return quantized


def rescale(values: Array, low: PerVolume, high: PerVolume) -> Array:
    blocks, size = chunked(values)
    ranges = cupy.asarray(np.stack([low, high], axis=1))
    unit = cupy.empty(values.shape, np.float32)
    programs.levels(values.dtype).launch("rescale", blocks, values, size, ranges, unit)
    return unit


def histogram(quantized: Array, levels: int) -> Array:
    blocks, size = chunked(quantized)
    counts = cupy.zeros((len(quantized), levels), np.int64)
    programs.cooccurrence(True).launch("histogram", blocks, quantized, size, levels, counts)
    return counts


def cooccurrence(
    quantized: Array, levels: int, offsets: tuple[Offset, ...], owned: int, symmetric: bool
) -> Array:
    volumes, *shape = quantized.shape
    # An offset with no pair becomes one just past the last plane, whose stride cannot overflow.
    steps = [offset if fits(offset, shape) else (shape[0], 0, 0) for offset in offsets]
    capacity = programs.TALLY_CELLS // levels**2
    rounds = pieces(len(offsets), min(capacity or programs.MOST_TOGETHER, programs.MOST_TOGETHER))
    together = pieces(len(offsets), rounds)
    blocks = volumes * pieces(owned * shape[1] * shape[2], CHUNK) * pieces(len(offsets), together)
    counts = cupy.zeros((volumes, len(offsets), levels, levels), np.int64)
    pairing = cupy.asarray(np.array(steps, np.int32)), len(offsets), together
    programs.cooccurrence(capacity > 0).launch(
        "count_pairs", blocks, quantized, *shape, owned, *pairing, levels, symmetric, counts
    )
    return counts


def haralick(counts: Array, mcc: bool, marginals: bool) -> Array:
    matrices, levels, _ = counts.shape
    lanczos = 4 * levels + 2 * (4 * levels + LANCZOS_FIRST_CHECK)
    work = cupy.empty((matrices, 5 * levels + mcc * lanczos), np.float64)
    width = len(HARALICK) + marginals * 3 * levels
    measures = cupy.empty((matrices, width), np.float64)
    program = programs.haralick(counts.dtype)
    program.launch("haralick", matrices, counts, levels, mcc, work, work.shape[1], measures, width)
    return measures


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


def gradient(unit: Array, planes: slice) -> tuple[Array, Array, Array]:
    volumes, depth, height, width = unit.shape
    program = programs.gradient()
    tiles = volumes * pieces(height, program.threads // WARP) * pieces(width, WARP)

    def run(kernel: str, source: Array, span: slice, *results: Array) -> None:
        count = span.stop - span.start
        blocks = tiles * pieces(count, programs.LINE_LENGTH)
        program.launch(kernel, blocks, source, depth, height, width, span.start, count, *results)

    smooth = cupy.empty(unit.shape, np.float32)
    shape = volumes, planes.stop - planes.start, height, width
    magnitude, azimuth, elevation = (cupy.empty(shape, np.float32) for _ in range(3))
    run("smooth", unit, grown(planes, 1, 1, depth), smooth)
    run("sobel", smooth, planes, magnitude, azimuth, elevation)
    return magnitude, azimuth, elevation


def denoise(images: Array, sigmas: PerVolume, profile: Profile) -> Array:
    noisy = images
    for axis, side in enumerate(images.shape[1:], start=1):
        if padded_side(side) > side:
            noisy = noisy.take(cupy.asarray(mirrored(side)), axis=axis)
    count, height, width = noisy.shape
    search, noise = cupy.asarray(profile.search), cupy.asarray(sigmas.astype(np.float32))

    rows, columns = ((side - BLOCK) // profile.step + 1 for side in (height, width))
    groups = cupy.empty((count, rows, columns, GROUP), np.uint16)
    span = (programs.MATCHING_STRIP - 1) * CELL
    strips = pieces(height - BLOCK + 1, span) * pieces(width - BLOCK + 1, span)
    blocks = count * strips * (CELL // profile.step) ** 2
    programs.matching(profile).launch("match_blocks", blocks, noisy, height, width, search, groups)

    blocks = (
        count * pieces(rows, programs.FILTERING_TILE) * pieces(columns, programs.FILTERING_TILE)
    )
    estimate = None
    for wiener in (False, True):
        stage = programs.filtering(profile, wiener)
        totals = cupy.zeros(noisy.shape, np.int64), cupy.zeros(noisy.shape, np.uint32)
        stage.launch(
            "filter_groups", blocks, noisy, estimate, height, width, groups, search, noise, *totals
        )
        estimate = cupy.empty(noisy.shape, np.float32)
        stage.launch(
            "subtract_noise", chunked(noisy)[0], noisy, height, width, *totals, noise, estimate
        )
    assert estimate is not None
    return cupy.ascontiguousarray(estimate[:, : images.shape[1], : images.shape[2]])


def elbp(images: Array, mask: Array | None, radius: int, group: int) -> Array:
    count, height, width = images.shape
    counts = cupy.zeros((count // group, *ELBP_BINS), np.int64)
    if min(height, width) > 2 * radius:
        program = programs.patterns()
        means = cupy.empty(count, np.float32)
        program.launch("region_means", count, images, mask, height * width, means)
        blocks = count * pieces((height - 2 * radius) * (width - 2 * radius), CHUNK)
        rings = radius, *map(cupy.asarray, ring_taps(radius, width))
        program.launch(
            "count_elbp", blocks, images, mask, height, width, means, *rings, group, counts
        )
    return counts


def _code(
    kernel: str, values: Array, mask: Array | None, radius: int, invariant: bool, *rest: Any
) -> None:
    volumes, *shape = values.shape
    blocks = volumes * pieces(math.prod(side - 2 * radius for side in shape), CHUNK)
    rotations = cupy.asarray(rotation_table()) if invariant else None
    programs.codes(values.dtype).launch(
        kernel, blocks, values, mask, *shape, radius, rotations, *rest
    )


def pattern_codes(values: Array, mask: Array | None, radius: int, invariant: bool) -> Array:
    codes = cupy.empty((len(values), *(side - 2 * radius for side in values.shape[1:])), np.uint32)
    _code("pattern_codes", values, mask, radius, invariant, codes)
    return codes


def count_pattern_bins(
    values: Array, mask: Array | None, radius: int, invariant: bool, pattern_bins: PatternBins
) -> Array:
    counts = cupy.zeros((len(values), len(pattern_bins) + 1), np.int64)
    table = cupy.asarray(pattern_bins.table)
    _code(
        "count_pattern_bins",
        values,
        mask,
        radius,
        invariant,
        table,
        table.shape[2],
        counts.shape[1],
        counts,
    )
    return counts
