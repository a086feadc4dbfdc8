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
    first_twin,
    load_twin_block,
    load_twins,
    side_by_side,
)
from gpuvoltex.core.bm3d_profiles import BASIC_GROUP, BLOCK, GROUP, WINDOW

_AREA = BLOCK * TWIN_LANES
_PAIRS = GROUP // 2
_ENERGIES = 3 * _PAIRS * _AREA
SPECTRA = _ENERGIES + TWIN_LANES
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
def group_weight(spectra: Pointer, twin: int) -> Scalar:
    """A group's weight in the mean, from the squared gains that its stage left in `spectra`."""
    return np.float32(1) / math.sqrt(total(load(spectra, _ENERGIES + twin * LANES)))


@inline
def _add_noise(
    noise: Block, member: int, share: Scalar, places: Pointer, sums: Pointer, spectra: Pointer
) -> None:
    """Add the first twin's noise to the sums, and keep the second's for `add_second_twin`.

    Every CPU thus adds the groups in the same order, and gets the same bits.
    """
    add_windowed(advance(sums, places[member]), LANES, first_twin(noise), share)
    if TWINS > 1:
        _put(spectra, member, noise)


@inline
def add_second_twin(final: bool, places: Pointer, sums: Pointer, spectra: Pointer) -> None:
    share = group_weight(spectra, 1) * np.float32(0.5 if final else 1)
    for member in range(GROUP if final else BASIC_GROUP):
        noise = load_block(spectra, member * _AREA + LANES, TWIN_LANES)
        add_windowed(advance(sums, places[GROUP + member]), LANES, noise, share)


@inline
def hard_threshold(
    noisy: Pointer, sums: Pointer, places: Pointer, limit: Scalar, spectra: Pointer
) -> None:
    """Stage one, which takes the coefficients below `limit` for noise."""
    for member in range(BASIC_GROUP):
        _put(spectra, member, haar(_member(noisy, places, member)))
    spectrum = advance(spectra, BASIC_GROUP * _AREA)
    kept = convert(_exempt(BLOCK), np.int32)
    for column in range(BLOCK):
        _put(spectrum, 0, haar(_across(spectra, column)))
        for member in range(BASIC_GROUP):
            coefficient = load_twins(spectrum, member * TWIN_LANES)
            keep = coefficient * coefficient > limit * limit
            if member == 0:
                keep |= _exempt(column)
            kept += convert(keep, np.int32)
            store(spectrum, member * TWIN_LANES, where(keep, 0, coefficient))
        store_block(spectra, column * TWIN_LANES, _AREA, inverse_haar(_in(spectrum, 0)))
    store(spectra, _ENERGIES, convert(kept, np.float32))
    weight = group_weight(spectra, 0)
    for member in range(BASIC_GROUP):
        _add_noise(inverse_haar(_in(spectra, member)), member, weight, places, sums, spectra)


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
) -> None:
    """Stage two, which finds the noise by the Wiener gains of stage one's estimate.

    The Haar transform of 16 is the differences of 8 pairs, and the Haar transform of their sums.
    Neither is divided by the root of 2 here, so the noise in both has twice the variance, and
    what comes back must be halved.
    """
    pilots, pair_sums = spectra, advance(spectra, _PAIRS * _AREA)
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
        _put(pair_sums, pair, dct(one + other))
    for column in range(BLOCK):
        mean, b, c, d, e, f, g, h = rows(_losses(haar(_across(pilots, column)), variance))
        losses = block((where(_exempt(column), 0, mean), b, c, d, e, f, g, h))
        energy += _energy(losses)
        noise = inverse_haar(haar(_across(pair_sums, column)) * losses)
        store_block(pair_sums, column * TWIN_LANES, _AREA, noise)
    store(spectra, _ENERGIES, energy)
    half = group_weight(spectra, 0) * np.float32(0.5)
    for pair in range(_PAIRS):  # These overwrite only the sums that were already read.
        common, apart = _in(pair_sums, pair), _in(differences, pair)
        _add_noise(inverse_dct(common + apart), 2 * pair, half, places, sums, spectra)
        _add_noise(inverse_dct(common - apart), 2 * pair + 1, half, places, sums, spectra)
