"""How far labels set rows apart, given only the rows' inner products.

With H the projection on the labels' directions, every statistic here starts from the explained sum
of squares ``sum_ij H_ij K_ij``. Nothing here knows what a row is.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raostat.geometry.gram import NEGLIGIBLE, Gram, squared_lengths
from raostat.laws.base import Law
from raostat.models.base import Model
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.statistics.base import Baseline, Scorer, Statistic
from raostat.statistics.groups.contrasts import Contrasts

DIRECTION_CELLS = 2**23  # held at once: enough vectors to pay for reading the features
SLACK = 1e-4  # a relative error that single precision stays far under
SUM_TOLERANCE = 1e-9  # sums of n^2 products of either sign lose more digits than sums of counts do


class Separation(Statistic):
    """A statistic of arrangements of labels. It holds the rows, which the arrangements leave."""

    @abstractmethod
    def score(self, directions: Array) -> Array:
        """From `Contrasts.directions` to shape (count,)."""

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        assert isinstance(baseline, Contrasts)
        return Scorer(
            partial(_evaluate, self.score, baseline), self.reported, tolerance=SUM_TOLERANCE
        )

    def reported(self, values: Array) -> Array:
        """The scores as users see them."""
        return values


def _evaluate(score: Callable[[Array], Array], contrasts: Contrasts, batch: Array) -> Array:
    parts = row_blocks(len(batch), contrasts.observed.size, DIRECTION_CELLS)
    return np.concatenate([score(contrasts.directions(batch[part])) for part in parts])


@dataclass(frozen=True, eq=False)
class PseudoF(Separation):
    """Anderson's ratio of the explained mean square to the residual one, as in PERMANOVA."""

    gram: Gram
    contrasts: Contrasts
    name: str = "pseudo-F"

    def explained(self, directions: Array) -> Array:
        """The explained sum of squares."""
        flat = directions.reshape(-1, directions.shape[-1])
        return np.einsum("qbi,qbi->b", self.gram.dot(flat).reshape(directions.shape), directions)

    def score(self, directions: Array) -> Array:
        """Exact near the observed score, where ties matter, and elsewhere to about six digits."""
        (origin, scale), unit = self._standard(directions), self.gram.unit
        flat = directions.reshape(-1, directions.shape[-1]).astype(np.float32)
        found = unit * self.gram.rough_quadratic(flat).reshape(directions.shape[:2]).sum(axis=0)
        near = np.abs(found - origin - self._observed * scale) <= SLACK * (np.abs(found) + unit)
        found[near] = self.explained(directions[:, near])
        return (found - origin) / scale

    def reported(self, values: Array) -> Array:
        share, tested = (values - 1) / len(self.gram.diagonal), len(self.contrasts)
        freedom = self.contrasts.nuisance.freedom - tested
        return np.maximum(share, 0) / np.maximum(1 - share, NEGLIGIBLE**2) * freedom / tested

    @property
    def r_squared(self) -> float:
        """The labels' share of the variation that the nuisance leaves."""
        return float(self.explained(self.contrasts.observed[:, None])[0] / self._total)

    @property
    def effect_size(self) -> float:
        """That share less what chance gives: epsilon squared, with a variance for each row."""
        chance = squared_lengths(self.contrasts.observed.T) @ self._variances / self._total
        freedom = self.contrasts.nuisance.freedom
        return float((self.r_squared - chance) * freedom / (freedom - len(self.contrasts)))

    def _standard(self, directions: Array) -> tuple[Array | float, Array | float]:
        """The origin and scale of scores. The origin is low, so that no tie is judged against 0."""
        scale = self._total / len(self.gram.diagonal)
        return -scale, scale

    @cached_property
    def _observed(self) -> Array:
        directions = self.contrasts.observed[:, None]
        origin, scale = self._standard(directions)
        return (self.explained(directions) - origin) / scale

    @cached_property
    def _total(self) -> float:
        return self.gram.diagonal.sum() + TINY

    @cached_property
    def _variances(self) -> Array:
        return self.contrasts.nuisance.variances(self.gram.diagonal)


@dataclass(frozen=True, eq=False)
class StudentisedF(PseudoF):
    """``1 + (sum_ij H_ij K_ij - sum_i H_ii v_i) / sqrt(q sum_{i != j} H_ij^2 v_i v_j)``.

    Here ``v_i`` is row i's own variance. The numerator has mean 0 however the variances differ, and
    for two groups is Chen and Qin's. Dividing by its scale in every arrangement lets permutations
    calibrate it when a small group is the wider or the narrower. With equal variances this orders
    arrangements as the pseudo-F does.
    """

    name: str = "studentised pseudo-F"

    def _standard(self, directions: Array) -> tuple[Array, Array]:
        tested, scales = len(directions), self._scales
        if tested == 1:
            leverages = np.square(directions[0])
            pairs = np.square(leverages @ scales)
        else:
            leverages = np.einsum("qbi,qbi->bi", directions, directions)
            weighted = directions.transpose(1, 0, 2) * np.sqrt(scales)
            pairs = squared_lengths(weighted @ weighted.transpose(0, 2, 1)).sum(axis=1)
        chance = leverages @ self._variances
        leverages *= leverages
        pairs = np.maximum(pairs - leverages @ (scales * scales), NEGLIGIBLE * pairs)
        scale = np.sqrt(tested * pairs + TINY)
        return chance - 2 * scale, scale

    def reported(self, values: Array) -> Array:
        return values - 1

    @cached_property
    def _scales(self) -> Array:
        """Positive, as the unbiased variances need not be."""
        free = np.maximum(self.contrasts.nuisance.diagonal, NEGLIGIBLE)
        return np.maximum(self.gram.diagonal, 0) / free


@dataclass(frozen=True, eq=False)
class LargestScore(Separation):
    """The largest of the features' own statistics, which holds their family-wise error.

    This is Westfall and Young's max-T. ``features`` are free of the nuisance, shape (n, width).

    A wide group's few large values are mostly not drawn, and its variance then seems small. So
    with ``usual`` variances for the features, up to a factor for each row that all the features
    estimate together, none is taken to be less.
    """

    features: Array
    usual: Array | None = None
    name: str = "largest score"

    def scores(self, directions: Array) -> Array:
        """Each feature's explained sum of squares over its sandwich variance: (count, width)."""
        explained = np.square(directions[0] @ self.features)
        for own in directions[1:]:
            explained += np.square(own @ self.features)
        leverages = np.einsum("qbi,qbi->bi", directions, directions)
        variances = leverages @ self._squares
        if self.usual is not None:
            # What the labels explain is no part of the rows' dispersion.
            shifts = explained @ self._weights * squared_lengths(leverages) / len(directions)
            dispersions = leverages @ self._dispersions - shifts
            np.maximum(variances, np.outer(dispersions, self.usual), out=variances)
        return 1 + explained / (variances + self._floor)

    def score(self, directions: Array) -> Array:
        parts = row_blocks(directions.shape[1], self.features.shape[1], DIRECTION_CELLS)
        return np.concatenate([self.scores(directions[:, part]).max(axis=1) for part in parts])

    @cached_property
    def _squares(self) -> Array:
        return np.square(self.features)

    @cached_property
    def _weights(self) -> Array:
        usual: Any = self.usual
        return 1 / np.where(usual > 0, usual, np.inf) / len(usual)

    @cached_property
    def _dispersions(self) -> Array:
        return self._squares @ self._weights

    @cached_property
    def _floor(self) -> float:
        """Keeps a feature that varies only by rounding from counting."""
        return NEGLIGIBLE * self._squares.mean() + TINY
