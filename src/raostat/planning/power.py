"""The probability that a test rejects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.laws.base import Law
from raostat.models.base import Model
from raostat.planning.design import Design, design_of
from raostat.planning.regions import CriticalRegion, region_of
from raostat.runtime.arrays import BLOCK_CELLS, Array, row_blocks, safe_log
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.seeds import Seed, stream
from raostat.statistics.base import Statistic


@dataclass(frozen=True, eq=False)
class Power:
    """The result of `power`.

    Attributes:
        power: For each alternative: a number for one, shape (m,) for a table.
        standard_error: Of simulating the critical value and the alternatives; 0 if exact.
        region: The critical region, with the test's true ``size`` and the seed.
    """

    power: Any
    standard_error: Any
    region: CriticalRegion

    @property
    def size(self) -> float:
        """The probability of rejecting a true null."""
        return self.region.size


def power(
    alternatives: Any,
    null: Any,
    *,
    n: int,
    alpha: float = 0.05,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    randomized: bool = False,
    rng: Seed = None,
) -> Power:
    """The probability that `one_sample_test` rejects, for samples from each alternative.

    It is ``P(T > c) + gamma P(T = c)``, for the c and gamma of `critical_region`, whose
    arguments these are. `MonteCarlo` draws equally often from the null and each alternative.

    Args:
        alternatives: Distributions in the form of the null: shape (k,), or (m, k).

    Examples:
        >>> import raostat as rs
        >>> model = rs.hardy_weinberg()
        >>> found = rs.power(
        ...     [0.25, 0.5, 0.25],
        ...     [0.09, 0.42, 0.49],
        ...     n=20,
        ...     within=model,
        ...     statistic="information",
        ...     method=rs.Exact(),
        ...     randomized=True,
        ... )
        >>> round(found.power, 6)
        0.673951
    """
    design, table = design_of(
        alternatives, null, n, alpha, within, statistic, method, randomized, rng
    )
    found = power_of(design, table.values, n)
    if table.single:
        return Power(found.power.item(), found.standard_error.item(), found.region)
    return found


def power_of(design: Design, alternatives: Array, size: int) -> Power:
    """The power of a design at one sample size."""
    with serial_blas():
        region = region_of(design, size)
        if not (draws := region.n_resamples):
            return Power(
                _exact(region, design.null, alternatives), np.zeros(len(alternatives)), region
            )
        laws = [design.model.space.law(row, int(size)) for row in alternatives]
        # Tasks of about one block each: part of one alternative's draws, or several alternatives.
        parts = [
            (row, block) for row in range(len(laws)) for block in row_blocks(draws, laws[row].width)
        ]
        step = max(1, min(BLOCK_CELLS // 4 // (draws * laws[0].width), 64))
        tasks = [parts[start : start + step] for start in range(0, len(parts), step)]
        rejections = np.concatenate(list(map_tasks(_rejections, (region, laws), tasks)))
    rows = [row for row, _ in parts]
    shares, low, high = (np.bincount(rows, own) / draws for own in rejections.T)
    variances = shares * (1 - shares).clip(0) / draws + ((low - high) / 2) ** 2
    return Power(shares, np.sqrt(variances), region)


def _rejections(job: tuple[CriticalRegion, list[Law]], parts: list[tuple[int, slice]]) -> Array:
    """For each part: at the critical value, and at one standard error to either side of it."""
    region, laws = job
    rng = stream(region.seed, parts[0][0], parts[0][1].start)
    batches = [laws[row].draw(block.stop - block.start, rng) for row, block in parts]
    starts, batch = np.cumsum([0, *map(len, batches[:-1])]), np.concatenate(batches)
    values, impossible = region.trial.score(batch), region.trial.law.impossible(batch).any(axis=1)
    chances = [region.chances(values), *(values > edge for edge in region.threshold.spread)]
    return np.add.reduceat(np.where(impossible, 1, chances).T, starts)


def _exact(region: CriticalRegion, null: Array, alternatives: Array) -> Array:
    """One less the chance of acceptance, as few outcomes are accepted and all are possible."""
    log_ratios = (safe_log(alternatives) - safe_log(null)).T
    accepted, start = np.zeros(len(alternatives)), 0
    for batch, log_null in region.trial.law.outcomes():
        chances = 1 - region.chances(region.threshold.values[start : (start := start + len(batch))])
        kept = np.flatnonzero(chances)
        for part in row_blocks(len(kept), len(alternatives)):
            rows = kept[part]
            logs = batch[rows] @ log_ratios + log_null[rows, None]
            accepted += chances[rows] @ np.exp(logs.clip(-700))
    return (1 - accepted).clip(0, 1)
