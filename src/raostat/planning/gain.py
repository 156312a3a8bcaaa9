"""How much a reference table helps, by cross-validation on its own rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.methods import MonteCarlo
from raostat.laws.thinning import thinned
from raostat.learning.learn import learn_manifold
from raostat.learning.manifold import Manifold
from raostat.models.simplex import Simplex
from raostat.planning.design import Design
from raostat.planning.regions import region_of
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction, whole_number
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.statistics.choice import NAMED
from raostat.statistics.controls import Controls

FOLDS, MOST_ROWS, SAMPLES, NULL_DRAWS = 5, 500, 5_000, 3_999
LEAST_GAIN = 0.02


@dataclass(frozen=True, repr=False)
class ReferenceGain:
    """The result of `reference_gain`. It prints as a sentence.

    Attributes:
        power: Of the default test, averaged over held-out rows as alternatives.
        pearson_power: Of Pearson's test, on the same samples and at the same exact level.
        standard_error: Of their difference.
        n: The size of those samples.
        seed: Pass it as ``rng`` to repeat the run.
    """

    power: float
    pearson_power: float
    standard_error: float
    n: int
    seed: int

    @property
    def gains(self) -> bool:
        """Whether the manifold is ahead by at least 0.02 and two standard errors."""
        return self.power - self.pearson_power > max(LEAST_GAIN, 2 * self.standard_error)

    def __repr__(self) -> str:
        verdict = "gains power" if self.gains else "gains nothing"
        reason = " Both already find nearly every row." * (self.pearson_power > 1 - 2 * LEAST_GAIN)
        return (
            f"At n = {self.n:,} the reference table {verdict} over Pearson's test: "
            f"{self.power:.2f} against {self.pearson_power:.2f} on its held-out rows "
            f"(standard error {self.standard_error:.2f}).{reason}"
        )


def reference_gain(
    reference: Any, null: Any = None, *, n: int | None = None, alpha: float = 0.05, rng: Seed = None
) -> ReferenceGain:
    """Compare the default test with Pearson's, on rows that the manifold has not seen.

    Each fifth of the rows in turn is held out and serves as alternatives. Rows of enough counts
    are subsampled, so that their own noise is not mistaken for a departure.

    Args:
        reference: What `learn_manifold` takes, or a manifold.
        null: As in `one_sample_test`. By default, the table's mean.
        n: The size of a sample. By default, one at which Pearson's test has middling power.
        alpha: The level.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> rs.reference_gain(rs.spherical().sample(100, rng=0), n=15, rng=1).gains
        True
    """
    manifold = reference if isinstance(reference, Manifold) else learn_manifold(reference)
    table, seed = manifold.reference, resolve_seed(rng)
    if len(table) < FOLDS:
        raise InputError(
            f"Cross-validation takes at least {FOLDS} reference rows, not {len(table)}."
        )
    centre = (
        Controls(table).centre if table.sizes.min() > 1.5 else normalised(table.values.sum(axis=0))
    )
    if null is not None:
        manifold.space.check_null(null, n or 1)
        centre = manifold.space.distributions(**{"the null": null})[0].values[0]
    held = stream(seed).permutation(len(table))[:MOST_ROWS]
    size = _middling_size(manifold, held, centre) if n is None else whole_number(n, "n")
    job = manifold, centre, size, fraction(alpha, "alpha"), seed, -(-SAMPLES // len(held))
    with serial_blas():
        found = np.vstack(list(map_tasks(_fold, job, np.array_split(held, FOLDS))))
    # The rows are a sample, and so are the draws that set the two critical values.
    error = np.hypot(np.diff(found).std() / np.sqrt(len(found)), 0.005)
    ours, pearson = found.mean(axis=0).tolist()
    return ReferenceGain(ours, pearson, float(error), size, seed)


def _middling_size(manifold: Manifold, rows: Array, null: Array) -> int:
    denoised, freedom = manifold.denoised, np.count_nonzero(null) - 1
    square = np.median(4 * ((denoised.roots(rows) - np.sqrt(null)) ** 2).sum(axis=1))
    size = (2 + 1.6 * np.sqrt(2 * freedom)) / max(square, 1e-9)
    is_counts = manifold.reference.sizes.min() > 1.5 and manifold.reference.values.dtype.kind == "i"
    return int(np.clip(size, 5, max(np.median(manifold.reference.sizes), 5) if is_counts else 1e9))


def _fold(job: tuple[Manifold, Array, int, float, int, int], rows: Array) -> Array:
    """For each held-out row, the share of its samples that each test rejects."""
    manifold, null, size, alpha, seed, repeats = job
    rng, method = stream(seed, int(rows[0])), MonteCarlo(max(NULL_DRAWS, round(50 / alpha)))
    tests = (manifold.held_out(rows), "averaged-likelihood"), (Simplex(), "pearson")
    regions = [
        region_of(Design(model, null, NAMED[name], method, alpha, True, seed + int(rows[0])), size)
        for model, name in tests
    ]
    copies, found = np.repeat(rows, repeats), []
    for block in row_blocks(len(copies), len(null)):
        values = manifold.reference.batch(copies[block])
        samples = rng.multinomial(size, normalised(values))
        enough = (values.sum(axis=1) >= size) & (values % 1 == 0).all(axis=1)
        if enough.any():
            samples[enough] = thinned(values[enough].astype(np.int64), size, rng)
        found.append(np.column_stack([region.rejects(samples) for region in regions]))
    return np.vstack(found).reshape(len(rows), repeats, 2).mean(axis=1)
