"""The joint histogram of the extended local binary patterns, a vector of pixels at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import flags, frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    Vectors,
    advance,
    align_stack,
    convert,
    load,
    pointer,
    some,
    splat,
    store,
    total,
    where,
)
from gpuvoltex.backends.numpy.twins import TWIN_LANES, load_twins
from gpuvoltex.core.constants import TIE
from gpuvoltex.core.stencils import (
    ELBP_BINS,
    NON_UNIFORM,
    RING_SAMPLES,
    RIU2_CODES,
    ring_steps,
    ring_weights,
)

_BINS = math.prod(ELBP_BINS)
_COPIES = 4
_RING_TAPS = 4 * RING_SAMPLES
_ZEROS = np.zeros(TWIN_LANES, np.float32)
_LANE_NUMBERS = np.arange(TWIN_LANES, dtype=np.int32)


def count_elbp(
    images: NDArray[np.float32], mask: NDArray[np.bool_] | None, radius: int, group: int
) -> NDArray[np.int64]:
    count, height, width = images.shape
    counts = np.zeros((count // group, *ELBP_BINS), np.int64)
    if min(height, width) > 2 * radius:
        # Copies with spare zeros at the end, so that the last vector may run over.
        capacity = (height * width + TWIN_LANES,)
        work = (
            scratch(capacity),
            np.zeros(capacity, np.uint8),
            scratch((height * (width + TWIN_LANES),), np.int32),
        )
        copies = np.zeros((_COPIES, _BINS + 1), np.int64)
        rows, columns = ring_steps(radius)
        taps = rows * np.int32(width) + columns, ring_weights(radius)
        _count(frozen(images), flags(mask), radius, *taps, *work, copies, counts)
    return counts


@inline
def _between(pixels: Pointer, offsets: Pointer, weights: Pointer, sample: int) -> Vector:
    value = load_twins(pointer(_ZEROS), 0)
    for tap in range(4 * sample, 4 * sample + 4):
        value += load_twins(pixels, offsets[tap]) * weights[tap]
    return value


@inline
def _ring(pixels: Pointer, offsets: Pointer, weights: Pointer) -> Vectors:
    return (
        load_twins(pixels, offsets[0]),
        _between(pixels, offsets, weights, 1),
        load_twins(pixels, offsets[8]),
        _between(pixels, offsets, weights, 3),
        load_twins(pixels, offsets[16]),
        _between(pixels, offsets, weights, 5),
        load_twins(pixels, offsets[24]),
        _between(pixels, offsets, weights, 7),
    )


@inline
def _riu2(samples: Vectors, references: Vectors) -> Vector:
    ones = transitions = convert(load_twins(pointer(_ZEROS), 0), np.int32)
    before = convert(samples[-1] - references[-1] >= -TIE, np.int32)
    for n in range(RING_SAMPLES):
        bit = convert(samples[n] - references[n] >= -TIE, np.int32)
        ones += bit
        transitions += bit ^ before
        before = bit
    return where(transitions <= 2, ones, NON_UNIFORM)


@inline
def _joint_code(pixels: Pointer, offsets: Pointer, weights: Pointer, slice_mean: float) -> Vector:
    outer = _ring(pixels, offsets, weights)
    inner = _ring(pixels, advance(offsets, _RING_TAPS), advance(weights, _RING_TAPS))
    half = (outer[0] + outer[1]) + (outer[2] + outer[3])
    mean = (half + ((outer[4] + outer[5]) + (outer[6] + outer[7]))) * (1 / RING_SAMPLES)
    centre = convert(load_twins(pixels, 0) - slice_mean >= -TIE, np.int32)
    neighbours = _riu2(outer, (mean, mean, mean, mean, mean, mean, mean, mean))
    return (centre * RIU2_CODES + neighbours) * RIU2_CODES + _riu2(outer, inner)


@inline
def _region_mean(pixels: Pointer, inside: Pointer, size: int) -> float:
    sums, counts = splat(0.0), splat(np.int32(0))
    for index in range(0, size, LANES):
        chosen = convert(load(inside, index), np.int32) != 0
        sums += convert(where(chosen, load(pixels, index), 0), np.float64)
        counts += convert(chosen, np.int32)
    return np.float32(total(sums) / total(counts))  # type: ignore[return-value]


@loop
def _count(
    images: NDArray[np.float32],
    mask: NDArray[np.uint8],
    radius: int,
    offsets: NDArray[np.int32],
    weights: NDArray[np.float32],
    image_copy: NDArray[np.float32],
    mask_copy: NDArray[np.uint8],
    code_list: NDArray[np.int32],
    copies: NDArray[np.int64],
    counts: NDArray[np.int64],
) -> None:
    align_stack()
    count, height, width = images.shape
    size, group = height * width, count // len(counts)
    pixels, inside, codes = pointer(image_copy), pointer(mask_copy), pointer(code_list)
    tally = pointer(copies)
    for image in range(count):
        for index in range(size):
            pixels[index] = pointer(images)[image * size + index]
        for index in range(size):
            inside[index] = pointer(mask)[image * size + index] if mask.size else 1
        mean = _region_mean(pixels, inside, size)
        listed = 0
        for y in range(radius, height - radius):
            for x in range(radius, width - radius, TWIN_LANES):
                at = y * width + x
                coded = convert(load_twins(inside, at), np.int32) != 0
                coded &= load_twins(pointer(_LANE_NUMBERS), 0) < width - radius - x
                if some(coded):
                    code = _joint_code(
                        advance(pixels, at), pointer(offsets), pointer(weights), mean
                    )
                    store(codes, listed, where(coded, code, _BINS))
                    listed += TWIN_LANES
        # Neighbours go to different copies, so that equal codes do not wait for each other.
        for index in range(0, listed, _COPIES):
            for copy in range(_COPIES):
                tally[copy * (_BINS + 1) + codes[index + copy]] += 1
        if (image + 1) % group == 0:
            out = advance(pointer(counts), image // group * _BINS)
            for copy in range(_COPIES):
                for code in range(_BINS):
                    out[code] += tally[copy * (_BINS + 1) + code]
                    tally[copy * (_BINS + 1) + code] = 0
