"""Which way a sample has moved, and how far, where its values have an order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.distributions import Distribution
from raostat.data.kinds import is_distribution
from raostat.data.measurements import as_measurements
from raostat.hypotheses.base import Hypothesis
from raostat.hypotheses.homogeneous import Homogeneous
from raostat.hypotheses.simple import Simple
from raostat.models.base import Model
from raostat.procedures.results.result import TestResult
from raostat.procedures.run import run_test
from raostat.runtime.arrays import Array, dense, normalised
from raostat.runtime.errors import InputError, listed
from raostat.runtime.seeds import Seed
from raostat.statistics.averaged.one_sided import OneSided
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.choice import choose_statistic

SIGNS = {"two-sided": 0, "greater": 1, "less": -1}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShiftResult(TestResult):
    """The result for ordered counts, or one measured variable. Shifts are first less second.

    Attributes:
        median_shift: In the measurements' units; or in levels, between interpolated medians.
        tail_shift: Of what ``tail`` names.
        tail: The 99th percentile of measurements, or the 90th with under 100 of them; for
            counts, the share at the highest level. With "less", the other end.
    """

    median_shift: Any
    tail_shift: Any
    tail: str

    def columns(self) -> dict[str, list[Any]]:
        shifts = {"median_shift": self.median_shift, "tail_shift": self.tail_shift}
        return super().columns() | {key: np.ravel(own).tolist() for key, own in shifts.items()}

    def lines(self, alpha: float = 0.05, adjust: str = "bh") -> list[tuple[str, str]]:
        lines = super().lines(alpha, adjust)
        if self.single:
            text = _shift_text(self.median_shift, self.tail_shift, self.tail)
            lines.insert([label for label, _ in lines].index("p-value") + 1, ("Shift", text))
        return lines


def run_directed(
    hypothesis: Simple | Homogeneous,
    inputs: tuple[Any, Any],
    alternative: str,
    model: Model,
    statistic: Any,
    method: Any,
    rng: Seed,
) -> TestResult:
    """`run_test` on the side that ``alternative`` names. ``inputs`` are as the user gave them."""
    if not isinstance(alternative, str) or alternative not in SIGNS:
        raise InputError(f"There is no alternative {alternative!r}. Choose from {listed(SIGNS)}.")
    sign, rated = SIGNS[alternative], not model.space.binned
    # A two-sided screen of measurements does not pay for shifts that nobody asked for.
    wanted = rated or sign or hypothesis.samples.single
    if model.restricted or model.space.axes != 1 or not wanted:
        if sign:
            raise InputError(
                "A direction needs a stated null or a second sample, and values in order: counts "
                "with within=ordered() (--model ordered), lowest category first; or measurements "
                "of one variable, with no other model."
            )
        return run_test(TestResult, hypothesis, model, statistic, method, rng)
    turn = -1 if hypothesis.swapped else 1
    if rated:
        tail, gaps = _of_ratings(model, hypothesis, sign or 1)
    else:
        tail, gaps = _of_measurements(inputs[::turn], hypothesis.partners, sign or 1)
    shifts = turn * gaps.T + 0.0
    if sign:
        if not isinstance(choose_statistic(statistic, model), AveragedLikelihood):
            raise InputError("Only the default statistic has a direction: leave out the statistic.")
        statistic, whose = OneSided(sign * turn), "the first sample's values are {} the second's"
        if isinstance(hypothesis, Simple):
            whose = hypothesis.description.replace("sample comes from", "values are {} those of")
            hypothesis = _without_harmless(hypothesis, inputs, sign)
        way = "no higher than" if sign > 0 else "no lower than"
        hypothesis.description = whose.replace("{}", way, 1) + (
            "" if rated else f", on the whole or in the {'upper' if sign > 0 else 'lower'} tail"
        )
    median, end = shifts[:, 0].tolist() if hypothesis.samples.single else shifts
    fields = {"median_shift": median, "tail_shift": end, "tail": tail}
    return run_test(ShiftResult, hypothesis, model, statistic, method, rng, **fields)


def rating_shift(model: Model, pairs: Any) -> str:
    """The shifts between the first pair of samples of ordered counts, in words."""
    tail, ((median, end), *_) = _of_ratings(model, pairs, 1)
    return _shift_text(median, end, tail)


def _shift_text(median: float, end: float, tail: str) -> str:
    return f"{median:+.3g} in the median, {end:+.3g} in {tail}"


def _of_ratings(model: Model, hypothesis: Hypothesis, sign: int) -> tuple[str, Array]:
    """What stands for the tail; and each sample's shifts in the median and in that."""
    rows, sides = np.arange(len(hypothesis.samples)), []
    own = normalised(hypothesis.samples.batch(rows))
    for shares in (own, hypothesis.reference_points(model, rows)):
        # Each level is spread over a unit. A median in a gap between levels is in its middle.
        below = (0.5 - shares.cumsum(axis=1) + shares + 1e-9) / (shares + 2e-9)
        ends = shares[:, -1 if sign > 0 else 0]
        sides.append(np.column_stack([below.clip(0, 1).sum(axis=1).round(6), ends]))
    return f"the share at the {'highest' if sign > 0 else 'lowest'} level", sides[0] - sides[1]


def _of_measurements(inputs: Any, partners: Any, sign: int) -> tuple[str, Array]:
    raws = [as_measurements(own, 1, "the sample") for own in inputs if not is_distribution(own)]
    depth = 0.49 if min(raw.sizes.min() for raw in raws) >= 100 else 0.4
    levels = np.array([0.5, 0.5 + sign * depth])
    null = Distribution(inputs[1], "the null") if len(raws) == 1 else None
    read: Any = null.wrapped if null else np.asarray
    sides = [np.array([np.quantile(read(own), levels) for own in raw.samples]) for raw in raws]
    sides += [null.quantiles(levels)[None]] if null else []
    percent = round(100 * levels[1])
    tail = f"the {percent}{'st' if percent == 1 else 'th'} percentile"
    return tail, sides[0] - sides[1][partners]


def _without_harmless(hypothesis: Simple, inputs: Any, sign: int) -> Simple:
    """A value that the null rules out is evidence only beyond the null's end on the tested side.

    Any other is counted at the opposite end.
    """
    counts, null = dense(hypothesis.samples.values).copy(), hypothesis.nulls[0]
    near, far = np.flatnonzero(null)[[0, -1]][::sign]
    harmless = counts * ((null == 0) & (sign * np.arange(len(null)) < sign * far))
    if hypothesis.space.binned:  # whose last column holds such values from both sides
        end = Distribution(inputs[1], "the null").bounds()[sign > 0]
        raw = as_measurements(inputs[0], 1, "the sample").samples
        harmless[:, -1] = (counts[:, -1] - [(sign * x > sign * end).sum() for x in raw]).clip(0)
    counts[:, near] += harmless.sum(axis=1)
    return replace(hypothesis, samples=replace(hypothesis.samples, values=counts - harmless))
