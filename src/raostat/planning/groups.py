"""The power of `group_test`, and the units that it needs, from a pilot study.

Resampling a pilot would take its chance differences for real ones, and with many categories those
are most of what it shows. So the pilot gives just two numbers: its statistic, whose excess over 1
is unbiased, and the effective dimension of the rows, from that statistic's variance over
permutations (Box and Satterthwaite). The planned study's statistic is then a noncentral F.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.procedures.groups.result import GroupResult
from raostat.runtime.arrays import TINY
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_ROWS, fraction, whole_number

PILOT_CONFIDENCE = 0.8  # a pilot seldom bounds the effect from below at a higher level
DIMENSION_DRAWS = 2000  # which give the dimension to about 5%
LARGEST_SHARE = 0.99  # of the variation that groups are taken to explain


@dataclass(frozen=True)
class GroupPlan:
    """The result of `group_power` and of `group_sample_size`.

    Attributes:
        n: The units in all, divided among the groups and strata as the pilot's were.
        power: The estimated power there.
        power_interval: With 80% confidence, given how little a pilot shows of the effect.
        n_interval: The units that would give this power at the two ends of that interval. The
            larger is None if the pilot cannot rule out that there is no effect.
    """

    n: int
    power: float
    power_interval: tuple[float, float]
    n_interval: tuple[int | None, int | None]


def group_power(pilot: GroupResult, *, n: int, alpha: float = 0.05) -> GroupPlan:
    """The power of a study like the pilot, with ``n`` units in all.

    Args:
        pilot: The result of `group_test` on pilot data, with the design and statistic to be used.
        n: Rows or, with ``units=``, subjects; a subject counts once in each of its groups.
        alpha: The level of the planned test.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rng = np.random.default_rng(0)
        >>> shares = [rng.dirichlet([8, 6, 4, own], 10) for own in (3, 5)]
        >>> pilot = rs.group_test(
        ...     rng.multinomial(200, np.vstack(shares)), [0] * 10 + [1] * 10, rng=0
        ... )
        >>> rs.group_power(pilot, n=30).power < rs.group_power(pilot, n=60).power
        True
    """
    study = _Pilot.of(pilot, alpha)
    return study.plan(whole_number(n, "n", least=study.fewest, most=MAX_ROWS))


def group_sample_size(pilot: GroupResult, *, power: float = 0.8, alpha: float = 0.05) -> GroupPlan:
    """The fewest units at which `group_power` reaches ``power``.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rng = np.random.default_rng(0)
        >>> shares = [rng.dirichlet([8, 6, 4, own], 10) for own in (3, 5)]
        >>> pilot = rs.group_test(
        ...     rng.multinomial(200, np.vstack(shares)), [0] * 10 + [1] * 10, rng=0
        ... )
        >>> rs.group_sample_size(pilot).power >= 0.8
        True
    """
    study, wanted = _Pilot.of(pilot, alpha), fraction(power, "The power")
    if count := study.needed(study.effects[1], wanted):
        return study.plan(count, wanted)
    least = study.needed(study.effects[2], wanted)
    raise InputError(
        "The pilot's groups differ no more than chance would make them, so no size can be "
        "estimated." + (f" It would be at least {least:,} units." if least else "")
    )


@dataclass(frozen=True)
class _Pilot:
    """``effects`` are Cohen's f squared: at the lower end, as estimated, and at the upper end."""

    effects: tuple[float, float, float]
    dimension: float
    tested: int
    free_share: float  # degrees of freedom for each unit, once strata have taken theirs
    fewest: int
    alpha: float

    @classmethod
    def of(cls, pilot: Any, alpha: float) -> "_Pilot":
        if not isinstance(pilot, GroupResult):
            raise InputError("The pilot must be a result: pass group_test(table, groups).")
        design = pilot.comparison.design
        tested, freedom = len(design.contrasts), design.contrasts.nuisance.freedom
        null = pilot.null_distribution(draws=DIMENSION_DRAWS)
        if pilot.comparison.is_classical:
            null = np.append(null, pilot.statistic)
            null, observed = np.split(_as_share(null, pilot) * freedom / tested, [-1])
        else:
            observed = np.array([pilot.statistic])
        null, observed = null / null.mean(), observed.item() / null.mean()
        # The groups' share of the variation is then a beta variable, which gives the dimension.
        left = freedom - tested
        dimension = max(2 * (left / (tested * null.var() + TINY) - 1) / freedom, 1)
        share = float(np.clip(observed * tested / freedom, 0, LARGEST_SHARE))
        ratio = share / (1 - share) * left / tested
        ends = [
            _noncentrality(ratio, dimension * tested, dimension * left, chance) / dimension
            for chance in (0.5 + PILOT_CONFIDENCE / 2, 0.5, 0.5 - PILOT_CONFIDENCE / 2)
        ]
        units = len(design.labels)
        free_share = (freedom + 1) / units
        return cls(
            (ends[0] / (freedom + 1), ends[1] / (freedom + 1), ends[2] / (freedom + 1)),
            dimension,
            tested,
            free_share,
            int(np.ceil(2 * (tested + 1) / free_share)),
            fraction(alpha, "alpha"),
        )

    def power(self, effect: float, count: int) -> float:
        from scipy.special import fdtri, ncfdtr

        size = count * self.free_share
        freedoms = self.dimension * self.tested, self.dimension * (size - 1 - self.tested)
        missed = ncfdtr(*freedoms, self.dimension * effect * size, fdtri(*freedoms, 1 - self.alpha))
        return float(1 - np.nan_to_num(missed))  # NaN only where it underflows

    def needed(self, effect: float, wanted: float) -> int | None:
        counts = range(self.fewest, MAX_ROWS)
        at = bisect_left(counts, True, key=lambda count: self.power(effect, count) >= wanted)
        return counts[at] if at < len(counts) else None

    def plan(self, count: int, wanted: float | None = None) -> GroupPlan:
        low, power, high = (self.power(effect, count) for effect in self.effects)
        fewest, most = (self.needed(self.effects[end], wanted or power) for end in (2, 0))
        return GroupPlan(count, power, (low, high), (fewest, most))


def _as_share(ratios: Any, pilot: GroupResult) -> Any:
    """The explained share of the variation, from pseudo-F."""
    contrasts = pilot.comparison.contrasts
    return ratios / (ratios + contrasts.nuisance.freedom / len(contrasts) - 1)


def _noncentrality(ratio: float, upper: float, lower: float, chance: float) -> float:
    """That at which an F variable has this chance of falling under ``ratio``."""
    from scipy.optimize import brentq
    from scipy.special import ncfdtr

    def gap(noncentrality: float) -> float:
        return float(np.nan_to_num(ncfdtr(upper, lower, noncentrality, ratio))) - chance

    return brentq(gap, 0, 10 * upper * (ratio + 10)) if gap(0) > 0 else 0.0
