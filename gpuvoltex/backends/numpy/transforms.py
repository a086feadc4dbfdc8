"""Orthonormal transforms of length eight across the rows of a block: one in each lane."""

import math

from gpuvoltex.backends.numpy.jit import inline
from gpuvoltex.backends.numpy.simd import Block, Vectors, block, rows
from gpuvoltex.core.bm3d_profiles import DCT_COSINES

ROOT_HALF = math.sqrt(0.5)
_, C1, C2, C3, C4, C5, C6, C7 = DCT_COSINES


@inline
def haar(signal: Block) -> Block:
    x = rows(signal)
    pairs = x[0] + x[1], x[2] + x[3], x[4] + x[5], x[6] + x[7]
    left, right = pairs[0] + pairs[1], pairs[2] + pairs[3]
    result = (
        (left + right) * C4,
        (left - right) * C4,
        (pairs[0] - pairs[1]) * 0.5,
        (pairs[2] - pairs[3]) * 0.5,
        (x[0] - x[1]) * ROOT_HALF,
        (x[2] - x[3]) * ROOT_HALF,
        (x[4] - x[5]) * ROOT_HALF,
        (x[6] - x[7]) * ROOT_HALF,
    )
    return block(result)


@inline
def inverse_haar(spectrum: Block) -> Block:
    c = rows(spectrum)
    left, right = (c[0] + c[1]) * C4, (c[0] - c[1]) * C4
    pairs = left + c[2] * 0.5, left - c[2] * 0.5, right + c[3] * 0.5, right - c[3] * 0.5
    result = (
        pairs[0] + c[4] * ROOT_HALF,
        pairs[0] - c[4] * ROOT_HALF,
        pairs[1] + c[5] * ROOT_HALF,
        pairs[1] - c[5] * ROOT_HALF,
        pairs[2] + c[6] * ROOT_HALF,
        pairs[2] - c[6] * ROOT_HALF,
        pairs[3] + c[7] * ROOT_HALF,
        pairs[3] - c[7] * ROOT_HALF,
    )
    return block(result)


@inline
def _odd_cosines(x: Vectors) -> Vectors:
    """The half of the DCT that acts on odd signals. It is its own transpose."""
    return (
        x[0] * C1 + x[1] * C3 + x[2] * C5 + x[3] * C7,
        x[0] * C3 - x[1] * C7 - x[2] * C1 - x[3] * C5,
        x[0] * C5 - x[1] * C1 + x[2] * C7 + x[3] * C3,
        x[0] * C7 - x[1] * C5 + x[2] * C3 - x[3] * C1,
    )


@inline
def dct(signal: Block) -> Block:
    x = rows(signal)
    even = x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]
    odd = _odd_cosines((x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]))
    outer, inner = even[0] + even[3], even[1] + even[2]
    outer_step, inner_step = even[0] - even[3], even[1] - even[2]
    result = (
        (outer + inner) * C4,
        odd[0],
        outer_step * C2 + inner_step * C6,
        odd[1],
        (outer - inner) * C4,
        odd[2],
        outer_step * C6 - inner_step * C2,
        odd[3],
    )
    return block(result)


@inline
def inverse_dct(spectrum: Block) -> Block:
    c = rows(spectrum)
    outer, inner = (c[0] + c[4]) * C4, (c[0] - c[4]) * C4
    outer_step, inner_step = c[2] * C2 + c[6] * C6, c[2] * C6 - c[6] * C2
    even = outer + outer_step, inner + inner_step, inner - inner_step, outer - outer_step
    odd = _odd_cosines((c[1], c[3], c[5], c[7]))
    result = (
        even[0] + odd[0],
        even[1] + odd[1],
        even[2] + odd[2],
        even[3] + odd[3],
        even[3] - odd[3],
        even[2] - odd[2],
        even[1] - odd[1],
        even[0] - odd[0],
    )
    return block(result)
