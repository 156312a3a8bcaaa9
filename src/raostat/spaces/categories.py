"""Counts over categories: reading samples and nulls, and matching their labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.labels import Labels, Numbered, Tallied, are_numbers, comparable, positions, union
from raostat.data.matching import aligned, check_matchable
from raostat.data.tables import Table, as_counts, as_table
from raostat.laws.base import Split
from raostat.laws.counts import Hypergeometric
from raostat.runtime.arrays import Array, dense, normalised
from raostat.runtime.errors import InputError, listed
from raostat.spaces.base import Null, SampleSpace

# The most by which a null typed to two or more decimals is taken to have been rounded.
MOST_ROUNDING = 0.03
# A null in steps of 0.025 or more was stated; whole percentages or finer were measured.
MOST_EXACT_PARTS = 40


@dataclass(frozen=True)
class Categories(SampleSpace):
    """The categories of a model. With no width, the inputs themselves say what they are."""

    width: int | None = None
    labels: Labels | None = None

    def samples(self, data: Any, name: str, empty_rows: bool = False) -> Table:
        return self._own(as_counts(data, name, empty_rows), name)

    def against(self, observed: Any, null: Any) -> tuple[Table, Null]:
        samples, weights = as_counts(observed, "the sample"), as_table(null, "the null")
        if len(weights) > 1:
            raise InputError(
                f"The null has {len(weights)} rows, but it must be one distribution. "
                "To compare with several rows that vary among themselves, use control_test."
            )
        if self.labels and weights.columns and comparable(weights.columns, self.labels):
            found = positions(self.labels, weights.columns)
            if (found < 0).any():
                absent = listed(np.array(self.labels)[found < 0])
                raise InputError(f"The null gives no probability for the model's {absent}.")
        self._check_order(samples, weights)
        weights = self._own(weights, "the null")
        check_matchable(samples, weights, ("the sample", "the null"))
        samples = aligned(samples, "the sample", weights.columns, weights.width, "the null")
        return samples, null_of(weights, samples.sizes, np.asarray(samples.values.sum(axis=0)))

    def together(self, first: Any, second: Any, names: tuple[str, str]) -> tuple[Table, Table]:
        if _is_column(first) and _is_column(second) and set(first.index) != set(second.index):
            raise InputError(
                f"The series {first.name!r} and {second.name!r} have different row numbers, so "
                "they look like observations, not counts by category. Wrap measurements in "
                "Measurements(), count labels with value_counts(), or name the index."
            )
        tables = as_counts(first, names[0]), as_counts(second, names[1])
        self._check_order(*tables)
        return self._common(*tables, names)

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        return Hypergeometric(first + second, int(first.sum())), first[None]

    def distributions(self, **given: Any) -> list[Table]:
        names = list(given)
        tables = [as_table(data, name) for name, data in given.items()]
        self._check_order(*tables)
        tables = [self._own(table, name) for table, name in zip(tables, names, strict=True)]
        if len(tables) == 2:
            tables = list(self._common(tables[0], tables[1], (names[0], names[1])))
        return [replace(table, values=normalised(dense(table.values))) for table in tables]

    def check_null(self, null: Any, size: int) -> None:
        null_of(as_table(null, "the null"), np.array([size]))

    def header(self) -> list[Any]:
        return [self.width, self.labels, isinstance(self.labels, Numbered)]

    def _check_order(self, *tables: Table) -> None:
        """An input with no labels could follow either of two that list them in different orders."""
        if not self.labels or all(table.columns for table in tables):
            return
        for table in tables:
            if (
                table.columns
                and table.width == self.width
                and comparable(table.columns, self.labels)
            ):
                found = positions(table.columns, self.labels)
                if found.min() >= 0 and (np.diff(found) != 1).any():
                    raise InputError(
                        "One input has no labels, and the others list the categories in different "
                        f"orders ({listed(table.columns, 3)}; {listed(self.labels, 3)}). Label it."
                    )

    def _own(self, table: Table, name: str) -> Table:
        if not self.width:
            return table
        if isinstance(self.labels, Numbered):  # a reference that was a frame with no labels
            model = Table(np.arange(self.width)[None], columns=self.labels)
            check_matchable(table, model, (name, "the model"))
        return aligned(table, name, self.labels, self.width, "the model")

    def _common(self, first: Table, second: Table, names: tuple[str, str]) -> tuple[Table, Table]:
        first = self._own(first, names[0])
        check_matchable(first, second, names)
        labels, width = first.columns, first.width
        if not self.width and first.columns and second.columns:
            if comparable(first.columns, second.columns):
                labels = union(first.columns, second.columns)
                width = len(labels)
            if width == first.width + second.width and not _may_be_apart(
                first.columns, second.columns
            ):
                raise InputError(
                    f"No category is shared: {names[0]} has {listed(first.columns)}, "
                    f"and {names[1]} has {listed(second.columns)}."
                )
        second = aligned(second, names[1], labels, width, "the model" if self.width else names[0])
        return aligned(first, names[0], second.columns, width, names[1]), second


def _is_column(data: Any) -> bool:
    """Whether this is a pandas series as it comes out of a frame, indexed by row number."""
    index: Any = getattr(data, "index", None)
    named = getattr(data, "ndim", 0) == 1 and isinstance(getattr(data, "name", None), str)
    return named and data.name != "count" and index.name is None and index.dtype.kind == "i"


def _may_be_apart(first: Labels, second: Labels) -> bool:
    """Whether samples with no label in common are likelier to be far apart than mislabelled."""
    if are_numbers(first) or are_numbers(second):
        return are_numbers(first + second)
    tallied = isinstance(first, Tallied) and isinstance(second, Tallied)
    return tallied or min(len(first), len(second)) == 1


def null_of(weights: Table, sample_totals: Array, seen: Array | None = None) -> Null:
    """The null that one row of probabilities, percentages or expected counts stands for.

    ``seen`` is the samples' count in each category, for a null whose zeros may be rounded.
    """
    values = dense(weights.values)[0]
    total = float(values.sum())
    scales = {1.0: "probabilities", 100.0: "percentages"}
    if (sample_totals == sample_totals[0]).all():
        scales.setdefault(float(sample_totals[0]), "expected counts")
    scale = min(scales, key=lambda scale: abs(total / scale - 1))
    # Each value may be off by half its last decimal, but counts from elsewhere are not rounding.
    half_unit = _half_unit(values, scale) if abs(total - scale) > 1e-9 or not values.all() else 0
    slack = len(values) * half_unit
    if abs(total - scale) > min(max(slack, 1e-6 * scale), MOST_ROUNDING * scale) * (1 + 1e-9):
        intent = (
            "A category may be missing or mistyped."
            if total < 2
            else "For a ratio such as 9:3:3:1, divide by the sum (the command takes it with "
            "colons); if these are counts from a control sample, use two_sample_test (--versus)."
        )
        raise InputError(f"The null sums to {total:g}, not 1. {intent}")
    notes = weights.notes
    if abs(total - 1) > 1e-9:
        notes += (f"The null sums to {total:g}: it was read as {scales[scale]} and rescaled to 1.",)
    probabilities = values / total
    if seen is not None and not values.all() and _is_rounded(values, scale, half_unit):
        bound, zeros = half_unit / scale, values == 0
        # Of the shares that round to 0, those that best fit the samples. The zeros are given
        # one expected count among them at least, which pays for looking at the samples.
        least = 1 / (zeros.sum() * sample_totals.max())
        hidden = zeros * np.minimum(np.maximum(seen / seen.sum(), least), bound)
        probabilities = normalised(probabilities + hidden)
        notes += (f"The null is rounded, so its 0 was read as a share of up to {bound:.2g}.",)
    shown = ", ".join(f"{p:.3g}" for p in probabilities[:8].tolist()) + (
        ", ..." if len(values) > 8 else ""
    )
    return Null(probabilities, f"the null ({shown})", notes)


def _half_unit(values: Array, scale: float) -> float:
    """Half the last decimal to which the values are written, or 0 if they are not cut short."""
    for decimals in range(9):
        # Percentages divided by 100, or held as float32, are a little off their decimals.
        if np.allclose(
            values, values.round(decimals), rtol=2e-7 if decimals < 5 else 1e-14, atol=0
        ):
            return 0.5 / 10**decimals if decimals or scale == 100 else 0
    return 0


def _is_rounded(values: Array, scale: float, half_unit: float) -> bool:
    """Whether a null shows rounding: it misses its sum, or is no simple ratio such as 9:3:3:1."""
    if not half_unit:
        return False
    units = np.rint(values / (2 * half_unit)).astype(np.int64)
    parts = int(units.sum() // np.gcd.reduce(units))
    simple = parts <= MOST_EXACT_PARTS or parts.bit_count() == 1
    return abs(values.sum() - scale) > half_unit or not simple
