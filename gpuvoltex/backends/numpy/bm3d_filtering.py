"""BM3D's collaborative filtering of the matched groups.

The vertical transform is taken once for each position and kept in a ring of rows, with its
eight frequencies in the lanes of a vector. A block is then eight vectors in a row of memory, so
a group needs no gather or transpose. Results are summed in the same form, and inverted once,
as their row leaves the ring. What is summed is the noise that each group removes, not the
estimate itself, so that rounding leaves flat areas flat.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    Vectors,
    advance,
    convert,
    load,
    load_several,
    maximum,
    pointer,
    splat,
    store,
    store_several,
    total,
    transpose,
    where,
)
from gpuvoltex.backends.numpy.transforms import dct, haar, inverse_dct, inverse_haar
from gpuvoltex.core.bm3d_profiles import BASIC_GROUP, BLOCK, GROUP, WINDOW, Profile

_AREA = BLOCK * BLOCK
_PAIRS = GROUP // 2
_WINDOW = tuple(WINDOW)
_MEAN_LANE = np.eye(1, LANES, dtype=np.float32)[0]


class Filter:
    """Runs either stage on one padded image after another. Rows are `pitch` pixels apart."""

    def __init__(self, height: int, pitch: int, profile: Profile) -> None:
        self._profile = profile
        # Rows a cache line out of step keep a group's blocks from evicting each other.
        self._rings = scratch((3, 2 * profile.reach + 1, pitch + 2, LANES))
        self._weights = scratch((height + BLOCK, pitch + BLOCK))
        self._spectra = scratch((2, GROUP, BLOCK, LANES))
        self._places = np.empty((2, GROUP), np.intp)

    def basic(
        self,
        noisy: NDArray[np.float32],
        groups: NDArray[np.uint16],
        sigma: float,
        out: NDArray[np.float32],
    ) -> None:
        self._run(False, noisy, noisy, groups, self._profile.threshold * sigma, out)

    def final(
        self,
        noisy: NDArray[np.float32],
        basic: NDArray[np.float32],
        groups: NDArray[np.uint16],
        sigma: float,
        out: NDArray[np.float32],
    ) -> None:
        self._run(True, noisy, basic, groups, self._profile.wiener_noise * sigma**2, out)

    def _run(
        self,
        wiener: bool,
        noisy: NDArray[np.float32],
        basic: NDArray[np.float32],
        groups: NDArray[np.uint16],
        noise: float,
        out: NDArray[np.float32],
    ) -> None:
        search, step = self._profile.search, self._profile.step
        work = self._rings, self._weights, self._spectra, self._places
        _filter(wiener, noisy, basic, groups, search, step, np.float32(noise), *work, out)
        _subtract_noise(noisy, self._weights, out)


@inline
def _open_row(wiener: bool, image: Pointer, pitch: int, row: Pointer) -> None:
    for x in range(0, pitch, LANES):
        pixels = load_several(advance(image, x), pitch, BLOCK)
        spectrum = dct(pixels) if wiener else haar(pixels)
        store_several(advance(row, x * LANES), LANES, transpose(spectrum))


@inline
def _add_windowed(target: Pointer, stride: int, block: Vectors, weight: float) -> None:
    for n in range(BLOCK):
        store(target, n * stride, load(target, n * stride) + block[n] * (weight * _WINDOW[n]))


@inline
def _close_row(wiener: bool, row: Pointer, image: Pointer, pitch: int) -> None:
    for x in range(0, pitch, LANES):
        spectrum = transpose(load_several(advance(row, x * LANES), LANES, BLOCK))
        pixels = inverse_dct(spectrum) if wiener else inverse_haar(spectrum)
        _add_windowed(advance(image, x), pitch, pixels, np.float32(1))
        for n in range(BLOCK):
            store(row, (x + n) * LANES, splat(np.float32(0)))


@inline
def _exempt(column: int) -> Vector:
    """1 in the lane of the group's mean, which is never shrunk: an offset then passes through."""
    return load(pointer(_MEAN_LANE), 0) * np.float32(column == 0)


