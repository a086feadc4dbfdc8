"""What BM3D does to one group: find the noise in its 3-D spectrum, and add that to the sums.

A member is a block of eight columns, each already transformed vertically. Summing the noise, not
the estimate, lets rounding leave flat areas flat. Neighbouring groups are filtered as twins.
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
    store,
    store_block,
    total,
    where,
)
from gpuvoltex.backends.numpy.transforms import dct, haar, inverse_dct, inverse_haar
from gpuvoltex.backends.numpy.twins import (
    TWIN_LANES,
    TWINS,
    load_twin_block,
    load_twins,
    side_by_side,
)
from gpuvoltex.core.bm3d_profiles import BASIC_GROUP, BLOCK, GROUP, WINDOW

_AREA = BLOCK * TWIN_LANES
_PAIRS = GROUP // 2
SPECTRA = 3 * _PAIRS * _AREA
"""The working memory that either stage needs."""

_WINDOW = tuple(WINDOW)
_MEAN_LANES = np.tile(np.eye(1, LANES, dtype=np.float32)[0], TWINS)


@inline
def add_windowed(target: Pointer, stride: int, values: Block, weight: Scalar) -> None:
    for n in range(BLOCK):
        store(
            target, n * stride, load(target, n * stride) + rows(values)[n] * (weight * _WINDOW[n])
        )


@inline
def _exempt(column: int) -> Vector:
    """The lane of the group's mean, which is never shrunk, so that an offset passes through."""
    return load_twins(pointer(_MEAN_LANES), 0) > column


@inline
def _member(ring: Pointer, places: Pointer, number: int) -> Block:
    last = (TWINS - 1) * GROUP + number
    return side_by_side(
        load_block(ring, places[number], LANES), load_block(ring, places[last], LANES)
    )


@inline
def _in(spectra: Pointer, member: int) -> Block:
    return load_twin_block(spectra, member * _AREA, TWIN_LANES)


@inline
def _put(spectra: Pointer, member: int, values: Block) -> None:
    store_block(spectra, member * _AREA, TWIN_LANES, values)


@inline
def _across(spectra: Pointer, column: int) -> Block:
    return load_twin_block(spectra, column * TWIN_LANES, _AREA)


@inline
def hard_threshold(noisy: Pointer, places: Pointer, limit: Scalar, spectra: Pointer) -> Vector:
    """Stage one. Leaves each member's noise in `spectra`, and gives the squared gains."""
    for member in range(BASIC_GROUP):
        _put(spectra, member, haar(_member(noisy, places, member)))
    kept = convert(_exempt(BLOCK), np.float32)
    for column in range(BLOCK):
        spectrum = rows(haar(_across(spectra, column)))
        for member in range(BASIC_GROUP):
            keep = spectrum[member] * spectrum[member] > limit * limit
            if member == 0:
                keep |= _exempt(column)
            kept = where(keep, kept + 1, kept)
            noise = where(keep, 0, spectrum[member])
            store(spectra, BASIC_GROUP * _AREA + member * TWIN_LANES, noise)
        store_block(spectra, column * TWIN_LANES, _AREA, inverse_haar(_in(spectra, BASIC_GROUP)))
    for member in range(BASIC_GROUP):
        _put(spectra, member, inverse_haar(_in(spectra, member)))
    return kept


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
    noisy: Pointer, basic: Pointer, places: Pointer, variance: Scalar, spectra: Pointer
) -> Vector:
    """Stage two. Leaves twice each member's noise in `spectra`, and gives the squared gains.

    The Haar transform of 16 is the differences of 8 pairs, and the Haar transform of their sums.
    Neither is divided by the root of 2 here, so the noise in both has twice the variance.
    """
    pilots, sums = spectra, advance(spectra, _PAIRS * _AREA)
    differences = advance(spectra, 2 * _PAIRS * _AREA)
    variance *= np.float32(2)
    energy = convert(_exempt(BLOCK), np.float32)
    for pair in range(_PAIRS):
        one, other = _member(basic, places, 2 * pair), _member(basic, places, 2 * pair + 1)
        losses = _losses(dct(one - other), variance)
        energy += _energy(losses)
        _put(pilots, pair, dct(one + other))
        _put(differences, pair, losses)
    for pair in range(_PAIRS):
        one, other = _member(noisy, places, 2 * pair), _member(noisy, places, 2 * pair + 1)
        _put(differences, pair, dct(one - other) * _in(differences, pair))
        _put(sums, pair, dct(one + other))
    for column in range(BLOCK):
        mean, b, c, d, e, f, g, h = rows(_losses(haar(_across(pilots, column)), variance))
        losses = block((where(_exempt(column), 0, mean), b, c, d, e, f, g, h))
        energy += _energy(losses)
        noise = inverse_haar(haar(_across(sums, column)) * losses)
        store_block(sums, column * TWIN_LANES, _AREA, noise)
    for pair in range(_PAIRS):  # These overwrite only the sums that were already read.
        common, apart = _in(sums, pair), _in(differences, pair)
        _put(spectra, 2 * pair, inverse_dct(common + apart))
        _put(spectra, 2 * pair + 1, inverse_dct(common - apart))
    return energy


@inline
def add_noise(
    final: bool, spectra: Pointer, energy: Pointer, places: Pointer, sums: Pointer
) -> Scalar:
    """Add what a stage left of one group to the sums, and give the group's weight."""
    weight = np.float32(1) / math.sqrt(total(load(energy, 0)))
    share = weight * np.float32(0.5 if final else 1)
    for member in range(GROUP if final else BASIC_GROUP):
        noise = load_block(spectra, member * _AREA, TWIN_LANES)
        add_windowed(advance(sums, places[member]), LANES, noise, share)
    return weight
