"""The place of a row's highest number, found a vector at a time however short the row is."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from classifuse.arrays import Floats
from classifuse.kernels.compile import subkernel
from classifuse.kernels.lanes import (
    FLOATS,
    INTEGERS,
    LANES,
    count_bits,
    if_less,
    lanes,
    larger,
    lowest_bit,
    not_above,
    operation,
    smaller,
    spread,
    total,
)

_MASK = ir.VectorType(ir.IntType(1), LANES)
_WORD = ir.IntType(64)


@operation(lanes)
def _load_rest(builder: Any, row: Any, start: Any) -> Any:
    """row[start : start + LANES] of a contiguous row as float32, with NaN past the row's end."""
    left = builder.sub(builder.extract_value(row.shape, 0), start)
    count = builder.select(builder.icmp_signed("<", left, _WORD(LANES)), left, _WORD(LANES))
    bits = builder.sub(builder.shl(_WORD(1), count), _WORD(1))
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), _MASK)
    number = row.data.type.pointee
    vector = ir.VectorType(number, LANES)
    address = builder.bitcast(builder.gep(row.data, [start]), vector.as_pointer())
    arguments = [address, ir.IntType(32)(1), mask, vector([float("nan")] * LANES)]
    signature = ir.FunctionType(vector, [argument.type for argument in arguments])
    name = f"llvm.masked.load.v{LANES}{number.intrinsic_name}.p0"
    found = builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
    return found if vector == FLOATS else builder.fptrunc(found, FLOATS)


@operation(lanes)
def _spread_highest(builder: Any, value: Any) -> Any:
    """The highest lane, in every lane."""
    for half in (8, 4, 2, 1):
        partners = INTEGERS([lane ^ half for lane in range(LANES)])
        other = builder.shuffle_vector(value, value, partners)
        value = builder.select(builder.fcmp_ordered(">", value, other), value, other)
    return value


@subkernel()
def clear_top(row: Floats) -> int:
    """The place of the number that is above all others even in float32, or -1. NaN is skipped."""
    # Each lane keeps its highest number, where that stood, and its second highest.
    top, starts, second = larger(_load_rest(row, 0), -np.inf), spread(0.0), spread(-np.inf)
    for start in range(LANES, len(row), LANES):
        found = larger(_load_rest(row, start), -np.inf)
        second = larger(smaller(found, top), second)
        starts = if_less(top, found, np.float32(start), starts)
        top = larger(found, top)
    highest = _spread_highest(top)
    holders = not_above(highest, top)
    count, place = count_bits(holders), lowest_bit(holders)
    if len(row) > LANES:
        count += count_bits(not_above(highest, second))
        place += int(total(if_less(top, highest, 0.0, starts)))
    return int(place) if count == 1 else -1
