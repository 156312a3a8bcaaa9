"""The compiled sampler of `Subset`."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel


@kernel()
def subset_sums(pool: Array, uniforms: Array) -> Array:
    """For each row of ``uniforms``, the sum of as many rows of the pool, by Fisher and Yates."""
    sums, order = np.zeros((len(uniforms), pool.shape[1])), np.arange(len(pool))
    for draw in range(len(uniforms)):
        total = sums[draw]
        for at in range(uniforms.shape[1]):
            other = at + int(uniforms[draw, at] * (len(pool) - at))
            order[at], order[other] = order[other], order[at]
            row = pool[order[at]]
            for feature in range(len(total)):
                total[feature] += row[feature]
    return sums
