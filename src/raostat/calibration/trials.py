"""A null distribution: a law of samples, with the statistic that scores them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from raostat.laws.base import Law
from raostat.laws.counts import CountLaw
from raostat.models.base import Model
from raostat.runtime.arrays import BLOCK_CELLS, Array, row_blocks
from raostat.runtime.errors import ConvergenceError, InputError
from raostat.runtime.limits import MAX_WORK
from raostat.runtime.parallel import map_tasks, map_threads
from raostat.runtime.progress import tracked
from raostat.runtime.seeds import stream
from raostat.runtime.ties import count_at_least, tie_floor
from raostat.statistics.base import Baseline, Scorer, Statistic

MOST_BLOCK_ROWS = 2**14
LEAST_BLOCK_CELLS = 2**15
# What a value costs within a model, and where a solver fits it, where a look-up costs 1.
MODEL_COST, SOLVER_COST = 30, 1000


@dataclass(frozen=True, eq=False)
class Trial:
    """A law of samples, the statistic that scores them, and the model that it looks within."""

    law: Law
    scorer: Scorer
    model: Model

    @classmethod
    def of(cls, statistic: Statistic, model: Model, law: Law, baseline: Baseline) -> Trial:
        """Where a hypothesis's law and baseline meet the model and the statistic."""
        law = law.ranked(model.ranks)
        return cls(law, statistic.bind(model, law, baseline), model)

    @property
    def cost(self) -> int:
        """Of scoring one sample, in the units of `MAX_WORK`."""
        if self.scorer.term:
            return self.law.width
        fits_counts = isinstance(self.law, CountLaw) and not self.scorer.is_likelihood_ratio
        return self.law.width * (SOLVER_COST if fits_counts or self.model.costly else MODEL_COST)

    def check_work(self, samples: float) -> None:
        """Refuse to score so many samples, if that would never finish."""
        if samples * self.cost > MAX_WORK:
            raise InputError(
                f"This would score {samples:,.0f} samples of {self.law.width:,} values each, which "
                f"takes many hours: for this statistic and model, the limit is "
                f"{MAX_WORK // self.cost:,}. Ask for fewer draws, or fewer samples at a time, or "
                "use Asymptotic() if the samples are large."
            )

    def floors(self, values: Array) -> Array:
        """The least values that count as at least as extreme as these."""
        return tie_floor(values, self.scorer.tolerance)

    def score(self, batch: Array) -> Array:
        """The statistic of each sample of a batch."""
        values = self.scorer.evaluate(batch)
        if np.isnan(values).any():
            raise ConvergenceError("The statistic could not be computed for one of the samples.")
        return values

    def observe(self, fetch: Callable[[Array], Array], rows: Array) -> Array:
        """The statistic of real samples: infinite for one that the null cannot produce."""

        def block(part: slice) -> Array:
            batch = fetch(rows[part])
            return np.where(self.law.impossible(batch).any(axis=1), np.inf, self.score(batch))

        return np.concatenate(map_threads(block, row_blocks(len(rows), self.law.width)))

    def simulate(
        self, draws: int, seed: int, stage: int = 0, summary: Callable[[Array], Array] = np.asarray
    ) -> Iterator[Array]:
        """``summary`` of the statistic on each block of draws. Each stage has its own draws."""
        self.check_work(draws)
        most = max(1, min(MOST_BLOCK_ROWS, BLOCK_CELLS // self.law.width))
        # Four blocks or more share evenly between cores, unless they would be too small to pay.
        least = BLOCK_CELLS // 2 if self.scorer.term else LEAST_BLOCK_CELLS  # a look-up is cheap
        size = min(most, max(-(-draws // 4), least // self.law.width))
        blocks = range(0, draws, size)
        return map_tasks(_simulate_block, (self, seed, stage, blocks, summary), blocks)

    def hits(self, floors: Array, draws: int, seed: int, stage: int = 0) -> Array:
        """How many of ``draws`` simulated statistics reach each floor."""
        counts = self.simulate(draws, seed, stage, partial(count_at_least, floors=floors))
        return sum(counts, np.zeros(len(floors), np.int64))

    def enumerate(self) -> Iterator[tuple[Array, Array]]:
        """The statistic and the probability of every outcome, in blocks."""
        self.check_work(count := self.law.n_outcomes)
        blocks = int(count * self.law.width) // BLOCK_CELLS + 1
        for batch, log_probabilities in tracked(self.law.outcomes(), blocks):
            yield self.score(batch), np.exp(log_probabilities)


def _simulate_block(job: tuple[Trial, int, int, range, Callable[..., Array]], start: int) -> Array:
    trial, seed, stage, blocks, summary = job
    count = min(blocks.step, blocks.stop - start)
    return summary(trial.score(trial.law.draw(count, stream(seed, trial.law.key, stage, start))))
