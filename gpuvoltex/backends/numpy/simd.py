"""Vectors of eight numbers for Numba, as generic LLVM IR that suits any processor.

Vectors take Python's arithmetic, bit and comparison operators, with each other or with a
scalar, which takes the vector's type. A block is eight vectors, and takes arithmetic row by row.
Memory is reached through bare pointers, which cost no check for a negative index: the caller
keeps within bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpuvoltex.backends.numpy.jit import inline

LANES = 8

# What compiled helpers take and return. Only Numba can check these.
Vector = Any
Vectors = Any
Block = Any
Scalar = Any
Pointer = Any

_INT32 = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


class _BlockType(types.Type):
    def __init__(self, row: _VectorType) -> None:
        self.row, self.dtype = row, row.dtype
        super().__init__(f"Block({row.dtype})")


@register_model(_BlockType)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _BlockType) -> None:
        row = manager.lookup(block.row).get_value_type()
        super().__init__(manager, block, ir.ArrayType(row, LANES))


_MASK = _VectorType(types.boolean)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, LANES), lanes))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    if given == wanted:
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, wanted.dtype), _INT32(0)
    )
    return _shuffle(builder, first, empty, [0] * LANES)


def _common(*operands: Any) -> Any:
    """The one type of the vectors or blocks among scalars, or None if these are something else."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number)}
    if len(vectors) == 1 and isinstance(vector := vectors.pop(), _VectorType | _BlockType):
        return vector
    return None


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Give a binary function its meaning on vectors and on blocks."""

    def typer(left: Any, right: Any) -> Any:
        common = _common(left, right)
        return result if result and isinstance(common, _VectorType) else None if result else common

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common, operands = _common(*signature.args), list(zip(values, signature.args, strict=True))
        if isinstance(common, _VectorType):
            return emit(
                builder, common.dtype, *(_as_vector(context, builder, *o, common) for o in operands)
            )
        pairs = zip(
            *(_rows(context, builder, *operand, common) for operand in operands), strict=True
        )
        return cgutils.pack_array(builder, [emit(builder, common.dtype, *pair) for pair in pairs])

    type_callable(function)(lambda _context: typer)
    for kind in (_VectorType, _BlockType):
        for operands in ((kind, kind), (kind, types.Number), (types.Number, kind)):
            lower_builtin(function, *operands)(lower)


def _rows(context: Any, builder: Any, value: Any, given: Any, wanted: _BlockType) -> list[Any]:
    if given == wanted:
        return cgutils.unpack_tuple(builder, value)
    return [_as_vector(context, builder, value, given, wanted.row)] * LANES


def _arithmetic(name: str) -> Callable[..., Any]:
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
        _define(_function, _arithmetic(_name))
for _function, _symbol in [
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
    (operator.ne, "!="),
]:
    _define(_function, _comparison(_symbol), _MASK)


def minimum(kept: Vector, other: Vector) -> Vector:
    """The lesser in each lane; `kept` where `other` is NaN. Compiled code only."""
    raise NotImplementedError


def maximum(kept: Vector, other: Vector) -> Vector:
    """The greater in each lane; `kept` where `other` is NaN. Compiled code only."""
    raise NotImplementedError


_define(minimum, extreme("<"))
_define(maximum, extreme(">"))


@intrinsic
def align_stack(_typing: Any) -> Any:
    """Keep the caller's spilled vectors from straddling cache lines, or pages, by chance."""

    def emit(_context: Any, builder: Any, *_: Any) -> None:
        slot = cgutils.alloca_once(builder, _INT32)
        slot.align = 64
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.asm(kind, "", "r", [slot], side_effect=True)  # Or it would be optimised away.

    return types.void(), emit


@intrinsic
def pointer(_typing: Any, array: Any) -> Any:
    """The first element of a C-contiguous array."""
    if array.layout != "C":
        return None
    return types.CPointer(array.dtype)(array), (
        lambda context, builder, _, values: (
            context.make_array(array)(context, builder, *values).data
        )
    )


@intrinsic
def advance(_typing: Any, start: Any, _count: Any) -> Any:
    return start(start, types.intp), lambda _c, builder, _s, values: builder.gep(
        values[0], values[1:]
    )


def _address(builder: Any, start: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(start, [index]), vector.as_pointer())


