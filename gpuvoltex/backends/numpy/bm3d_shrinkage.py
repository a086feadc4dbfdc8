"""What BM3D does to one group: find the noise in its 3-D spectrum, and add that to the sums.

A member is a block of eight columns, each already transformed vertically. Summing the noise, not
the estimate, lets rounding leave flat areas flat.
"""

import math

import numpy as np

from gpuvoltex.backends.numpy.jit import inline
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Block,
    Pointer,
    Scalar,
    Vector,
    advance,
    block,
    convert,
    load,
    load_block,
    pointer,
    rows,
    splat,
    store,
    store_block,
    total,
    where,
)
from gpuvoltex.backends.numpy.transforms import dct, haar, inverse_dct, inverse_haar
from gpuvoltex.core.bm3d_profiles import BASIC_GROUP, BLOCK, GROUP, WINDOW

_AREA = BLOCK * BLOCK
_PAIRS = GROUP // 2
SPECTRA = 3 * _PAIRS * _AREA
"""The working memory that either stage needs."""

_WINDOW = tuple(WINDOW)
_MEAN_LANE = np.eye(1, LANES, dtype=np.float32)[0]


@inline
def add_windowed(target: Pointer, stride: int, values: Block, weight: Scalar) -> None:
    for n in range(BLOCK):
        store(
            target, n * stride, load(target, n * stride) + rows(values)[n] * (weight * _WINDOW[n])
        )


@inline
def _exempt(column: int) -> Vector:
    """The lane of the group's mean, which is never shrunk, so that an offset passes through."""
    return load(pointer(_MEAN_LANE), 0) > column


@inline
def hard_threshold(
    noisy: Pointer, sums: Pointer, places: Pointer, limit: Scalar, spectra: Pointer
) -> Scalar:
    """Stage one. Returns the group's weight."""
    for member in range(BASIC_GROUP):
        store_block(spectra, member * _AREA, LANES, haar(load_block(noisy, places[member], LANES)))
    kept = splat(np.int32(0))
    for column in range(BLOCK):
        spectrum = rows(haar(load_block(spectra, column * LANES, _AREA)))
        for member in range(BASIC_GROUP):
            keep = spectrum[member] * spectrum[member] > limit * limit
            if member == 0:
                keep |= _exempt(column)
            kept += convert(keep, np.int32)
            store(spectra, BASIC_GROUP * _AREA + member * LANES, where(keep, 0, spectrum[member]))
        noise = load_block(spectra, BASIC_GROUP * _AREA, LANES)
        store_block(spectra, column * LANES, _AREA, inverse_haar(noise))
    weight = np.float32(1) / math.sqrt(np.float32(total(kept)))
    for member in range(BASIC_GROUP):
        noise = inverse_haar(load_block(spectra, member * _AREA, LANES))
        add_windowed(advance(sums, places[member]), LANES, noise, weight)
    return weight


@inline
def _losses(pilot: Block, variance: Scalar) -> Block:
    """The share of each coefficient that is noise: 1 less its Wiener gain."""
    return variance / (pilot * pilot + variance)


@inline
def _energy(losses: Block) -> Vector:
    g = rows((1 - losses) * (1 - losses))
    return (g[0] + g[1] + g[2] + g[3]) + (g[4] + g[5] + g[6] + g[7])


@inline
def wiener(
    noisy: Pointer,
    basic: Pointer,
    sums: Pointer,
    places: Pointer,
    variance: Scalar,
    spectra: Pointer,
) -> Scalar:
    """Stage two. Returns the group's weight.

    The Haar transform of 16 is the differences of 8 pairs, and the Haar transform of their sums.
    Neither is divided by the root of 2 here, so the noise in both has twice the variance.
    """
    pilots, differences = advance(spectra, _PAIRS * _AREA), advance(spectra, 2 * _PAIRS * _AREA)
    variance *= np.float32(2)
    energy = splat(np.float32(0))
    for pair in range(_PAIRS):
        one = load_block(basic, places[2 * pair], LANES)
        other = load_block(basic, places[2 * pair + 1], LANES)
        losses = _losses(dct(one - other), variance)
        energy += _energy(losses)
        store_block(pilots, pair * _AREA, LANES, dct(one + other))
        store_block(differences, pair * _AREA, LANES, losses)
    for pair in range(_PAIRS):
        one = load_block(noisy, places[2 * pair], LANES)
        other = load_block(noisy, places[2 * pair + 1], LANES)
        noise = dct(one - other) * load_block(differences, pair * _AREA, LANES)
        store_block(differences, pair * _AREA, LANES, noise)
        store_block(spectra, pair * _AREA, LANES, dct(one + other))
    for column in range(BLOCK):
        mean, b, c, d, e, f, g, h = rows(
            _losses(haar(load_block(pilots, column * LANES, _AREA)), variance)
        )
        losses = block((where(_exempt(column), 0, mean), b, c, d, e, f, g, h))
        energy += _energy(losses)
        spectrum = haar(load_block(spectra, column * LANES, _AREA))
        store_block(spectra, column * LANES, _AREA, inverse_haar(spectrum * losses))
    weight = np.float32(1) / math.sqrt(total(energy))
    half = weight * np.float32(0.5)
    for pair in range(_PAIRS):
        common = load_block(spectra, pair * _AREA, LANES)
        apart = load_block(differences, pair * _AREA, LANES)
        add_windowed(advance(sums, places[2 * pair]), LANES, inverse_dct(common + apart), half)
        add_windowed(advance(sums, places[2 * pair + 1]), LANES, inverse_dct(common - apart), half)
    return weight
