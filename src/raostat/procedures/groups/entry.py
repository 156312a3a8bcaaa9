"""Do groups of samples differ?"""

from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.methods import Asymptotic
from raostat.calibration.sequential import choose_method
from raostat.data.factors import matched
from raostat.data.kinds import holds_distributions
from raostat.data.labels import Labels, comparable, label_key
from raostat.data.measurements import Measurements
from raostat.data.tables import Table, as_table
from raostat.hypotheses.rows.design import Design
from raostat.learning.batches import BatchManifold
from raostat.models.base import CountModel, Model, Regular, needs
from raostat.models.choice import choose_model
from raostat.models.distances import pairwise_distances
from raostat.models.ordinal import Ordinal
from raostat.procedures.groups.comparison import Comparison, Distance
from raostat.procedures.groups.result import GroupResult
from raostat.procedures.groups.summary import too_few_permutations
from raostat.runtime.arrays import Array, dense, row_blocks
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_CELLS, MAX_PAIRS
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.base import Samples
from raostat.spaces.records.space import Batches
from raostat.spaces.views.base import standardised
from raostat.statistics.base import Statistic
from raostat.statistics.groups.dissimilarities import (
    DISTANCES,
    FEATURES,
    MATRICES,
    NAME,
    as_distances,
    histograms,
)

USUAL_LEVEL = 0.05
# The statistics of the other tests that are distances between two rows.
AS_DISTANCES = {"hellinger": "hellinger", "information": "information", "pearson": "chi-squared"}
# As SciPy, scikit-bio and vegan spell them.
SPELLINGS = {"bray": "bray-curtis", "braycurtis": "bray-curtis", "chisq": "chi-squared"}


