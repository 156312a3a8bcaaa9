"""Laws of raw observations."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from raostat.laws.base import Law, Split
from raostat.runtime.arrays import BLOCK_CELLS, Array
from raostat.runtime.caching import cached_property


@dataclass(frozen=True, eq=False)
class Independent(Law):
    """``size`` independent observations from ``sample(shape, rng)``."""

    sample: Callable[[tuple[int, int], np.random.Generator], Array]
    size: int
    variables: int = 1

    @property
    def width(self) -> int:
        return self.size * self.variables

    @property
    def sizes(self) -> tuple[int]:
        return (self.size,)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.sample((count, self.size), rng)


@dataclass(frozen=True, eq=False)
class Permutation(Split):
    """Pooled observations in random order, of which the leading ``total`` are the first sample."""

    pool: Array
    total: int

    @property
    def width(self) -> int:
        return self.pool.size

    @property
    def sizes(self) -> tuple[int, int]:
        return self.total, len(self.pool) - self.total

    @cached_property
    def _order(self) -> Array:
        """By value, so that the order in which observations were given changes nothing."""
        return np.lexsort(self.pool.reshape(len(self.pool), -1).T)

    @property
    def key(self) -> int:
        return zlib.crc32((self._order < self.total).tobytes())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.pool[rng.permuted(np.tile(self._order, (count, 1)), axis=1)]

    def parts(self, batch: Array) -> tuple[Array, Array]:
        return batch[:, : self.total], batch[:, self.total :]

    @property
    def n_outcomes(self) -> float:
        fewer = min(self.sizes)
        return math.comb(len(self.pool), fewer) if fewer < 40 else np.inf

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        choices = combinations(range(len(self.pool)), self.total)
        while chosen := list(islice(choices, max(1, BLOCK_CELLS // self.width))):
            second = np.ones((len(chosen), len(self.pool)), bool)
            np.put_along_axis(second, np.array(chosen), False, axis=1)
            batch = self.pool[second.argsort(axis=1, kind="stable")]
            yield batch, np.full(len(chosen), -math.log(self.n_outcomes))
