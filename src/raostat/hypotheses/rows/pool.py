"""All the rows of a control test in one pool, and the totals at which they are compared.

A row with fewer observations is noisier, so rows are exchangeable only at equal totals. Each sample
is tested at one total, to which every larger row is subsampled.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.runtime.arrays import Array
from raostat.statistics.controls.cohort import CONTROL, KNOWN, TESTED, Cohort, Scores

# Each total costs a fit. They are added until subsampling raises the samples' counting variance by
# no more than these factors, on average and at worst.
MEAN_LOSS, WORST_LOSS = 1.15, 3.0
FEW_TOTALS, GRAVE_LOSS = 3, 10.0  # where a fit is slow, three will do unless a sample loses tenfold


class Pool(ABC):
    """The samples that are not controls, the controls and the known cases, shuffled.

    Args:
        as_control: The control that each sample is, or -1.
        known: The rows of the reference that are used.
        sizes: Of those three kinds of row, one kind after another.
        order: A random order of them, which must be the same however they were listed.

    Attributes:
        samples: The cohort's row for each tested sample.
        controls: Its row for each control.
        subsamples: A sample far above its total gets the median of so many, to use what it holds.
        is_slow: Whether only a grave loss is worth another fit.
    """

    subsamples, is_slow = 1, False

    def __init__(
        self, hypothesis: LikeControls, as_control: Array, known: Array, sizes: Array, order: Array
    ) -> None:
        new, where = np.flatnonzero(as_control < 0), order.argsort()
        parts = [new, np.arange(len(hypothesis.controls)), known]
        self.controls = where[len(new) + parts[1]]
        self.samples = self.controls[as_control]
        self.samples[new] = where[: len(new)]
        roles = np.repeat([TESTED, CONTROL, KNOWN], list(map(len, parts)))
        units = np.concatenate([own[at] for own, at in zip(hypothesis.units, parts, strict=False)])
        places = np.concatenate(parts)
        if len(np.unique(units[: len(new)])) == 1:
            roles[: len(new)] = CONTROL
            places[: len(new)] -= 2 * len(places)  # it is no one's neighbor in time
        _, first, codes = np.unique(units[order], return_index=True, return_inverse=True)
        rows = np.arange(len(order))
        self.cohort = Cohort(
            roles[order], first[codes], places[order], sizes[order], rows, len(rows)
        )

    @abstractmethod
    def fit(self, cohort: Cohort) -> Scores:
        """Of the pool's cohort at one total."""

    def at(self, total: int, rows: Array) -> tuple[Cohort, Array]:
        """The cohort at a total, and the subsamples there of some rows: (rows, `subsamples`)."""
        deep = self.cohort.sizes[rows] > (GRAVE_LOSS if self.is_slow else 2) * total
        copies, more = np.tile(rows[:, None], self.subsamples), self.subsamples - 1
        copied = rows[deep].repeat(more)
        copies[deep, 1:] = self.cohort.distinct + np.arange(len(copied)).reshape(deep.sum(), more)
        return self.cohort.at(total, copied), copies


def tested_totals(hypothesis: LikeControls, is_slow: bool = False) -> Array:
    """The total at which each sample is tested: its own, or the next of a few below it."""
    sizes = np.minimum(hypothesis.samples.sizes, hypothesis.ceiling)
    distinct, places, uses = np.unique(sizes, return_inverse=True, return_counts=True)
    # The least of each run of totals within 5% of each other.
    options = distinct[np.unique(np.log(distinct) // 0.05, return_index=True)[1], None]
    chosen = np.full(len(distinct), distinct[0])
    while (loss := distinct / chosen).max() > WORST_LOSS or loss @ uses > MEAN_LOSS * len(sizes):
        if is_slow and len(np.unique(chosen)) >= FEW_TOTALS and loss.max() < GRAVE_LOSS:
            break
        tried = np.maximum(chosen, options * (options <= distinct))
        chosen = tried[(distinct / tried @ uses).argmin()]
    return chosen[places]


def as_controls(
    hypothesis: LikeControls, contents: Sequence[Any], is_telling: Callable[[int], bool]
) -> Array:
    """The control that each sample is, or -1, given the contents of the samples and the controls.

    Equal contents may be a tie, unless the names agree too or the sample's are telling.
    """
    samples, theirs = hypothesis.samples, contents[len(hypothesis.samples) :]
    names = hypothesis.controls.rows or ()
    by_contents = {key: row for row, key in enumerate(theirs)}
    by_name = {own: row for row, own in enumerate(zip(names, theirs, strict=False))}
    found = np.full(len(samples), -1)
    for row, key in enumerate(contents[: len(samples)]):
        if key in by_contents:
            name = samples.rows and samples.rows[row]
            found[row] = by_name.get((name, key), by_contents[key] if is_telling(row) else -1)
    return found
