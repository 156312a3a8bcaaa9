"""An order of a table's rows and categories that depends on its contents alone.

Learning makes arbitrary choices: the signs of eigenvectors, random starts and subsets. Made in
this order, they are the same however the table was listed.
"""

import numpy as np

from raostat.data.tables import Table
from raostat.runtime.arrays import Array

ORDER_DECIMALS = 11  # sums that agree so far differ only by the order in which they were added


def category_ranks(table: Table) -> Array:
    """By mean share; then by the rows that hold them; and last by label, or else by place."""
    weights = 1 / table.sizes / len(table)
    means = weights @ table.values
    holders = (weights * np.sqrt(table.values @ np.sqrt(means) / table.sizes)) @ table.values
    keys = holders.round(ORDER_DECIMALS), means.round(ORDER_DECIMALS)
    return np.lexsort((table.columns, *keys) if table.columns else keys).argsort()


def fingerprints(table: Table, ranks: Array) -> Array:
    """A number for each row, shared by rows with the same proportions."""
    return (table.values @ random_weights(ranks) / table.sizes).round(ORDER_DECIMALS)


def row_order(table: Table, ranks: Array) -> Array:
    """The rows by their proportions, and copies by their totals."""
    return np.lexsort((table.sizes.round(6), fingerprints(table, ranks)))


def evenly(order: Array, most: int) -> Array:
    """Up to so many of some ordered rows, evenly spaced, to stand for them all."""
    count = min(len(order), most)
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


def random_weights(ranks: Array) -> Array:
    """One for each category, fixed by its rank."""
    return np.random.default_rng(0).random(len(ranks))[ranks]