@inline
def _hard_threshold(
    noisy: Pointer, sums: Pointer, places: Pointer, limit: float, spectra: Pointer
) -> float:
    """Filter one group of stage one, add its noise to `sums`, and return its weight."""
    for member in range(BASIC_GROUP):
        block = load_several(advance(noisy, places[member]), LANES, BLOCK)
        store_several(advance(spectra, member * _AREA), LANES, haar(block))
    kept = splat(np.int32(0))
    for column in range(BLOCK):
        across = advance(spectra, column * LANES)
        store_several(across, _AREA, haar(load_several(across, _AREA, BASIC_GROUP)))
        for member in range(BASIC_GROUP):
            coefficient = load(across, member * _AREA)
            keep = coefficient * coefficient > limit * limit
            if member == 0:
                keep |= _exempt(column) > 0
            kept += convert(keep, np.int32)
            store(across, member * _AREA, where(keep, 0, coefficient))
        store_several(across, _AREA, inverse_haar(load_several(across, _AREA, BASIC_GROUP)))
    weight = np.float32(1) / math.sqrt(np.float32(total(kept)))
    for member in range(BASIC_GROUP):
        block = inverse_haar(load_several(advance(spectra, member * _AREA), LANES, BLOCK))
        _add_windowed(advance(sums, places[member]), LANES, block, weight)
    return weight


@inline
def _gain(pilot: Vector, variance: float) -> Vector:
    power = pilot * pilot
    return power / (power + variance)


@inline
def _wiener(
    noisy: Pointer,
    basic: Pointer,
    sums: Pointer,
    places: Pointer,
    variance: float,
    spectra: Pointer,
) -> float:
    """Filter one group of stage two, add its noise to `sums`, and return its weight."""
    pilots = advance(spectra, GROUP * _AREA)
    for member in range(GROUP):
        block = load_several(advance(noisy, places[member]), LANES, BLOCK)
        store_several(advance(spectra, member * _AREA), LANES, dct(block))
        block = load_several(advance(basic, places[member]), LANES, BLOCK)
        store_several(advance(pilots, member * _AREA), LANES, dct(block))
    # The Haar transform of 16 is the differences of 8 pairs, then the Haar transform of their
    # sums. Neither is divided by the root of 2 here, so the noise in both has twice the variance.
    variance *= np.float32(2)
    energy = splat(np.float32(0))
    for column in range(BLOCK):
        across, pilot = advance(spectra, column * LANES), advance(pilots, column * LANES)
        for first in range(0, GROUP * _AREA, 2 * _AREA):
            second = first + _AREA
            gain = _gain(load(pilot, first) - load(pilot, second), variance)
            energy += gain * gain
            difference = (load(across, first) - load(across, second)) * (1 - gain)
            store(pilot, first, load(pilot, first) + load(pilot, second))
            store(across, first, load(across, first) + load(across, second))
            store(across, second, difference)
        pilot_spectrum = haar(load_several(pilot, 2 * _AREA, _PAIRS))
        spectrum = haar(load_several(across, 2 * _AREA, _PAIRS))
        for pair in range(_PAIRS):
            gain = _gain(pilot_spectrum[pair], variance)
            if pair == 0:
                gain = maximum(gain, _exempt(column))
            energy += gain * gain
            store(across, pair * 2 * _AREA, spectrum[pair] * (1 - gain))
        pair_sums = inverse_haar(load_several(across, 2 * _AREA, _PAIRS))
        for pair in range(_PAIRS):
            difference = load(across, (2 * pair + 1) * _AREA)
            store(across, 2 * pair * _AREA, pair_sums[pair] + difference)
            store(across, (2 * pair + 1) * _AREA, pair_sums[pair] - difference)
    weight = np.float32(1) / math.sqrt(total(energy))
    for member in range(GROUP):
        block = inverse_dct(load_several(advance(spectra, member * _AREA), LANES, BLOCK))
        _add_windowed(advance(sums, places[member]), LANES, block, weight * np.float32(0.5))
    return weight


