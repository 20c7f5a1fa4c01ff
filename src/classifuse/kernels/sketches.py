"""Rows rounded to a byte for each column, whose distances are up to four times as quick to find.

A sketch is a row of int32 words: one for its norm, then four columns in each. With p and q in
0..255, |p − q|² = Σ p(p − 254) + Σ q² + 2 Σ p(127 − q), and the last sum is the product of unsigned
and signed bytes that processors have an instruction for.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel, subkernel
from classifuse.kernels.distances import load_line
from classifuse.kernels.lanes import (
    FLOATS,
    INTEGERS,
    LANES,
    in_every_lane,
    lanes,
    operation,
    prefetch,
)

MOST_COLUMNS = 2**14  # Half of a squared distance then stays below FAR.
FAR = 2**30
_WORDS_FOR_PREFETCH = 12
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_WIDE = ir.VectorType(ir.IntType(32), 2 * LANES)


class Sketches(NamedTuple):
    """The queries' sketches, and the most that rounding adds to each one's distances, in steps."""

    words: Ints
    errors: Floats
    step: float


@kernel(fastmath=REORDER)
def sketch_rows(
    values: Floats, rows: Ints, lows: Floats, step: float, as_queries: bool, words: Ints
) -> Floats:
    """Round rows to the grid of 256 steps from `lows` on, after clipping them to its range.

    Returns how far rounding moved each row, in steps; NaN for a row with gaps.
    """
    n_columns = values.shape[1]
    moved, cells = np.empty(len(rows), np.float32), words.view(np.uint8)
    for index in range(len(rows)):
        row, norm, squares = rows[index], np.int32(0), np.float32(0)
        for column in range(n_columns):
            exact = np.float32((values[row, column] - lows[column]) / step)
            exact = np.float32(0) if exact < 0 else np.float32(255) if exact > 255 else exact
            rounded = np.rint(exact)
            squares += (exact - rounded) * (exact - rounded)
            level = np.int32(rounded if rounded == rounded else np.float32(0))
            cells[index, 4 + column] = 127 - level if as_queries else level
            norm += level * (level if as_queries else level - 254)
        words[index, 0] = np.int32(norm) + 1 >> 1
        moved[index] = np.sqrt(squares)
    return moved


@operation(lanes)
def _add_word(builder: Any, words: Any, word: Any) -> Any:
    return builder.bitcast(
        builder.add(builder.bitcast(words, INTEGERS), in_every_lane(builder, word)), FLOATS
    )


@operation(lanes)
def _add_products(builder: Any, sums: Any, unsigned: Any, word: Any) -> Any:
    """Add to each lane the products of its four unsigned bytes with the word's signed ones."""
    sums, signed = builder.bitcast(sums, INTEGERS), in_every_lane(builder, word)
    if "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]:
        signature = ir.FunctionType(INTEGERS, [INTEGERS, _BYTES, _BYTES])
        name = "llvm.x86.avx512.vpdpbusd.512"
        instruction = cgutils.get_or_insert_function(builder.module, signature, name)
        operands = [sums, builder.bitcast(unsigned, _BYTES), builder.bitcast(signed, _BYTES)]
        return builder.bitcast(builder.call(instruction, operands), FLOATS)

    # Elsewhere, the low and the high bytes of 16-bit pairs are multiplied in turn.
    unsigned, signed = builder.bitcast(unsigned, _SHORTS), builder.bitcast(signed, _SHORTS)
    eight = _SHORTS([8] * 2 * LANES)
    lows = (builder.shl(unsigned, eight), builder.shl(signed, eight))
    for left, right in (lows, (unsigned, signed)):
        left, right = builder.lshr(left, eight), builder.ashr(right, eight)
        products = builder.mul(builder.sext(left, _WIDE), builder.sext(right, _WIDE))
        even, odd = (
            builder.shuffle_vector(products, products, INTEGERS(list(range(first, 2 * LANES, 2))))
            for first in (0, 1)
        )
        sums = builder.add(sums, builder.add(even, odd))
    return builder.bitcast(sums, FLOATS)


@operation(lanes)
def _scaled(builder: Any, words: Any, factor: Any) -> Any:
    return builder.fmul(builder.sitofp(builder.bitcast(words, INTEGERS), FLOATS), factor)


@subkernel()
def _start(norms: Any, norm: int) -> Any:
    return _add_word(norms[0], norm), _add_word(norms[1], norm)


@subkernel()
def _add(sums: Any, line: Any, word: int) -> Any:
    return _add_products(sums[0], line[0], word), _add_products(sums[1], line[1], word)


@subkernel()
def _finish(sums: Any, factor: np.float32) -> Any:
    return _scaled(sums[0], factor), _scaled(sums[1], factor)


@subkernel()
def tile_sketch_distances(sketches: Sketches, tile: Any, panels: Ints, panel: int) -> Any:
    """As `tile_distances`, between sketches. Halving the norms adds up to two squared steps."""
    words, _, step = sketches
    n_words = words.shape[1]
    first, second = np.uint64(tile[0]), np.uint64(tile[1])
    third, fourth = np.uint64(tile[2]), np.uint64(tile[3])
    norms = load_line(panels, panel * n_words)
    a, b = _start(norms, words[first, 0]), _start(norms, words[second, 0])
    c, d = _start(norms, words[third, 0]), _start(norms, words[fourth, 0])
    for word in range(np.uint64(1), np.uint64(n_words)):
        line = load_line(panels, panel * n_words + np.int64(word))
        a, b = _add(a, line, words[first, word]), _add(b, line, words[second, word])
        c, d = _add(c, line, words[third, word]), _add(d, line, words[fourth, word])
    factor = np.float32(2 * step * step)
    return _finish(a, factor), _finish(b, factor), _finish(c, factor), _finish(d, factor)


@subkernel()
def prefetch_share(sketches: Sketches, panels: Ints, panel: int, share: int, n_shares: int) -> None:
    """Ask for a share of a long panel ahead of its turn: memory is slower than the products."""
    n_words = sketches.words.shape[1]
    if n_words > _WORDS_FOR_PREFETCH:
        for word in range(share * n_words // n_shares, (share + 1) * n_words // n_shares):
            prefetch(panels, panel * n_words + word, 0)
            prefetch(panels, panel * n_words + word, LANES)
