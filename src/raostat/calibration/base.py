"""What every calibration offers: p-values for a plan, and a critical value for a trial."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from raostat.calibration.plans import Plan
from raostat.calibration.thresholds import Threshold
from raostat.calibration.trials import Trial
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.limits import MAX_DRAWS
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.progress import progress


@dataclass
class Tails:
    """The calibration of some samples: one entry for each in every array."""

    values: Array  # as the scorer compares them
    statistic: Array  # as users see them
    pvalue: Array
    standard_error: Array  # of the simulation
    draws: Array  # 0 where nothing was simulated
    hits: Array
    method: Array  # in words
    impossible: Array  # whether the null cannot produce the sample
    notes: tuple[str, ...] = ()
    controls: list[Array] | None = None  # the statistics that each was ranked among, if not draws

    @classmethod
    def unfilled(cls, values: Array, statistic: Array) -> Tails:
        """The tails of these statistics, before any calibration."""
        count = len(values)
        draws, hits = np.zeros((2, count), np.int64)
        empty = np.empty(count, object), np.zeros(count, bool)
        return cls(values, statistic, np.ones(count), np.zeros(count), draws, hits, *empty)


class Calibration:
    """What ``method=`` takes. One that works on laws need only `fill` and find a `threshold`."""

    def calibrate(self, plan: Plan, seed: int) -> Tails:
        """Each sample's statistic, and the largest of its p-values under the hypothesis's laws."""
        with serial_blas(), progress("Testing"):
            tails = self.under_one_law(plan, seed)
            for index in range(1, plan.hypothesis.n_laws):
                other = self.under_one_law(replace(plan, index=index), seed)
                tails.pvalue = np.maximum(tails.pvalue, other.pvalue)
        return tails

    def under_one_law(self, plan: Plan, seed: int) -> Tails:
        """The same for the plan's own law."""
        jobs = [(rows, self, seed) for rows in plan.groups]
        parts = list(map_groups(_calibrate_group, plan, jobs))
        tails = parts[0] if len(parts) == 1 else _merged(parts, plan.groups)
        self.refine(tails, plan, seed)
        # 0 is kept for samples that the null cannot produce.
        tails.pvalue = np.where(tails.impossible, 0, tails.pvalue.clip(TINY, 1))
        return tails

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        """Set the p-values of one group of samples."""
        raise NotImplementedError

    def refine(self, tails: Tails, plan: Plan, seed: int) -> None:
        """Improve p-values in the light of the whole table."""

    def takes_limit(self, trial: Trial) -> bool:
        """Whether p-values come from a chi-squared limit that has been reached."""
        return False

    def falls_short(self, trial: Trial, alpha: float) -> bool:
        """Whether a lone test's plain draws stop above this level, leaving it to `far_tails`."""
        return False

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        """The value above which one sample's p-value is at most ``alpha``, by ``most`` draws."""
        raise NotImplementedError


def map_groups(function: Callable[..., Any], plan: Plan, jobs: Sequence[Any]) -> Iterable[Any]:
    """Many groups are shared among the workers; a few are taken in turn, sharing their draws."""
    if len(jobs) >= 8:
        return map_tasks(function, plan, jobs)
    return [function(plan, job) for job in jobs]


def _calibrate_group(plan: Plan, job: tuple[Array, Calibration, int]) -> Tails:
    rows, method, seed = job
    trial, fetch = plan.trial(rows), plan.hypothesis.batch
    values = trial.observe(fetch, rows)
    tails = Tails.unfilled(values, trial.scorer.reported(values))
    method.fill(tails, trial, plan, seed)
    for row in np.flatnonzero(np.isinf(values)):
        tails.impossible[row] = trial.law.impossible(fetch(rows[[row]])).any()
    return tails


def _merged(parts: list[Tails], groups: list[Array]) -> Tails:
    order = np.argsort(np.concatenate(groups))
    columns = ([getattr(part, field.name) for part in parts] for field in fields(Tails)[:-2])
    merged: list[Any] = [np.concatenate(column)[order] for column in columns]
    return Tails(*merged)
