"""One stage of BM3D over an image, group by group.

The vertical transform is taken once for each position and kept in a ring of rows, with its
eight frequencies in the lanes of a vector. A block is then eight vectors in a row of memory, so
a group needs no gather or transpose. Results are summed in the same form, and inverted once,
as their row leaves the ring.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bm3d_shrinkage import (
    SPECTRA,
    add_second_twin,
    add_windowed,
    group_weight,
    hard_threshold,
    wiener,
)
from gpuvoltex.backends.numpy.jit import inline, scratch, subroutine
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    align_stack,
    load,
    load_block,
    pointer,
    splat,
    store,
    store_block,
    transpose,
    where,
)
from gpuvoltex.backends.numpy.transforms import dct, haar, inverse_dct, inverse_haar
from gpuvoltex.backends.numpy.twins import TWINS
from gpuvoltex.core.bm3d_profiles import BASIC_GROUP, BLOCK, GROUP, WINDOW, Profile

_WINDOW = tuple(WINDOW)
Image = NDArray[np.float32]


class Filtering(NamedTuple):
    """Working memory for images of one padded size."""

    step: int
    rings: NDArray[np.float32]
    """Of the noisy image, of stage one's estimate, and of the sums."""
    weights: Image
    """Each group's weight at its blocks' corners, below and beside a border of zeros."""
    in_ring: NDArray[np.int32]
    """Where each candidate lies in a ring, for a reference at the start of each slot."""
    in_weights: NDArray[np.int32]
    spectra: NDArray[np.float32]
    places: NDArray[np.int32]


def filtering(height: int, pitch: int, profile: Profile) -> Filtering:
    dy, dx = profile.search.T
    # Rows a cache line out of step keep a group's blocks from evicting each other.
    slots, columns = 2 * profile.reach + 1, pitch + 2
    in_ring = ((np.arange(slots)[:, None] + dy) % slots * columns + dx) * LANES
    return Filtering(
        profile.step,
        scratch((3, slots, columns, LANES)),
        scratch((height + BLOCK, pitch + BLOCK)),
        in_ring.astype(np.int32),
        dy * np.int32(pitch + BLOCK) + dx,
        scratch((SPECTRA,)),
        np.empty(TWINS * GROUP, np.int32),
    )


@inline
def _open_row(final: bool, image: Pointer, pitch: int, row: Pointer) -> None:
    for x in range(0, pitch, LANES):
        pixels = load_block(image, x, pitch)
        store_block(row, x * LANES, LANES, transpose(dct(pixels) if final else haar(pixels)))


@inline
def _close_row(final: bool, row: Pointer, image: Pointer, pitch: int) -> None:
    for x in range(0, pitch, LANES):
        spectrum = transpose(load_block(row, x * LANES, LANES))
        pixels = inverse_dct(spectrum) if final else inverse_haar(spectrum)
        add_windowed(advance(image, x), pitch, pixels, np.float32(1))
        for n in range(BLOCK):
            store(row, (x + n) * LANES, splat(np.float32(0)))


@inline
def _filter_row(
    final: bool, y: int, groups: NDArray[np.uint16], noise: float, work: Filtering
) -> None:
    _, slots, columns, _ = work.rings.shape
    ring_size, count = slots * columns * LANES, groups.shape[1]
    in_ring = advance(pointer(work.in_ring), y % slots * work.in_ring.shape[1])
    corners = advance(pointer(work.weights), (y + BLOCK) * work.weights.shape[1] + BLOCK)
    places, spectra = pointer(work.places), pointer(work.spectra)
    first_group = advance(pointer(groups), y // work.step * count * GROUP)
    noisy = pointer(work.rings)
    basic, sums = advance(noisy, ring_size), advance(noisy, 2 * ring_size)
    members = GROUP if final else BASIC_GROUP
    for first in range(0, count, TWINS):
        for twin in range(TWINS):
            column = min(first + twin, count - 1)
            for member in range(members):
                rank = first_group[column * GROUP + member]
                places[twin * GROUP + member] = in_ring[rank] + column * work.step * LANES
        if final:
            wiener(noisy, basic, sums, places, noise, spectra)
        else:
            hard_threshold(noisy, sums, places, noise, spectra)
        for twin in range(min(TWINS, count - first)):
            if twin:
                add_second_twin(final, places, sums, spectra)
            weight = group_weight(spectra, twin)
            group, x = advance(first_group, (first + twin) * GROUP), (first + twin) * work.step
            for member in range(members):
                corners[x + pointer(work.in_weights)[group[member]]] += weight


@inline
def _windowed_sum(last: Pointer, stride: int) -> Vector:
    result = splat(np.float32(0))
    for n in range(BLOCK):
        result += load(last, -n * stride) * _WINDOW[n]
    return result


@inline
def _subtract_noise(noisy: Image, weights: Image, sums: Image) -> None:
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


@subroutine
def filter_stage(
    final: bool,
    noisy: Image,
    basic: Image,
    groups: NDArray[np.uint16],
    noise: float,
    work: Filtering,
    estimate: Image,
) -> None:
    """`noise` is the threshold of stage one, or the variance of the `final` stage."""
    align_stack()
    height, pitch = noisy.shape
    _, slots, columns, _ = work.rings.shape
    last_row, reach, slot_size = height - BLOCK, slots // 2, columns * LANES
    noisy_ring = pointer(work.rings)
    basic_ring = advance(noisy_ring, slots * slot_size)
    sums_ring = advance(basic_ring, slots * slot_size)
    for index in range(estimate.size):
        pointer(estimate)[index] = 0
    for y in range(-reach, last_row + reach + 1):
        entering, leaving = y + reach, y - reach
        if entering <= last_row:
            slot, start = entering % slots * slot_size, entering * pitch
            _open_row(final, advance(pointer(noisy), start), pitch, advance(noisy_ring, slot))
            if final:
                _open_row(final, advance(pointer(basic), start), pitch, advance(basic_ring, slot))
        if 0 <= y <= last_row and y % work.step == 0:
            _filter_row(final, y, groups, noise, work)
        if leaving >= 0:
            row = advance(sums_ring, leaving % slots * slot_size)
            _close_row(final, row, advance(pointer(estimate), leaving * pitch), pitch)
    _subtract_noise(noisy, work.weights, estimate)
