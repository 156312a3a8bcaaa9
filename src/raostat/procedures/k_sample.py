"""Do several samples share a distribution?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.adjust import adjusted
from raostat.calibration.base import Calibration
from raostat.calibration.sequential import Automatic
from raostat.data.columns import index_labels
from raostat.data.factors import Factor, as_factor, look_alikes
from raostat.data.labels import factorised, is_numeral
from raostat.data.measurements import Measurements, gathered
from raostat.data.tables import Table, as_table
from raostat.hypotheses.homogeneous import check_independent
from raostat.hypotheses.several import Several
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.models.ordinal import Ordinal
from raostat.procedures.direction import rating_shift
from raostat.procedures.groups.result import Pair
from raostat.procedures.groups.summary import joined
from raostat.procedures.results.choice import explanation_of
from raostat.procedures.results.explain import MOST_DRIVERS, Driver, Reading
from raostat.procedures.results.result import TestResult
from raostat.procedures.run import run_test
from raostat.runtime.arrays import Array, group_equal
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed
from raostat.spaces.categories import Categories
from raostat.spaces.rounding.matching import as_the_coarsest
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic
from raostat.statistics.several import AmongGroups

MOST_PAIRED_SAMPLES = 30  # past these 435 tests, a few seconds, pairs are compared only on request


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KSampleResult(TestResult):
    """The result of `k_sample_test`. Pairs are compared when first asked for.

    With more than two groups, the effect sizes are those of `pairwise`.
    """

    study: Several
    settings: tuple[Statistic, Calibration | None]

    @cached_property
    def pairwise(self) -> tuple[Pair, ...]:
        """Every pair of groups, tested on its own rows, with Holm's adjustment."""
        pairs, (statistic, method) = self.study.pairs(), self.settings
        tests: TestResult = self
        if len(pairs.subsets) > 1:
            method = method or Automatic(adjust="holm")
            tests = run_test(TestResult, pairs, self.model, statistic, method, self.seed)
        statistics, pvalues = np.atleast_1d(tests.statistic, tests.pvalue)
        effects = self._between(pairs.subsets).effects[:, 0]
        names = np.array(pairs.groups.levels, object)[pairs.subsets].tolist()
        numbers = np.c_[statistics, pvalues, adjusted(pvalues, "holm"), effects].tolist()
        return tuple(Pair(*pair, *own) for pair, own in zip(names, numbers, strict=True))

    def differing(self, alpha: float = 0.05) -> tuple[str, ...]:
        """The groups that differ from most of the others, with family-wise error ``alpha``."""
        pairs = self.pairwise if self.pvalue <= alpha else ()
        found = [name for pair in pairs if pair.pvalue_holm <= alpha for name in pair[:2]]
        levels = self.study.groups.levels
        return tuple(name for name in levels if 2 * found.count(name) >= len(levels))

    def shown_pairs(self, alpha: float) -> list[Pair]:
        """By p-value, if the groups differ and their pairs are few enough to run unasked."""
        shown = self.pvalue <= alpha and 2 < len(self.study.groups.levels) <= MOST_PAIRED_SAMPLES
        return sorted(self.pairwise if shown else (), key=lambda pair: pair.pvalue)

    @property
    def drivers(self) -> tuple[Driver, ...]:
        """The cells that are furthest from their expected counts, as "group: category"."""
        if (apart := self.study.against_rest()) is None:
            return ()
        levels, each = self.study.groups.levels, explanation_of(self.model, apart).drivers
        found = [
            cell._replace(
                category=f"{'group ' * is_numeral(name)}{name}: "
                f"{f'{self.heading} ' * is_numeral(cell.category)}{cell.category}"
            )
            for name, cells in zip(levels, each, strict=True)
            for cell in cells
        ]
        return tuple(sorted(found, key=lambda cell: -abs(cell.residual))[:MOST_DRIVERS])

    def lines(self, alpha: float = 0.05, adjust: str = "holm") -> list[tuple[str, str]]:
        lines = super().lines(alpha, adjust)
        levels = self.study.groups.levels
        if isinstance(self.model, Ordinal) and len(levels) == 2:
            shift = rating_shift(self.model, self.study.against_rest())
            text = f"{shift} ({' less '.join(levels)})"
            lines.insert([label for label, _ in lines].index("p-value") + 1, ("Shift", text))
        if pairs := self.shown_pairs(alpha):
            found = (own for own in pairs if own.pvalue_holm <= alpha)
            texts = (f"{own.first} and {own.second} (p = {own.pvalue_holm:.2g})" for own in found)
            lines.append(("Pairs", f"{joined(texts) or 'none alone'}, by Holm"))
            if differing := self.differing(alpha):
                lines.append(("Unlike most", joined(differing)))
        return sorted(lines, key=lambda line: line[0] == "Note")

    @cached_property
    def _reading(self) -> Reading:
        subsets = self.study.subsets
        return self._between(subsets) if subsets.size == 2 else Reading.empty(1)

    def _between(self, pairs: Array) -> Reading:
        found, (hypothesis, met) = Reading.empty(len(pairs)), self.study.between(pairs)
        if hypothesis is not None:
            reading = explanation_of(self.model, hypothesis).reading
            for column, own in zip(found, reading, strict=True):
                column[met] = own
        return found


