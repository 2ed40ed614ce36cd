"""The likelihood of a history under a chain, and its expected counts, on a compressed history.

Frequent pairs of outcomes are merged into new symbols, each with the product of its parts'
matrices (as in zipHMM; Sand and others, 2013). A pass then takes about a tenth of the steps.
"""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.jit import compile_kernel

_MAX_MERGES = 120
_MIN_PAIR_COUNT = 12


@compile_kernel
def compress_outcomes(outcomes: Array) -> tuple[Array, Array]:
    """Return the compressed sequence, and the pair that each symbol from 3 upwards replaces."""
    symbols = outcomes.astype(np.int32)
    merges = np.empty((_MAX_MERGES, 2), np.int32)
    for merge in range(_MAX_MERGES):
        symbol_count = merge + 3
        pair_counts = np.zeros(symbol_count * symbol_count, np.int64)
        for index in range(len(symbols) - 1):
            pair_counts[symbols[index] * symbol_count + symbols[index + 1]] += 1
        if pair_counts.max() < _MIN_PAIR_COUNT:
            return symbols, merges[:merge]
        first, second = divmod(pair_counts.argmax(), symbol_count)
        merges[merge, 0], merges[merge, 1] = first, second
        read_index = write_index = 0
        while read_index < len(symbols):
            is_merged = (
                read_index + 1 < len(symbols)
                and symbols[read_index] == first
                and symbols[read_index + 1] == second
            )
            symbols[write_index] = symbol_count if is_merged else symbols[read_index]
            read_index += 1 + is_merged
            write_index += 1
        symbols = symbols[:write_index]
    return symbols, merges


@compile_kernel
def compute_expected_counts(
    transition: Array, emission: Array, symbols: Array, merges: Array
) -> tuple[float, Array]:
    """Return the log-likelihood from a uniform start, and counts [outcome, state, next state]."""
    state_count, symbol_count = len(transition), len(merges) + 3
    matrices = np.zeros((symbol_count, state_count, state_count))
    scales, log_scales = np.ones(symbol_count), np.zeros(symbol_count)
    for outcome in range(3):
        for a in range(state_count):
            for b in range(state_count):
                matrices[outcome, a, b] = transition[a, b] * emission[b, outcome]
    for symbol in range(3, symbol_count):
        first, second = merges[symbol - 3, 0], merges[symbol - 3, 1]
        for a in range(state_count):
            for b in range(state_count):
                for c in range(state_count):
                    matrices[symbol, a, c] += matrices[first, a, b] * matrices[second, b, c]
        scales[symbol] = matrices[symbol].max()
        matrices[symbol] /= scales[symbol]
        log_scales[symbol] = np.log(scales[symbol]) + log_scales[first] + log_scales[second]

    forward, normalizers = np.zeros((len(symbols) + 1, state_count)), np.zeros(len(symbols))
    forward[0] = 1 / state_count
    log_likelihood = 0.0
    for step, symbol in enumerate(symbols):
        for b in range(state_count):
            forward_sum = 0.0
            for a in range(state_count):
                forward_sum += forward[step, a] * matrices[symbol, a, b]
            forward[step + 1, b] = forward_sum
            normalizers[step] += forward_sum
        for b in range(state_count):
            forward[step + 1, b] /= normalizers[step]
        log_likelihood += np.log(normalizers[step]) + log_scales[symbol]

    # The gradient of the log-likelihood for each matrix, backpropagated through the merges.
    gradients = np.zeros_like(matrices)
    backward, scaled = np.ones(state_count), np.empty(state_count)
    for step in range(len(symbols) - 1, -1, -1):
        symbol = symbols[step]
        for b in range(state_count):
            scaled[b] = backward[b] / normalizers[step]
        for a in range(state_count):
            backward_sum = 0.0
            for b in range(state_count):
                gradients[symbol, a, b] += forward[step, a] * scaled[b]
                backward_sum += matrices[symbol, a, b] * scaled[b]
            backward[a] = backward_sum
    for symbol in range(symbol_count - 1, 2, -1):
        first, second = merges[symbol - 3, 0], merges[symbol - 3, 1]
        for a in range(state_count):
            for c in range(state_count):
                gradient = gradients[symbol, a, c] / scales[symbol]
                for b in range(state_count):
                    gradients[first, a, b] += gradient * matrices[second, b, c]
                    gradients[second, b, c] += gradient * matrices[first, a, b]
    return log_likelihood, gradients[:3] * matrices[:3]
