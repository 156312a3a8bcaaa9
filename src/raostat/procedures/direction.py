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
from raostat.models.ordinal import Ordinal
from raostat.models.simplex import Simplex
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
    hypothesis: Hypothesis,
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
    sign, rated = SIGNS[alternative], isinstance(model, Ordinal)
    measured = isinstance(model, Simplex) and getattr(model.space, "variables", 0) == 1
    # A two-sided screen does not pay for shifts that nobody asked for.
    measured &= bool(sign or hypothesis.samples.single)
    if not (isinstance(hypothesis, Simple | Homogeneous) and (rated or measured)):
        if sign:
            raise InputError(
                "A direction needs a stated null or a second sample, and values in order: counts "
                "with within=ordered() (--model ordered), lowest category first; or measurements "
                "of one variable, with no other model."
            )
        return run_test(TestResult, hypothesis, model, statistic, method, rng)
    tail, sides = (_of_ratings if rated else _of_measurements)(hypothesis, inputs, sign or 1)
    turn = -1 if isinstance(hypothesis, Homogeneous) and hypothesis.swapped else 1
    partners = hypothesis.partners if isinstance(hypothesis, Homogeneous) else [0]
    shifts = turn * (sides[0] - sides[1][partners]).T + 0.0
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


def rating_shift(pair: Hypothesis) -> str:
    """The shifts between two samples of ordered counts, in words."""
    tail, (first, second) = _of_ratings(pair, None, 1)
    median, end = (first - second)[0]
    return _shift_text(median, end, tail)


def _shift_text(median: float, end: float, tail: str) -> str:
    return f"{median:+.3g} in the median, {end:+.3g} in {tail}"


def _of_ratings(hypothesis: Any, inputs: Any, sign: int) -> tuple[str, list[Array]]:
    """What stands for the tail; and for each side, its rows' medians and tails."""
    others = hypothesis.nulls if isinstance(hypothesis, Simple) else hypothesis.others.values
    sides = []
    for shares in (normalised(dense(own)) for own in (hypothesis.samples.values, others)):
        # Each level is spread over a unit. A median in a gap between levels is in its middle.
        below = (0.5 - shares.cumsum(axis=1) + shares + 1e-9) / (shares + 2e-9)
        ends = shares[:, -1 if sign > 0 else 0]
        sides.append(np.column_stack([below.clip(0, 1).sum(axis=1).round(6), ends]))
    return f"the share at the {'highest' if sign > 0 else 'lowest'} level", sides


def _of_measurements(hypothesis: Any, inputs: Any, sign: int) -> tuple[str, list[Array]]:
    inputs = inputs[::-1] if getattr(hypothesis, "swapped", False) else inputs
    raws = [as_measurements(own, 1, "the sample") for own in inputs if not is_distribution(own)]
    depth = 0.49 if min(raw.sizes.min() for raw in raws) >= 100 else 0.4
    levels = np.array([0.5, 0.5 + sign * depth])
    null = Distribution(inputs[1], "the null") if len(raws) == 1 else None
    read: Any = null.wrapped if null else np.asarray
    sides = [np.array([np.quantile(read(own), levels) for own in raw.samples]) for raw in raws]
    sides += [null.quantiles(levels)[None]] if null else []
    percent = round(100 * levels[1])
    return f"the {percent}{'st' if percent == 1 else 'th'} percentile", sides


def _without_harmless(hypothesis: Simple, inputs: Any, sign: int) -> Simple:
    """A value that the null rules out is evidence only beyond the null's end on the tested side.

    Any other is counted at the opposite end.
    """
    counts, null = dense(hypothesis.samples.values).copy(), hypothesis.nulls[0]
    near, far = np.flatnonzero(null)[[0, -1]][::sign]
    harmless = counts * ((null == 0) & (sign * np.arange(len(null)) < sign * far))
    if hypothesis.space.ordered:  # whose last column holds such values from both sides
        end = Distribution(inputs[1], "the null").bounds()[sign > 0]
        raw = as_measurements(inputs[0], 1, "the sample").samples
        harmless[:, -1] = (counts[:, -1] - [(sign * x > sign * end).sum() for x in raw]).clip(0)
    counts[:, near] += harmless.sum(axis=1)
    return replace(hypothesis, samples=replace(hypothesis.samples, values=counts - harmless))