def k_sample_test(
    table: Any,
    groups: Any = None,
    strata: Any = None,
    *,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> KSampleResult:
    """Test that several samples come from the same, unknown, distribution.

    Observations are the units: the p-value is ``P(T >= observed)`` over all ways of sharing each
    stratum's observations out among its rows. If rows are replicates, use `group_test`.

    Args:
        table: Counts, one sample per row, shape (r, k); or `Measurements`, or a list of them.
        groups: A label for each row, in the forms of `group_test`. By default, the rows' names.
            With one sample of measurements, a label for each observation.
        strata: Likewise. Groups are compared within strata, and the evidence is combined: for
            counts with no model, by Cochran, Mantel and Haenszel's statistic.
        within: As in `one_sample_test`.
        statistic: As in `one_sample_test`. "probability" is Fisher's test.
        method: As in `one_sample_test`.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> table = {"a": {"x": 9, "y": 1}, "b": {"x": 10, "y": 2}, "c": {"x": 1, "y": 9}}
        >>> result = rs.k_sample_test(table)
        >>> round(result.pvalue, 5), result.method, result.differing()
        (0.0002, 'exact', ('c',))
    """
    check_independent(table)
    pool = table = gathered(table)
    if isinstance(table, Measurements):
        if table.single and groups is not None:
            table, groups, strata = _by_labels(table, groups, strata)
        table = as_the_coarsest(table)
        if strata is not None and within is None:
            table = _aligned(table, as_factor(strata, table.rows, len(table), "the strata"))
        pool = Measurements(np.concatenate(table.samples), table.variables, names=table.names)
    model = choose_model(within, pool)
    if model.space.records:
        raise InputError(
            "Several samples of over three variables, or of records, are compared by group_test; "
            "two, by two_sample_test."
        )
    counted = isinstance(model.space, Categories)
    given = as_table(table, "the table", empty_rows=True) if counted else None
    samples = model.space.samples(table if given is None else _filled(given), "the table")
    factor, blocks = _labels(samples if given is None else given, groups, strata)
    study, count = Several.of(model.space, samples, factor, blocks), len(samples)
    if groups is not None:
        study.notes = (*look_alikes(factor, "the groups"), *study.notes)
    chosen = choose_statistic(statistic, model)
    chosen = AmongGroups.of(chosen, model, study.stratified, study.cells)
    contents = f"{count:,} samples of {model.space.contents(samples)}"
    contents += f", in {blocks.max() + 1:,} strata" * study.stratified
    fields = {"contents": contents, "explanation": None, "settings": (chosen, method)}
    return run_test(KSampleResult, study, model, chosen, method, rng, study=study, **fields)


def _filled(table: Table) -> Table:
    """Without its empty rows, as where a group is absent from a stratum."""
    if table.sizes.all():
        return table
    note = f"Rows set aside as empty: {np.count_nonzero(table.sizes == 0):,}."
    return table.take(np.flatnonzero(table.sizes)).noting(note)


def _labels(table: Any, groups: Any, strata: Any) -> tuple[Factor, Array]:
    """The group and the stratum of each row that is not empty."""
    rows, count = table.rows, len(table)
    if groups is None:
        codes, levels = factorised(rows or list(map(str, range(count))))
        factor = Factor(codes, tuple(levels))
        if strata is not None and len(levels) == count:
            raise InputError("With strata, give groups too, to say which rows are the same group.")
    elif table.single:
        raise InputError(
            "To give each observation a group, pass Measurements(values); or for categories, "
            "count them first, as pandas.crosstab(groups, values) does."
        )
    else:
        factor = as_factor(groups, rows, count, "the groups")
    kept = np.flatnonzero(table.sizes)
    factor = factor if len(kept) == count else factor.take(kept)
    if strata is None:
        return factor, np.zeros(len(kept), np.intp)
    return factor, as_factor(strata, rows, count, "the strata").take(kept).codes


def _by_labels(raw: Measurements, groups: Any, strata: Any) -> tuple[Measurements, Any, Any]:
    """A row for each group and stratum, and the rows' labels."""
    values, (index, kept) = raw.samples[0], raw.origin
    rows = None if index is None else index_labels(index)
    labels = np.zeros(len(kept), int) if strata is None else strata, groups
    blocks, own = (as_factor(each, rows, len(kept), "the labels").take(kept) for each in labels)
    cells = group_equal(own.codes, blocks.codes)
    table = Measurements(
        [values[cell] for cell in cells],
        raw.variables,
        resolution=raw.resolution,
        names=raw.names,
        notes=raw.notes,
    )
    first = [cell[0] for cell in cells]
    names = np.array(own.levels, object)[own.codes[first]]
    return table, names, None if strata is None else blocks.codes[first]


def _aligned(raw: Measurements, strata: Factor) -> Measurements:
    """Less each stratum's median, so that all share the cells (Hodges and Lehmann 1962)."""
    medians = [
        np.median(np.concatenate([raw.samples[row] for row in rows]), axis=0)
        for rows in group_equal(strata.codes)
    ]
    pairs = zip(raw.samples, strata.codes, strict=True)
    note = "Values, and so the drivers' ranges, are measured from their stratum's median."
    return raw.holding([sample - medians[code] for sample, code in pairs], note)