def group_test(
    table: Any,
    groups: Any,
    strata: Any = None,
    units: Any = None,
    covariates: Any = None,
    distance: Any = None,
    *,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> GroupResult:
    """Test that groups of samples, which vary among themselves, have the same centre.

    Whole rows are permuted. By default the statistic combines two views of the rows, and is
    studentised, so that unequal spread or unequal totals do not pass for a difference in location.

    Args:
        table: Counts or shares, one sample per row, shape (m, k); or `Measurements`. It may be
            None if ``distance`` is a matrix.
        groups: A label for each row, or a number for a trend. A list or array is taken in order;
            a dict or a pandas series is matched by row name.
        strata: Blocks or pairs, in the same forms. Labels are exchanged only within them.
        units: The subject of each row, for repeated measures. Subjects are exchanged whole or,
            if they appear in several groups, compared with themselves.
        covariates: What to adjust for: one variable, or a frame, array or dict of columns.
        distance: For classical PERMANOVA, whose statistic is the pseudo-F: "bray-curtis",
            "jaccard", "hellinger", "aitchison", "chi-squared", "euclidean", "information", or
            a matrix of shape (m, m).
        within: A model. Each row's estimate in it is one more view, and it is where
            "information" measures distance.
        statistic: "auto"; or "hellinger", "information" or "pearson", which name distances.
        method: As in `one_sample_test`. By default, exact up to 20,000 arrangements.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> well = [[50, 30, 20], [46, 35, 19], [55, 26, 19], [48, 30, 22]]
        >>> ill = [[40, 25, 35], [37, 28, 35], [44, 22, 34], [38, 24, 38]]
        >>> test = rs.group_test(well + ill, ["well"] * 4 + ["ill"] * 4)
        >>> round(test.pvalue, 4), test.method
        (0.0286, 'exact')
    """
    distance = _distance_name(distance, statistic)
    if isinstance(choose_method(method), Asymptotic):
        raise InputError("Groups of rows have no chi-squared limit: use MonteCarlo() or Exact().")
    matrix, names = (None, None) if isinstance(distance, str | None) else as_distances(distance)
    model = choose_model(within, *([] if isinstance(table, Measurements) else [table]))
    samples = None if table is None and matrix is not None else _samples(table, model)
    rows, count = (names, len(matrix)) if samples is None else (samples.rows, len(samples))  # type: ignore[arg-type]
    design = Design.of(rows, count, groups, strata, units, covariates)
    fits = measured = None
    if matrix is not None:
        measured = Distance("given distances", _aligned(matrix, names, rows, count), True)
    elif model.space.records:
        if distance:
            raise InputError("Records are compared by their scores: leave out the distance.")
        fits = model.fits(samples) if isinstance(model, BatchManifold) else None
    elif distance:
        measured = _measured(distance, samples, within and model)
    elif isinstance(model, Ordinal):
        shares = model.space.distributions(table=samples)[0].values
        fits = shares @ model.space.scores(shares.mean(axis=0))
    elif within is not None:
        fits = _fitted_view(model, samples)
    return result_of(Comparison(samples, fits, measured, design, model, method, resolve_seed(rng)))


def result_of(study: Comparison) -> GroupResult:
    """Run a comparison's test of location."""
    (test, tails), design, samples = study.location, study.design, study.samples
    count, levels = len(design.groups.codes), design.groups.levels
    name = " vs ".join(sorted(levels)) if len(levels) <= 4 else f"{len(levels)} groups"
    null = "the groups have the same centre"
    if design.values is not None:
        name, null = "trend", "the rows' centre does not move with the variable"
    given = [own for own, used in _adjustments(design) if used]
    result = GroupResult(
        tails.statistic.item(),
        tails.pvalue.item(),
        tails.standard_error.item(),
        tails.draws.item(),
        count,
        names=(name,),
        contents=f"{count:,} rows of {_contents(samples)}",
        hypothesis=", ".join([null, *given]),
        model=study.model,
        statistic_name=test.statistic.name,
        method=tails.method[0],
        seed=study.seed,
        notes=(*(samples.notes if samples else ()), *design.remarks(), *_remarks(study)),
        simulate=partial(test.null_statistics, seed=study.seed),
        comparison=study,
    )
    if result.least_pvalue <= USUAL_LEVEL:
        return result
    note = too_few_permutations(result.least_pvalue, USUAL_LEVEL, design)
    return replace(result, notes=(*result.notes, note))


def _adjustments(design: Design) -> list[tuple[str, bool]]:
    return [
        ("within strata", design.strata is not None),
        ("given the covariates", design.covariates.size > 0),
    ]


def _contents(samples: Samples | None) -> str:
    if isinstance(samples, Batches):
        return samples.description
    if not isinstance(samples, Table):
        return "measurements" if samples else "distances"
    return samples.description.replace("counts", "counts" if samples.is_counts else "shares")


def _remarks(study: Comparison) -> list[str]:
    if study.distance:
        scaled = study.distance.name == "bray-curtis" and np.ptp(study.samples.sizes) > 1e-6  # type: ignore[union-attr]
        return ["Bray-Curtis distances are between the rows' shares."] * bool(scaled)
    views, notes = study.views, list(study.views.notes)
    if views.are_shares and study.is_shallow:
        notes.append(
            f"Rows were compared at a depth of {views.depth:,.0f}, though their median total is "
            f"{np.median(views.totals):,.0f}. Without the shallowest, rare categories weigh more."
        )
    if study.is_spread_unequal:
        notes.append(
            "On some scale the spreads plainly differ, so the p-value is the largest on several: "
            "a difference in location has to show on all of them."
        )
    return notes


def _samples(table: Any, model: Model) -> Samples:
    if holds_distributions(table):
        raise InputError("group_test compares samples, not distributions: pass Measurements(...).")
    if model.space.records:
        if (batches := model.space.samples(table, "the table")).single:
            raise InputError(
                "group_test compares batches of records: name them with by= (--rows). For two "
                "samples of individuals, use two_sample_test (--versus)."
            )
        return batches
    if isinstance(table, Measurements):
        samples: Samples = table
    elif isinstance(model, CountModel) and not model.space.ordered:
        samples = as_table(table, "the table")
    else:
        samples = (
            model.space.samples(table, "the table")
            if isinstance(model, Regular)
            else Measurements(table)
        )
    if isinstance(samples, Measurements) and samples.single:
        each = list(samples.samples[0][:, None])
        return Measurements(each, samples.variables, names=samples.names, notes=samples.notes)
    if samples.single:
        raise InputError(
            "group_test needs a table with one sample in each row, and this is one sample. "
            "For one measurement of each unit, pass Measurements(values)."
        )
    return samples


def _distance_name(distance: Any, statistic: Any) -> Any:
    """One of `DISTANCES`, None, or what should be a matrix."""
    named = getattr(statistic, "name", statistic)
    if not isinstance(named, str) or named not in ("auto", "averaged-likelihood", *AS_DISTANCES):
        raise InputError(
            f"The statistic {named!r} cannot compare groups of rows. Choose from "
            f"{listed(['auto', *AS_DISTANCES])}, or give a distance."
        )
    if named in AS_DISTANCES and distance is not None:
        raise InputError("Give a statistic or a distance, not both.")
    distance = AS_DISTANCES.get(named, distance)
    if not isinstance(distance, str):
        return distance
    key = label_key(distance).replace("_", "-").replace(" ", "-")
    if SPELLINGS.get(key, key) not in DISTANCES:
        raise InputError(
            f"There is no distance {distance!r}. Choose from {listed(DISTANCES, 20)}, or give a "
            "matrix."
        )
    return SPELLINGS.get(key, key)


def _aligned(matrix: Array, names: Labels | None, rows: Labels | None, count: int) -> Array:
    if names and rows and names != rows and comparable(rows, names):
        found = matched(rows, names, NAME)
        return matrix[np.ix_(found, found)]
    if len(matrix) != count:
        raise InputError(f"There are {count:,} rows in the table, but {len(matrix):,} in {NAME}.")
    return matrix


def _measured(name: str, samples: Any, model: Model | None) -> Distance:
    """Between the rows, or between their estimates in a model."""
    if model is not None and name not in ("information", "hellinger"):
        raise InputError(
            f"The {name} distance is between the rows themselves, so it takes no model."
        )
    if name not in FEATURES and len(samples) ** 2 > MAX_PAIRS:
        raise InputError(
            f"The {name} distance needs all pairs, and the limit is {isqrt(MAX_PAIRS):,} "
            f"rows. The default needs none, nor do {listed(FEATURES)}."
        )
    if model is not None:
        fits = _estimates(model, samples)
        members = (
            fits
            if isinstance(model, CountModel)
            else needs(model, Regular, "distances").published(fits)
        )
        return Distance(name, pairwise_distances(members, within=model, metric=name), True)
    if isinstance(samples, Measurements):
        samples = histograms(samples)
    if len(samples) * samples.width > MAX_CELLS:
        raise InputError(f"A distance needs the table dense, and the limit is {MAX_CELLS:,} cells.")
    values = dense(samples.values)
    if name == "information":
        return Distance(name, pairwise_distances(samples), True)
    return Distance(name, (MATRICES | FEATURES)[name](values), name in MATRICES)


def _estimates(model: Model, samples: Any) -> Array:
    """Each row's member of the model: as probabilities, or else as parameters."""
    own = model.space.samples(samples, "the table")
    if isinstance(model, CountModel):
        parts = row_blocks(len(own), own.width)  # type: ignore[union-attr]
        batches = (own.batch(np.arange(part.start, part.stop)) for part in parts)
        return np.vstack([model.probabilities(model.effect_estimate(one)) for one in batches])
    alike = [np.flatnonzero(own.sizes == size) for size in np.unique(own.sizes)]
    points = np.vstack([model.effect_estimate(own.batch(rows)) for rows in alike])
    return points[np.argsort(np.concatenate(alike))]


def _fitted_view(model: Model, samples: Any) -> Array:
    """Roots of the fitted probabilities, or else standardised parameters."""
    fits = _estimates(model, samples)
    if isinstance(model, CountModel):
        return np.sqrt(fits)
    free = needs(model, Regular, "parameters to compare").to_free(fits)
    return standardised(free - free.mean(axis=0), pooling=0)
