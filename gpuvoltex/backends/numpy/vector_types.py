"""Numba types for vectors of 8 or 32 numbers and for blocks of eight vectors, with their operators.

Vectors take Python's arithmetic, bit and comparison operators, with each other or with a
scalar, which takes the vector's type. A block takes arithmetic row by row.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
WIDE = 32
"""The lanes of a wide vector, for 16-bit levels."""
INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class BlockType(types.Type):
    def __init__(self, row: VectorType) -> None:
        self.row, self.dtype = row, row.dtype
        super().__init__(f"Block({row})")


@register_model(BlockType)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: BlockType) -> None:
        row = manager.lookup(block.row).get_value_type()
        super().__init__(manager, block, ir.ArrayType(row, LANES))


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(INT32, len(lanes)), lanes)
    )


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if given == wanted:
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, wanted.dtype), INT32(0)
    )
    return shuffle(builder, first, empty, [0] * wanted.lanes)


def common_type(*operands: Any) -> Any:
    """The one type of the vectors or blocks among scalars, or None if these are something else."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number)}
    if len(vectors) == 1 and isinstance(vector := vectors.pop(), VectorType | BlockType):
        return vector
    return None


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Give a binary function its meaning on vectors and on blocks."""

    def typer(left: Any, right: Any) -> Any:
        common = common_type(left, right)
        if not compares:
            return common
        return VectorType(types.boolean, common.lanes) if isinstance(common, VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = common_type(*signature.args)
        operands = list(zip(values, signature.args, strict=True))
        if isinstance(common, VectorType):
            return emit(
                builder, common.dtype, *(as_vector(context, builder, *o, common) for o in operands)
            )
        pairs = zip(
            *(_rows(context, builder, *operand, common) for operand in operands), strict=True
        )
        return cgutils.pack_array(builder, [emit(builder, common.dtype, *pair) for pair in pairs])

    type_callable(function)(lambda _context: typer)
    for kind in (VectorType, BlockType):
        for operands in ((kind, kind), (kind, types.Number), (types.Number, kind)):
            lower_builtin(function, *operands)(lower)


def _rows(context: Any, builder: Any, value: Any, given: Any, wanted: BlockType) -> list[Any]:
    if given == wanted:
        return cgutils.unpack_tuple(builder, value)
    return [as_vector(context, builder, value, given, wanted.row)] * LANES


def arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, f"f{name}")(left, right, flags=["contract"])
        return getattr(builder, name)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        signed = getattr(dtype, "signed", False)
        return (builder.icmp_signed if signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


def extreme(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return builder.select(_comparison(symbol)(builder, dtype, right, left), right, left)

    return emit


for _functions, _name in [
    ((operator.add, operator.iadd), "add"),
    ((operator.sub, operator.isub), "sub"),
    ((operator.mul, operator.imul), "mul"),
    ((operator.truediv,), "div"),
    ((operator.and_, operator.iand), "and_"),
    ((operator.or_, operator.ior), "or_"),
    ((operator.xor,), "xor"),
]:
    for _function in _functions:
        _define(_function, arithmetic(_name))
for _function, _symbol in [
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
    (operator.ne, "!="),
]:
    _define(_function, _comparison(_symbol), compares=True)


def minimum(kept: Any, other: Any) -> Any:
    """The lesser in each lane; `kept` where `other` is NaN. Compiled code only."""
    raise NotImplementedError


def maximum(kept: Any, other: Any) -> Any:
    """The greater in each lane; `kept` where `other` is NaN. Compiled code only."""
    raise NotImplementedError


_define(minimum, extreme("<"))
_define(maximum, extreme(">"))
