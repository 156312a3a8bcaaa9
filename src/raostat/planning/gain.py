"""How much a reference table helps, by cross-validation on its own rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.methods import THRESHOLD_HITS, MonteCarlo
from raostat.data.factors import unit_codes
from raostat.data.records import Records
from raostat.data.tables import Table
from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.laws.thinning import thinned
from raostat.learning.alternatives import NONCENTRALITY
from raostat.learning.batches import BatchManifold
from raostat.learning.learn import learn_manifold
from raostat.learning.manifold import Manifold
from raostat.models.densities import AnyDensity
from raostat.models.simplex import Simplex
from raostat.planning.design import Design
from raostat.planning.regions import region_at
from raostat.procedures.control import rank_test
from raostat.procedures.two_sample import two_sample_test
from raostat.runtime.arrays import TINY, Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction, whole_number
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.progress import progress
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.spaces.cells.grid import Cells
from raostat.statistics.choice import choose_statistic
from raostat.statistics.controls.from_centre import mean_profile

GAIN_FOLDS, HELD_OUT_ROWS = 5, 500
# Samples in all, as each test can afford: every pair needs its own simulation.
# Among controls, many copies of a case would move the pool in which the profiles are denoised.
GAIN_SAMPLES = {"one-sample": 5_000, "two-sample": 250, "records": 120, "control": 60}
GAIN_DRAWS = 3_999
BASELINE_ROWS = 1_000  # of records, where none are given: ten times a usual batch
LEAST_GAIN = 0.02


@dataclass(frozen=True, repr=False)
class ReferenceGain:
    """The result of `reference_gain`. It prints as a sentence.

    Attributes:
        power: With the table, averaged over its held-out rows as alternatives.
        default_power: Of the default test without the table, on the same samples.
        pearson_power: Of Pearson's statistic without the table; NaN for records.
        standard_error: Of ``power - default_power``.
        n: The size of those samples.
        test: "one-sample", "two-sample" or "control".
        seed: Pass it as ``rng`` to repeat the run.
    """

    power: float
    default_power: float
    pearson_power: float
    standard_error: float
    n: int
    test: str
    seed: int

    @property
    def gains(self) -> bool:
        """Whether the table puts the test ahead by at least 0.02 and two standard errors."""
        return self.power - self.default_power > max(LEAST_GAIN, 2 * self.standard_error)

    def __repr__(self) -> str:
        verdict = "gains power" if self.gains else "gains nothing"
        reason = " Both already find nearly every row." * (self.default_power > 1 - 2 * LEAST_GAIN)
        return (
            f"At n = {self.n:,} the reference table {verdict} in the {self.test} test: "
            f"{self.power:.2f} on its held-out rows, against {self.default_power:.2f} without it "
            f"(standard error {self.standard_error:.2f}).{reason}"
        )


@progress("Held-out rows")
def reference_gain(
    reference: Any,
    null: Any = None,
    *,
    versus: Any = None,
    controls: Any = None,
    units: Any = None,
    n: int | None = None,
    alpha: float = 0.05,
    statistic: Any = "auto",
    rng: Seed = None,
) -> ReferenceGain:
    """Compare a test with the table against the default without, on rows that it has not seen.

    Each fifth of the rows in turn is held out and serves as alternatives. Rows of enough counts
    are subsampled, so that their own noise is not mistaken for a departure.

    Args:
        reference: What `learn_manifold` takes, or a manifold.
        null: As in `one_sample_test`. By default, the table's mean.
        versus: In place of a null, the second sample of `two_sample_test`.
        controls: In place of a null, those of `control_test`. Each row is then tested alone.
        units: As in `control_test`, with the reference as the tested table.
        n: The size of a sample. By default, one at which Pearson's test has middling power; or,
            among controls, their median total.
        alpha: The level.
        statistic: Of the test that uses the table.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> rs.reference_gain(rs.spherical().sample(100, rng=0), n=15, rng=1).gains
        True
    """
    manifold = reference if isinstance(reference, Manifold) else learn_manifold(reference)
    table, seed, alpha = manifold.reference, resolve_seed(rng), fraction(alpha, "alpha")
    if sum(given is not None for given in (null, versus, controls)) > 1:
        raise InputError("Give only one of a null, versus= and controls=.")
    if units is not None and controls is None:
        raise InputError("units= goes with controls=.")
    size = None if n is None else whole_number(n, "n")
    rows = np.arange(len(table))
    units_of_rows, centre = rows, mean_profile(table.values) if table.is_counts else None
    rejects: Callable[..., Array]
    others: Any
    if isinstance(manifold, BatchManifold) and (manifold.records is None or null is not None):
        raise InputError(
            "The gain of records takes the batches themselves, which a saved manifold does not "
            "hold, and a baseline or controls in place of a null."
        )
    if controls is not None:
        test, others = "control", manifold.space.samples(controls, "the controls")
        units_of_rows, theirs = unit_codes(units, [table, others])
        rows = manifold.unseen(manifold.seen(others))
        size = size or int(np.median(others.sizes))
        rejects = partial(_among_controls, others, theirs)
    elif isinstance(manifold, BatchManifold):
        test, others = "records", _pooled(manifold) if versus is None else versus
        rejects = partial(_against_samples, others)
    elif versus is not None:
        test, others = "two-sample", manifold.space.samples(versus, "the second sample")
        centre = normalised(others.values.sum(axis=0))
        rejects = partial(_against_samples, others)
    else:
        if null is not None:
            manifold.space.check_null(null, size or 1)
            centre = manifold.space.distributions(**{"the null": null})[0].values[0]
        test = "one-sample"
        centre = normalised(table.values.sum(axis=0)) if centre is None else centre
        rejects = partial(_against_null, centre)
    marks = manifold.copies[rows]
    held = stream(seed).permutation(rows[np.argsort(marks, kind="stable")])[:HELD_OUT_ROWS]
    _, first, codes = np.unique(units_of_rows[held], return_index=True, return_inverse=True)
    if len(first) < GAIN_FOLDS:
        what = "reference rows" if units is None else "units of reference rows"
        what += " that are not controls" * (len(rows) < len(table))
        raise InputError(f"Cross-validation takes at least {GAIN_FOLDS} {what}, not {len(first)}.")
    codes = first.argsort().argsort()[codes]
    size = size or _middling_size(manifold, held, centre)
    repeats = -(-GAIN_SAMPLES[test] // len(held))
    job = _Job(
        manifold, statistic, rejects, size, repeats, alpha, seed, units_of_rows, test == "control"
    )
    folds = [(fold, held[codes % GAIN_FOLDS == fold]) for fold in range(GAIN_FOLDS)]
    with serial_blas():
        found = np.vstack(list(map_tasks(_Job.fold, job, folds)))
    # The rows are a sample, and so are the draws or controls that set the critical values.
    shared = 0.005 if controls is None else 0.3 / np.sqrt(len(others))
    error = np.hypot((found[:, 0] - found[:, 1]).std() / np.sqrt(len(first)), shared)
    ours, default, pearson = found.mean(axis=0).tolist()
    test = "two-sample" if test == "records" else test
    return ReferenceGain(ours, default, pearson, float(error), size, test, seed)


@dataclass(frozen=True, eq=False)
class _Job:
    manifold: Manifold
    statistic: Any
    rejects: Callable[..., Array]  # of a model, a statistic, samples, the level and a seed
    size: int
    repeats: int
    alpha: float
    seed: int
    units: Array
    any_size: bool

    def fold(self, fold: tuple[int, Array]) -> Array:
        """For each held-out row, the share of its samples that each of three tests rejects."""
        (index, rows), space = fold, self.manifold.space
        plain = AnyDensity(space) if isinstance(space, Cells) else Simplex(space)
        learnt = self.manifold.without(self.manifold.copies[np.isin(self.units, self.units[rows])])
        samples = self.drawn(np.repeat(rows, self.repeats), stream(self.seed, index))
        tests = [(learnt, self.statistic), (plain, "auto"), (plain, "pearson")]
        found = np.full((3, len(rows) * self.repeats), np.nan)
        for at, (model, name) in enumerate(tests[: 3 - plain.space.records]):
            found[at] = self.rejects(model, name, samples, self.alpha, self.seed + index)
        return found.reshape(3, len(rows), self.repeats).mean(axis=2).T

    def drawn(self, copies: Array, rng: np.random.Generator) -> Any:
        """A sample from each of these rows."""
        if isinstance(self.manifold, BatchManifold):
            batches = self.manifold.batches
            members = [rng.permutation(batches.chosen(row))[: self.size] for row in copies]
            return batches.records.of_rows(members)
        table, parts = self.manifold.reference, []
        order = np.argsort(self.manifold.ranks)
        for block in row_blocks(len(copies), table.width):
            values = table.batch(copies[block])[:, order]
            samples = rng.multinomial(self.size, normalised(values))
            # Among controls a row is a sample as it stands, however small.
            whole = table.is_counts & ((values.sum(axis=1) >= self.size) | self.any_size)
            samples[whole] = thinned(np.rint(values[whole]).astype(np.int64), self.size, rng)
            parts.append(samples[:, self.manifold.ranks])
        return np.vstack(parts)


def _against_null(
    null: Array, model: Any, statistic: Any, samples: Array, alpha: float, seed: int
) -> Array:
    method = MonteCarlo(max(GAIN_DRAWS, round(THRESHOLD_HITS / alpha)))
    design = Design(model, null, choose_statistic(statistic, model), method, alpha, True, seed)
    return region_at(design, design.trial(int(samples[0].sum())), seed).rejects(samples)


def _against_samples(
    others: Any, model: Any, statistic: Any, samples: Any, alpha: float, seed: int
) -> Array:
    if not model.space.records:  # each sample meets one of the others
        picked = stream(seed).integers(len(others), size=len(samples))
        samples, others = _tables(model, samples, others.batch(picked))
    options = {"statistic": statistic, "method": MonteCarlo(round(10 / alpha) - 1), "rng": seed}
    return two_sample_test(samples, others, within=model, **options).pvalue <= alpha


def _pooled(manifold: BatchManifold) -> Records:
    """A baseline with as many rows from each batch."""
    batches = manifold.batches
    each = -(-BASELINE_ROWS // len(batches))
    rows = [batches.chosen(row, each) for row in range(len(batches))]
    return batches.records.of_rows([np.concatenate(rows)])


def _among_controls(
    controls: Any, units: Array, model: Any, statistic: Any, samples: Array, alpha: float, seed: int
) -> Array:
    records = model.space.records
    tested, others = (
        (samples, controls.records) if records else _tables(model, samples, controls.values)
    )
    hypothesis = LikeControls.among(model, tested, others, (None, units), alone=True)
    return rank_test(hypothesis, model, statistic, seed).pvalue <= alpha


def _tables(model: Any, first: Any, second: Any) -> tuple[Table, Table]:
    """Labelled, so that counts over cells are not taken for measurements."""
    return Table(first, columns=model.space.labels), Table(second, columns=model.space.labels)


def _middling_size(manifold: Manifold, rows: Array, null: Any) -> int:
    if isinstance(manifold, BatchManifold):
        square = np.median(4 * (manifold.denoised.coordinates**2).sum(axis=1))
        return int(
            np.clip(NONCENTRALITY / 2 / (square + TINY), 2, np.median(manifold.batches.sizes))
        )
    table, freedom = manifold.reference, np.count_nonzero(null) - 1
    square = np.median(4 * ((manifold.denoised.roots(rows) - np.sqrt(null)) ** 2).sum(axis=1))
    size = (2 + 1.6 * np.sqrt(2 * freedom)) / max(square, 1e-9)
    return int(np.clip(size, 5, max(np.median(table.sizes), 5) if table.is_counts else 1e9))
