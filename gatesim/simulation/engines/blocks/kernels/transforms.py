"""The characteristic function of a segment's counts, and bounds on their support."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel

_LANES = 64
_LOG_TAIL = 31.0  # each tail outside a support has probability at most exp(-31), or 3e-14


def compute_count_upper_bound(
    transition: Array, increment_probabilities: Array, row_count: int
) -> int:
    """Return Chernoff's bound, for any start state, on a count over `row_count` rows.

    A row in each state adds 1 to the count with that state's `increment_probabilities`.
    """
    if row_count <= 16:
        return row_count
    return int(
        _compute_chernoff_bound(
            transition, increment_probabilities, row_count, *np.empty((4, *transition.shape))
        )
    )


@compile_kernel
def _compute_chernoff_bound(
    transition: Array,
    increment_probabilities: Array,
    row_count: int,
    power: Array,
    square: Array,
    value: Array,
    product: Array,
) -> float:
    """`power`, `square`, `value` and `product` are scratch arrays."""
    state_count = len(increment_probabilities)
    min_bound = float(row_count)
    tilt = 9.0
    previous_bound = np.inf
    while tilt * row_count > _LOG_TAIL:
        for start in range(state_count):
            for state in range(state_count):
                power[start, state] = transition[start, state] * (
                    1 + increment_probabilities[state] * np.expm1(tilt)
                )
                value[start, state] = 1.0
        log_power, log_value, exponent = 0.0, 0.0, row_count
        while exponent:
            if exponent & 1:
                log_value += log_power + _compute_scaled_product(power, value, product)
                value, product = product, value
            log_power = 2 * log_power + _compute_scaled_product(power, power, square)
            power, square = square, power
            exponent >>= 1
        bound = (log_value + _LOG_TAIL) / tilt
        if bound > previous_bound + 1e-6:  # the bound has one minimum over the tilts
            break
        min_bound = bound if bound < min_bound else min_bound
        previous_bound = bound
        tilt = tilt / 1.5
    return min_bound


@compile_kernel
def _compute_scaled_product(left: Array, right: Array, product: Array) -> float:
    """Store the product over its largest entry, to avoid overflow. Return that entry's log."""
    state_count, largest = len(left), 1e-300
    for row in range(state_count):
        for column in range(state_count):
            total = 0.0
            for middle in range(state_count):
                total += left[row, middle] * right[middle, column]
            product[row, column], largest = total, total if total > largest else largest
    for row in range(state_count):
        for column in range(state_count):
            product[row, column] /= largest
    return np.log(largest)


@compile_kernel
def _compute_complex_product(left: Array, right: Array, product: Array) -> None:
    """Multiply complex matrices [row, column, (real, imaginary), lane] in each lane."""
    for row in range(left.shape[0]):
        for column in range(right.shape[1]):
            real, imaginary = product[row, column, 0], product[row, column, 1]
            for lane in range(len(real)):
                real[lane] = imaginary[lane] = 0.0
            for middle in range(right.shape[0]):
                a, b = left[row, middle, 0], left[row, middle, 1]
                c, d = right[middle, column, 0], right[middle, column, 1]
                for lane in range(len(real)):
                    real[lane] += a[lane] * c[lane] - b[lane] * d[lane]
                    imaginary[lane] += a[lane] * d[lane] + b[lane] * c[lane]


def compute_characteristic_function(
    transition: Array,
    emission: Array,
    starts: Array,
    keeps_end_state: bool,
    row_count: int,
    discordant_roots: Array,
    loss_roots: Array,
) -> Array:
    """Return E[x ** discordant * y ** losses] as [start, end state, x, y], at roots of unity."""
    state_count, width = len(transition), len(loss_roots)
    point_count = len(discordant_roots) * width
    result = np.zeros(
        (len(starts), state_count if keeps_end_state else 1, point_count), np.complex128
    )
    lane_count = min(_LANES, point_count)
    scratch = (
        *np.zeros((2, state_count, state_count, 2, lane_count)),
        *np.zeros((2, len(starts), state_count, 2, lane_count)),
    )
    _fill_matrix_powers(
        transition, emission, starts, row_count, discordant_roots, loss_roots, result, *scratch
    )
    return result.reshape(*result.shape[:2], -1, width)


@compile_kernel
def _fill_matrix_powers(
    transition: Array,
    emission: Array,
    starts: Array,
    row_count: int,
    discordant_roots: Array,
    loss_roots: Array,
    result: Array,
    power: Array,
    square: Array,
    value: Array,
    product: Array,
) -> None:
    """Fill `result` by repeated squaring. The caller allocates, which compiles much faster."""
    state_count = len(transition)
    width = len(loss_roots)
    point_count = result.shape[2]
    lane_count = power.shape[3]
    for first_index in range(0, point_count, lane_count):
        active_count = (
            lane_count if first_index + lane_count <= point_count else point_count - first_index
        )
        for lane in range(lane_count):  # unused lanes repeat the first point
            point_index = first_index + lane * (lane < active_count)
            x, y = point_index // width, point_index % width
            for state in range(state_count):
                discordant = emission[state, 1] + emission[state, 2] * loss_roots[y]
                row_factor = emission[state, 0] + discordant_roots[x] * discordant
                for start in range(state_count):
                    power[start, state, 0, lane] = transition[start, state] * row_factor.real
                    power[start, state, 1, lane] = transition[start, state] * row_factor.imag
                for start in range(len(starts)):
                    value[start, state, 0, lane] = starts[start, state]
                    value[start, state, 1, lane] = 0.0
        exponent = row_count
        while exponent:
            if exponent & 1:
                _compute_complex_product(value, power, product)
                value, product = product, value
            exponent >>= 1
            if exponent:
                _compute_complex_product(power, power, square)
                power, square = square, power
        for start in range(len(starts)):
            for state in range(state_count):
                end = state if result.shape[1] > 1 else 0
                for lane in range(active_count):
                    parts = value[start, state, 0, lane], value[start, state, 1, lane]
                    result[start, end, first_index + lane] += complex(parts[0], parts[1])