@intrinsic
def load(_typing: Any, start: Any, _index: Any) -> Any:
    vector = _VectorType(start.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(builder, values[0], values[1], context.get_value_type(vector))
        return builder.load(address, align=1)

    return vector(start, types.intp), emit


@intrinsic
def store(_typing: Any, start: Any, _index: Any, _vector: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(builder, values[0], values[1], values[2].type), align=1)

    return types.void(start, types.intp, _VectorType(start.dtype)), emit


@intrinsic
def splat(_typing: Any, scalar: Any) -> Any:
    """A vector with this value, and its type, in every lane."""
    vector = _VectorType(types.unliteral(scalar))
    return vector(scalar), (
        lambda context, builder, _, values: _as_vector(context, builder, values[0], scalar, vector)
    )


@intrinsic
def lane(_typing: Any, vector: Any, _index: Any) -> Any:
    return vector.dtype(vector, types.intp), (
        lambda _c, builder, _s, values: builder.extract_element(*values)
    )


@intrinsic
def where(_typing: Any, _mask: Any, chosen: Any, otherwise: Any) -> Any:
    vector = _common(chosen, otherwise)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(
            values[0],
            _as_vector(context, builder, values[1], chosen, vector),
            _as_vector(context, builder, values[2], otherwise, vector),
        )

    return vector(_MASK, chosen, otherwise), emit


def _lanes_compared(symbol: str, pattern: int) -> Callable[..., Any]:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        packed = builder.bitcast(values[0], ir.IntType(LANES))
        return builder.icmp_signed(symbol, packed, packed.type(pattern))

    return emit


@intrinsic
def every(_typing: Any, _mask: Any) -> Any:
    return types.boolean(_MASK), _lanes_compared("==", -1)


@intrinsic
def some(_typing: Any, _mask: Any) -> Any:
    return types.boolean(_MASK), _lanes_compared("!=", 0)


@intrinsic
def first_bit(_typing: Any, _number: Any) -> Any:
    """Of a number that is not zero."""
    return types.int64(types.int64), (
        lambda _c, builder, _s, values: builder.cttz(values[0], cgutils.true_bit)
    )


@intrinsic
def convert(_typing: Any, vector: Any, dtype: Any) -> Any:
    """The same numbers in another type; a mask gives 0 and 1."""
    result = _VectorType(dtype.instance_type)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source, target = vector.dtype, result.dtype
        signed = getattr(source, "signed", False)
        widens = getattr(source, "bitwidth", 1) < target.bitwidth
        if isinstance(source, types.Float):
            name = "fptosi" if target in types.integer_domain else "fpext" if widens else "fptrunc"
        elif isinstance(target, types.Float):
            name = "sitofp" if signed else "uitofp"
        else:
            name = "trunc" if not widens else "sext" if signed else "zext"
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(*values, context.get_value_type(signature.return_type))


@intrinsic
def bits(_typing: Any, vector: Any) -> Any:
    """The bit patterns of float32 lanes, which order as the numbers do if none is negative."""
    return _VectorType(types.int32)(vector), _reinterpret


@intrinsic
def from_bits(_typing: Any, vector: Any) -> Any:
    return _VectorType(types.float32)(vector), _reinterpret


@intrinsic
def root(_typing: Any, vector: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{LANES}f{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), emit


@intrinsic
def total(_typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        (sums,) = values
        for gap in (4, 2, 1):
            partners = _shuffle(builder, sums, sums, [index ^ gap for index in range(LANES)])
            sums = _arithmetic("add")(builder, vector.dtype, sums, partners)
        return builder.extract_element(sums, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic(prefer_literal=True)
def load_several(_typing: Any, start: Any, _stride: Any, count: Any) -> Any:
    """A tuple of `count` vectors that lie `stride` elements apart."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.UniTuple(_VectorType(start.dtype), count.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = context.get_value_type(result.dtype)
        indices = (builder.mul(values[1], values[1].type(n)) for n in range(result.count))
        loaded = [builder.load(_address(builder, values[0], i, vector), align=1) for i in indices]
        return context.make_tuple(builder, result, loaded)

    return result(start, types.intp, count), emit


@intrinsic
def store_several(_typing: Any, start: Any, _stride: Any, vectors: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> None:
        for n, vector in enumerate(cgutils.unpack_tuple(builder, values[2])):
            index = builder.mul(values[1], values[1].type(n))
            builder.store(vector, _address(builder, values[0], index, vector.type), align=1)

    return types.void(start, types.intp, vectors), emit


@intrinsic
def block(_typing: Any, vectors: Any) -> Any:
    """From a tuple of eight vectors."""
    return _BlockType(vectors.dtype)(vectors), lambda _c, _b, _s, values: values[0]


@intrinsic
def rows(_typing: Any, whole: Any) -> Any:
    """A block as a tuple of eight vectors."""
    return types.UniTuple(whole.row, LANES)(whole), lambda _c, _b, _s, values: values[0]


@inline
def load_block(start: Pointer, index: int, stride: int) -> Block:
    return block(load_several(advance(start, index), stride, LANES))


@inline
def store_block(start: Pointer, index: int, stride: int, values: Block) -> None:
    store_several(advance(start, index), stride, rows(values))


@intrinsic
def transpose(_typing: Any, square: Any) -> Any:
    """Swap the rows and lanes of a block."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        lines = cgutils.unpack_tuple(builder, values[0])
        for gap in (1, 2, 4):  # Each round swaps the off-diagonal squares of this side.
            lower = [LANES + n - gap if n & gap else n for n in range(LANES)]
            upper = [LANES + n if n & gap else n + gap for n in range(LANES)]
            lines = [
                _shuffle(builder, lines[n & ~gap], lines[n | gap], upper if n & gap else lower)
                for n in range(LANES)
            ]
        return cgutils.pack_array(builder, lines)

    return square(square), emit
