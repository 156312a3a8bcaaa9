"""The compiled loops over every cell of a frame."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel


@kernel()
def find_bins(values: Array, edges: Array) -> Array:
    """How many edges each value exceeds; one more than all for NaN.

    Without branches to mispredict, this search is five times faster than NumPy's.
    """
    padded, codes = np.full(128, np.inf), np.empty(len(values), np.uint8)
    for at in range(len(edges)):
        padded[at] = edges[at]
    for row in range(len(values)):
        value, at = values[row], 0
        for step in (64, 32, 16, 8, 4, 2, 1):
            at += step * (padded[np.uint64(at + step - 1)] < value)
        codes[row] = at if value == value else len(edges) + 1
    return codes


@kernel()
def add_scores(
    codes: Array, units: Array, firsts: Array, table: tuple[Array, Array, Array], sums: Array
) -> None:
    """Add the scores of each row's bins to its unit's sums. ``table`` is CSR, bins by scores."""
    starts, places, values = table
    for column in range(len(codes)):
        for row in range(len(units)):
            own, at = sums[np.uint64(units[row])], np.uint64(firsts[column] + codes[column, row])
            for entry in range(starts[at], starts[at + np.uint64(1)]):
                own[np.uint64(places[np.uint64(entry)])] += values[np.uint64(entry)]


@kernel()
def row_hashes(codes: Array, salts: Array) -> Array:
    """A sum over the columns, and so the same in any order of them, of SplitMix64's mixer."""
    hashes = np.zeros(codes.shape[1], np.uint64)
    for column in range(len(codes)):
        for row in range(len(hashes)):
            z = (salts[column] + np.uint64(codes[column, row])) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            hashes[row] += z ^ (z >> np.uint64(31))
    return hashes
