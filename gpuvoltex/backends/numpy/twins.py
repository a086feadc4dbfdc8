"""Vectors that hold two jobs of eight lanes side by side, where the processor has AVX-512.

Elsewhere they hold one, so that the same loop serves both and never runs out of registers.
"""

from typing import Any

from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from gpuvoltex.backends.numpy.jit import inline
from gpuvoltex.backends.numpy.simd import Block, Pointer, advance, block, loading, loading_several
from gpuvoltex.backends.numpy.vector_types import LANES, BlockType, VectorType, shuffle

TWINS = 2 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",") else 1
TWIN_LANES = TWINS * LANES


@intrinsic
def load_twins(_typing: Any, start: Any, _index: Any) -> Any:
    return loading(start, TWIN_LANES)


@intrinsic(prefer_literal=True)
def load_several_twins(_typing: Any, start: Any, _stride: Any, count: Any) -> Any:
    return loading_several(start, count, TWIN_LANES)


@inline
def load_twin_block(start: Pointer, index: int, stride: int) -> Block:
    return block(load_several_twins(advance(start, index), stride, LANES))


@intrinsic
def side_by_side(_typing: Any, first: Any, second: Any) -> Any:
    """One block of twins from two of eight lanes."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, own) for own in values), strict=True)
        rows = [shuffle(builder, one, other, list(range(TWIN_LANES))) for one, other in pairs]
        return cgutils.pack_array(builder, rows)

    return BlockType(VectorType(first.dtype, TWIN_LANES))(first, second), emit


@intrinsic
def first_twin(_typing: Any, twins: Any) -> Any:
    """The block of eight lanes that the first job has."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        return cgutils.pack_array(builder, [shuffle(builder, r, r, [*range(LANES)]) for r in rows])

    return BlockType(VectorType(twins.dtype))(twins), emit
