"""A network with one sigmoid hidden layer, trained one sample at a time.

`first` is (inputs, hidden units) and `second` is (classes, hidden units), both from
`lanes.padded`. Biases are ordinary weights: the last input is always 1, and so is one hidden unit.
"""

from typing import Any

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import kernel
from classifuse.kernels.lanes import (
    LANES,
    larger,
    load,
    nearest_whole,
    power_of_two,
    smaller,
    spread,
    store,
    total,
)

# Sums are clipped here. A unit with this bias is always 1, and with its negative as good as 0.
SATURATED = 20.0
# Keeps decaying momentum terms from becoming denormal, which processors handle very slowly.
_FLOOR = 1e-30
# Rows of the scratch matrix.
_HIDDEN, _OUTPUT, _TARGET, _STEP = range(4)
SCRATCH_ROWS = 4


@kernel()
def _sigmoid(sums: Any) -> Any:
    """1 / (1 + exp(-sums)) to float32 precision: a power of two times a short Taylor series."""
    exponent = smaller(larger(sums, -SATURATED), SATURATED) * -1.4426950408889634
    whole = nearest_whole(exponent)
    rest = (exponent - whole) * 0.6931471805599453
    square = rest * rest
    tail = (1 / 24 + rest * (1 / 120)) + square * (1 / 720)
    series = (1.0 + rest) + square * ((1 / 2 + rest * (1 / 6)) + square * tail)
    return 1.0 / (1.0 + series * power_of_two(whole))


@kernel(inline="always")
def _set_hidden(inputs: Floats, row: int, first: Floats, scratch: Floats) -> None:
    for unit in range(0, first.shape[1], LANES):
        # Two running sums take turns, so that neither waits for its last addition.
        even = odd = spread(0.0)
        for feature in range(len(first)):
            even, odd = odd, even + load(first, feature, unit) * inputs[row, feature]
        store(scratch, _HIDDEN, unit, _sigmoid(even + odd))


@kernel(inline="always")
def _set_outputs(second: Floats, scratch: Floats) -> None:
    for output in range(len(second)):
        sums = spread(0.0)
        for unit in range(0, second.shape[1], LANES):
            sums = sums + load(second, output, unit) * load(scratch, _HIDDEN, unit)
        scratch[_OUTPUT, output] = total(sums)
    for output in range(0, len(second), LANES):
        store(scratch, _OUTPUT, output, _sigmoid(load(scratch, _OUTPUT, output)))


@kernel()
def respond(inputs: Floats, first: Floats, second: Floats, scratch: Floats, out: Floats) -> None:
    """Write the network's outputs for each row to `out`."""
    for row in range(len(inputs)):
        _set_hidden(inputs, row, first, scratch)
        _set_outputs(second, scratch)
        for output in range(len(second)):
            out[row, output] = scratch[_OUTPUT, output]


@kernel()
def train(
    inputs: Floats,
    codes: Ints,
    order: Ints,
    first: Floats,
    second: Floats,
    first_moves: Floats,
    second_moves: Floats,
    scratch: Floats,
    rate: float,
    momentum: float,
    squared_error: bool,
) -> None:
    """Update the weights, and their latest moves, after each row of `order` in turn."""
    _set_hidden(inputs, order[0], first, scratch)
    for position in range(len(order)):
        row, following = order[position], order[min(position + 1, len(order) - 1)]
        scratch[_TARGET, codes[row]] = 1.0
        _set_outputs(second, scratch)
        for output in range(0, len(second), LANES):
            answer = load(scratch, _OUTPUT, output)
            step = (load(scratch, _TARGET, output) - answer) * rate
            if squared_error:
                step = step * (answer * (1.0 - answer))
            store(scratch, _STEP, output, step)
        scratch[_TARGET, codes[row]] = 0.0

        for unit in range(0, first.shape[1], LANES):
            hidden = load(scratch, _HIDDEN, unit)
            blame = spread(0.0)
            for output in range(len(second)):
                weight, step = load(second, output, unit), spread(scratch[_STEP, output])
                blame = blame + weight * step
                move = load(second_moves, output, unit) * momentum + (hidden * step + _FLOOR)
                store(second_moves, output, unit, move)
                store(second, output, unit, weight + move)
            blame = blame * (hidden * (1.0 - hidden))

            # While each new weight is in a register, it also serves the following row.
            even = odd = spread(0.0)
            for feature in range(len(first)):
                push = blame * inputs[row, feature] + _FLOOR
                move = load(first_moves, feature, unit) * momentum + push
                weight = load(first, feature, unit) + move
                store(first_moves, feature, unit, move)
                store(first, feature, unit, weight)
                even, odd = odd, even + weight * inputs[following, feature]
            store(scratch, _HIDDEN, unit, _sigmoid(even + odd))
