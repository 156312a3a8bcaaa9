"""Do groups of samples differ?"""

from math import isqrt
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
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
from raostat.procedures.groups.comparison import Comparison
from raostat.procedures.groups.permanova import Permanova
from raostat.procedures.groups.result import GroupResult
from raostat.procedures.groups.summary import too_few_permutations
from raostat.runtime.arrays import Array, dense, group_equal, row_blocks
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
    MATRIX_NAME,
    as_distances,
    histograms,
)

USUAL_LEVEL = 0.05
EQUAL_TOTALS = 0.25  # the relative gap that rounding shares, or dropping rare ones, can leave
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
    distance, seed = _distance_name(distance, statistic), resolve_seed(rng)
    method = None if method is None else choose_method(method)
    matrix, names = (None, None) if isinstance(distance, str | None) else as_distances(distance)
    model = choose_model(within, *([] if isinstance(table, Measurements) else [table]))
    samples = None if table is None and matrix is not None else _samples(table, model)
    rows, count = (names, len(matrix)) if samples is None else (samples.rows, len(samples))  # type: ignore[arg-type]
    design = Design.of(rows, count, groups, strata, units, covariates)
    if distance is None:
        _refuse_variables(samples)
        fits = None if within is None and not isinstance(model, Ordinal) else _fits(model, samples)
        return _result(Comparison(samples, fits, design, model, method, seed))
    if matrix is None:
        between = distance, *_between(distance, samples, within and model)
    else:
        between = "given distances", _aligned(matrix, names, rows, count), True
    return _result(Permanova(samples, None, design, model, method, seed, *between))


def _result(study: Comparison) -> GroupResult:
    design, samples, count = study.design, study.samples, len(study.design.groups.codes)
    plan, tails = study.location
    notes = [*(samples.notes if samples else ()), *design.remarks(), *study.remarks()]
    if study.least_pvalue > USUAL_LEVEL:
        notes.append(too_few_permutations(study.least_pvalue, USUAL_LEVEL, design))
    contents = samples.description if samples else "distances"
    if isinstance(samples, Table) and not samples.is_counts:
        contents = contents.replace("counts", "shares")
    fields = {"size": count, "contents": f"{count:,} rows of {contents}", "notes": tuple(notes)}
    return GroupResult.of(plan, tails, study.seed, comparison=study, explanation=None, **fields)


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
    elif isinstance(model, CountModel) and not model.space.binned:
        samples = as_table(table, "the table")
    elif isinstance(model, Regular):
        samples = model.space.samples(table, "the table")
    else:
        samples = Measurements(table)
    if isinstance(samples, Measurements) and samples.single:
        each = list(samples.samples[0][:, None])
        return Measurements(each, samples.variables, names=samples.names, notes=samples.notes)
    if samples.single:
        raise InputError(
            "group_test needs a table with one sample in each row, and this is one sample. "
            "For one measurement of each unit, pass Measurements(values)."
        )
    return samples


def _refuse_variables(samples: Samples | None) -> None:
    """Lengths and weights are no parts of a whole. Real amounts have zeros, or equal totals."""
    if not isinstance(samples, Table) or samples.is_counts:
        return
    low, high = samples.sizes.min(), samples.sizes.max()
    if high > max(1, low) * (1 + EQUAL_TOTALS) and samples.values.min() > 0:
        raise InputError(
            f"The rows are neither counts nor shares: their totals run from {low:.4g} to "
            f"{high:.4g}. If the columns are measured variables, pass Measurements(table, "
            f"variables={samples.width}), or --value with the groups as --rows. To compare the "
            "rows' composition, divide each by its total."
        )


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
        found = matched(rows, names, MATRIX_NAME)
        return matrix[np.ix_(found, found)]
    if len(matrix) != count:
        raise InputError(
            f"There are {count:,} rows in the table, but {len(matrix):,} in {MATRIX_NAME}."
        )
    return matrix


def _between(name: str, samples: Any, model: Model | None) -> tuple[Array, bool]:
    """Distances of the rows, or of their estimates in a model; and whether they are a matrix."""
    if isinstance(samples, Batches):
        raise InputError("Records are compared by their scores: leave out the distance.")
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
        if not isinstance(model, CountModel):
            fits = needs(model, Regular, "distances").published(fits)
        return pairwise_distances(fits, within=model, metric=name), True
    if isinstance(samples, Measurements):
        if name == "euclidean" and samples.sizes.max() == 1:  # each row is a point
            return np.concatenate(samples.samples).reshape(len(samples), -1), False
        samples = histograms(samples)
    if len(samples) * samples.width > MAX_CELLS:
        raise InputError(f"A distance needs the table dense, and the limit is {MAX_CELLS:,} cells.")
    if name == "information":
        return pairwise_distances(samples), True
    return (MATRICES | FEATURES)[name](dense(samples.values)), name in MATRICES


def _estimates(model: Model, samples: Any) -> Array:
    """Each row's member of the model: as probabilities, or else as parameters."""
    own: Any = model.space.samples(samples, "the table")
    if isinstance(model, CountModel):
        batches = map(own.batch, row_blocks(len(own), own.width))
        return np.vstack([model.probabilities(model.effect_estimate(one)) for one in batches])
    alike = group_equal(own.sizes)
    points = np.vstack([model.effect_estimate(own.batch(rows)) for rows in alike])
    return points[np.argsort(np.concatenate(alike))]


def _fits(model: Model, samples: Any) -> Array:
    """The rows within a model: its coordinates, scores, root probabilities or parameters."""
    if isinstance(model, BatchManifold):
        return model.fits(samples)
    if isinstance(model, Ordinal):
        shares = model.space.distributions(table=samples)[0].values
        return shares @ model.space.scores(shares.mean(axis=0))
    fits = _estimates(model, samples)
    if isinstance(model, CountModel):
        return np.sqrt(fits)
    free = needs(model, Regular, "parameters to compare").to_free(fits)
    return standardised(free - free.mean(axis=0), pooling=0)