@loop
def _filter(
    wiener: bool,
    noisy: NDArray[np.float32],
    basic: NDArray[np.float32],
    groups: NDArray[np.uint16],
    search: NDArray[np.int32],
    step: int,
    noise: float,
    rings: NDArray[np.float32],
    weights: NDArray[np.float32],
    spectra: NDArray[np.float32],
    places: NDArray[np.intp],
    out: NDArray[np.float32],
) -> None:
    """Sum the weighted noise in `out`, and each weight at its block's corner in `weights`."""
    height, pitch = noisy.shape
    last_row = height - BLOCK
    slots, slot_size = rings.shape[1], rings.shape[2] * LANES
    reach, members = slots // 2, GROUP if wiener else BASIC_GROUP
    noisy_ring = pointer(rings)
    basic_ring = advance(noisy_ring, slots * slot_size)
    sums_ring = advance(basic_ring, slots * slot_size)
    in_ring, in_weights = pointer(places), advance(pointer(places), GROUP)
    corners = advance(pointer(weights), BLOCK * weights.shape[1] + BLOCK)
    for index in range(out.size):
        pointer(out)[index] = 0

    for y in range(-reach, last_row + reach + 1):
        entering, leaving = y + reach, y - reach
        if entering <= last_row:
            slot, start = entering % slots * slot_size, entering * pitch
            _open_row(wiener, advance(pointer(noisy), start), pitch, advance(noisy_ring, slot))
            if wiener:
                _open_row(wiener, advance(pointer(basic), start), pitch, advance(basic_ring, slot))
        if 0 <= y <= last_row and y % step == 0:
            own_slot = y % slots
            for column in range(groups.shape[1]):
                group = advance(pointer(groups), (y // step * groups.shape[1] + column) * GROUP)
                for member in range(members):
                    offset = advance(pointer(search), 2 * group[member])
                    slot, x = own_slot + offset[0], column * step + offset[1]
                    slot += slots * ((slot < 0) - (slot >= slots))
                    in_ring[member] = slot * slot_size + x * LANES
                    in_weights[member] = (y + offset[0]) * weights.shape[1] + x
                if wiener:
                    weight = _wiener(
                        noisy_ring, basic_ring, sums_ring, in_ring, noise, pointer(spectra)
                    )
                else:
                    weight = _hard_threshold(
                        noisy_ring, sums_ring, in_ring, noise, pointer(spectra)
                    )
                for member in range(members):
                    corners[in_weights[member]] += weight
        if leaving >= 0:
            row = advance(sums_ring, leaving % slots * slot_size)
            _close_row(wiener, row, advance(pointer(out), leaving * pitch), pitch)


@inline
def _windowed_sum(last: Pointer, stride: int) -> Vector:
    result = splat(np.float32(0))
    for n in range(BLOCK):
        result += load(last, -n * stride) * _WINDOW[n]
    return result


@loop
def _subtract_noise(
    noisy: NDArray[np.float32], weights: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    """Turn `sums` into the estimate, by the weighted mean over each pixel. Clears `weights`."""
    height, pitch = sums.shape
    stride = weights.shape[1]
    columns = advance(pointer(weights), BLOCK)  # The first row is spare: no block reaches it.
    for y in range(height):
        for x in range(0, pitch, LANES):
            store(columns, x, _windowed_sum(advance(columns, (y + BLOCK) * stride + x), stride))
        row = advance(pointer(sums), y * pitch)
        for x in range(0, pitch, LANES):
            weight = _windowed_sum(advance(columns, x), 1)
            noise = where(weight > 0, load(row, x) / weight, 0)
            store(row, x, load(pointer(noisy), y * pitch + x) - noise)
    for index in range(weights.size):
        pointer(weights)[index] = 0
