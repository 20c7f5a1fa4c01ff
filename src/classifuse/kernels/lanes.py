"""Sixteen float32 values as one Numba value, with +, -, * and /.

Numba vectorises long loops by itself, but not rows of a dozen numbers. LLVM maps this type to
whatever vector registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from classifuse.arrays import Floats

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def padded(rows: int, columns: int) -> Floats:
    """Zeros, with rows widened to whole vectors that never straddle two cache lines."""
    width = -(-columns // LANES) * LANES
    store = np.zeros(rows * width + LANES, np.float32)
    start = -store.ctypes.data // store.itemsize % LANES
    return store[start : start + rows * width].reshape(rows, width)


def operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(builder, *values)` into a function that kernels can call.

    Integers stay indices, floats are copied to every lane, and arrays arrive as Numba's structs.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def declare(_typing: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
                pairs = zip(kinds, cgutils.unpack_tuple(builder, packed[0]), strict=True)
                return emit(builder, *(_convert(context, builder, *pair) for pair in pairs))

            return result(types.StarArgTuple.from_types(kinds)), generate

        declare.__name__ = emit.__name__
        function: Callable[..., Any] = intrinsic(declare)
        return function

    return define


def _convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value)
    if isinstance(kind, types.Float):
        return in_every_lane(builder, context.cast(builder, value, kind, types.float32))
    return value


def in_every_lane(builder: Any, number: Any) -> Any:
    """For use inside an operation: a vector of one 32-bit number."""
    empty = ir.VectorType(number.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def _address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.bitcast(builder.gep(matrix.data, [offset]), FLOATS.as_pointer())


@operation(lanes)
def load(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES] of a C-ordered float32 matrix, unchecked."""
    return builder.load(_address(builder, matrix, row, column), align=4)


@operation(types.void)
def store(builder: Any, matrix: Any, row: Any, column: Any, value: Any) -> None:
    """The reverse of `load`."""
    builder.store(value, _address(builder, matrix, row, column), align=4)


@operation(types.void)
def prefetch(builder: Any, matrix: Any, row: Any, column: Any) -> None:
    """Ask for matrix[row, column] to be cached. It may lie outside the matrix."""
    address, number = _address(builder, matrix, row, column), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, number(0), number(2), number(1)])  # Read, second level, data.


@operation(lanes)
def spread(_builder: Any, number: Any) -> Any:
    """One float in every lane."""
    return number


@operation(types.float32)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    for half in (8, 4, 2, 1):
        partners = INTEGERS([lane ^ half for lane in range(LANES)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, ir.IntType(32)(0))


@operation(lanes)
def larger(builder: Any, value: Any, other: Any) -> Any:
    """The larger in each lane; `other` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", value, other), value, other)


@operation(lanes)
def smaller(builder: Any, value: Any, other: Any) -> Any:
    """The smaller in each lane; `other` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", value, other), value, other)


@operation(lanes)
def if_less(builder: Any, value: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `value` is less than `other`, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered("<", value, other), then, otherwise)


@operation(types.int64)
def not_above(builder: Any, value: Any, limit: Any) -> Any:
    """One bit for each lane, set unless the lane is above `limit`."""
    bits = builder.bitcast(builder.fcmp_unordered("<=", value, limit), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@operation(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@operation(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return builder.cttz(bits, ir.IntType(1)(0))


@operation(lanes)
def nearest_whole(builder: Any, value: Any) -> Any:
    signature = ir.FunctionType(FLOATS, [FLOATS])
    rint = cgutils.get_or_insert_function(builder.module, signature, f"llvm.rint.v{LANES}f32")
    return builder.call(rint, [value])


@operation(lanes)
def power_of_two(builder: Any, whole: Any) -> Any:
    """2 ** whole, written straight into the exponent bits."""
    exponent = builder.add(builder.fptosi(whole, INTEGERS), INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), FLOATS)


def _define_operator(symbol: Any, instruction: str) -> None:
    @operation(lanes)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    def implement(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if lanes in (left, right) else None

    overload(symbol, strict=False)(implement)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
