"""The result of any test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from raostat.calibration.adjust import ADJUSTMENTS, adjusted
from raostat.calibration.base import Tails
from raostat.calibration.methods import DEFAULT_DRAWS
from raostat.calibration.plans import Plan
from raostat.data.labels import Labels, is_numeral
from raostat.models.base import Model
from raostat.procedures.results.choice import explanation_of
from raostat.procedures.results.explain import Driver, Explanation, Reading
from raostat.procedures.results.summary import summary_lines
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_DRAWS, whole_number
from raostat.runtime.lines import as_html, as_text

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class TestResult:
    """What a test found. Per-sample attributes are scalars for one sample, arrays for a table.

    Attributes:
        statistic: The observed statistic.
        pvalue: The probability under the null of a statistic at least as large.
        standard_error: Of a simulated p-value; otherwise 0.
        n_resamples: The draws behind a simulated p-value; otherwise 0.
        size: The number of observations in the sample.
        names: Of the samples, if they have any. `samples` has row numbers in their place.
        contents: What the samples were taken to be, such as "counts in 4 categories".
        hypothesis: The null hypothesis, in words.
        model: The model in which alternatives lie.
        statistic_name: The statistic that was used.
        method: The calibration that was used, in words.
        seed: Pass it as ``rng`` to repeat the run.
        notes: What was assumed, chosen or set aside.
        heading: What the categories are, such as "hour".

    Examples:
        >>> import raostat as rs
        >>> screen = rs.one_sample_test([[10, 10], [18, 2]], [0.5, 0.5])
        >>> screen.adjusted("holm").round(4)
        array([1.e+00, 8.e-04])
    """

    __test__ = False  # for pytest, in users' suites too

    statistic: Any
    pvalue: Any
    standard_error: Any
    n_resamples: Any
    size: Any
    names: Labels | None
    contents: str
    hypothesis: str
    model: Model
    statistic_name: str
    method: str
    seed: int
    notes: tuple[str, ...]
    explanation: Explanation | None = field(default=None)
    simulate: Callable[[int, int], Array] | None = field(default=None)
    heading: str = field(default="category", kw_only=True)

    @classmethod
    def of(cls, plan: Plan, tails: Tails, seed: int, **fields: Any) -> Self:
        """The result of calibrating a plan. ``fields`` add to the usual ones, or replace them."""
        hypothesis, model, samples = plan.hypothesis, plan.model, plan.hypothesis.samples
        notes = (*samples.notes, *hypothesis.notes, *plan.notes, *tails.notes)
        if tails.impossible.any():
            notes += hypothesis.impossible_notes(np.flatnonzero(tails.impossible))
        columns = {
            "statistic": tails.statistic,
            "pvalue": tails.pvalue,
            "standard_error": tails.standard_error,
            "n_resamples": tails.draws,
            "size": samples.sizes,
        }
        usual: dict[str, Any] = {
            **{name: own.item() if samples.single else own for name, own in columns.items()},
            "names": samples.rows,
            "contents": model.space.contents(samples),
            "hypothesis": hypothesis.description,
            "model": model,
            "statistic_name": plan.statistic.name,
            "method": " or ".join(sorted(set(tails.method), key=str.casefold)),
            "seed": seed,
            "notes": tuple(dict.fromkeys(notes)),
            "explanation": explanation_of(model, hypothesis),
            "simulate": partial(_null_statistics, plan, tails, seed),
            "heading": samples.heading,
        }
        return cls(**usual | fields)

    @cached_property
    def samples(self) -> Labels:
        """The samples' names, or their row numbers."""
        return self.names or tuple(map(str, range(np.size(self.pvalue))))

    @property
    def single(self) -> bool:
        """Whether one sample was tested, not a table."""
        return np.ndim(self.pvalue) == 0

    @property
    def effect_size(self) -> Any:
        """The information distance from the baseline within the model, less sampling noise."""
        return self._shaped(self._reading.effects[:, 0])

    @property
    def effect_interval(self) -> tuple[Any, Any]:
        """The lower and upper limits of a 95% confidence interval for the effect size."""
        _, low, high = self._reading.effects.T
        return self._shaped(low), self._shaped(high)

    @property
    def off_model(self) -> Any:
        """Whether no member of the model could have given the sample, whatever the p-value."""
        return self._shaped(self._reading.off_model)

    @property
    def evidence(self) -> Any:
        """Whether the departure lies "along" the model or "off" it; None with no model."""
        if not self.explanation:
            return self._shaped(np.full(len(self.samples), None))
        return self._shaped(self.explanation.evidence(np.atleast_1d(self.pvalue) <= 0.05))

    @property
    def drivers(self) -> Any:
        """Up to five categories behind the result, strongest first, with their counts.

        For records, every column that moved: its name, its ``change`` in words and its p-value.
        """
        return self._shaped(
            self.explanation.drivers if self.explanation else [()] * len(self.samples)
        )

    def named_drivers(self, row: int = 0) -> list[Any]:
        """One sample's `drivers` as they print: "hour 8", where the label is a bare number."""
        if not (self.single or self.explanation):
            return []
        return [
            own._replace(category=f"{self.heading} {own.category}")
            if isinstance(own, Driver) and is_numeral(own.category)
            else own
            for own in (self.drivers if self.single else self.drivers[row])
        ]

    def adjusted(self, adjust: str = "bh") -> Any:
        """P-values adjusted for the number of samples.

        Args:
            adjust: "bh" (Benjamini-Hochberg) bounds the false discovery rate, "by"
                (Benjamini-Yekutieli) does so under any dependence, and "holm" bounds the chance
                of any false discovery.
        """
        return self._shaped(adjusted(np.atleast_1d(self.pvalue), adjust))

    def null_distribution(self, row: int = 0, draws: int = DEFAULT_DRAWS) -> Array:
        """Values of the statistic under the null, for the sample in one row."""
        if self.simulate is None:
            raise InputError("A result that was copied between processes cannot simulate again.")
        row = whole_number(row, "The row", least=0, most=len(self.samples) - 1)
        return self.simulate(row, whole_number(draws, "The number of draws", most=MAX_DRAWS))

    def columns(self) -> dict[str, list[Any]]:
        """Everything known of each sample, as columns of plain values."""
        effects, drivers = self._reading.effects, map(self.named_drivers, range(len(self.samples)))
        pvalues = np.atleast_1d(self.pvalue)
        columns = {
            "sample": self.samples,
            "n": self.size,
            "statistic": self.statistic,
            "pvalue": pvalues,
            "standard_error": self.standard_error,
            "n_resamples": self.n_resamples,
            **{f"pvalue_{adjust}": adjusted(pvalues, adjust) for adjust in ADJUSTMENTS},
            "effect_size": effects[:, 0],
            "effect_low": effects[:, 1],
            "effect_high": effects[:, 2],
            "evidence": self.evidence,
            "drivers": [", ".join(d.brief for d in own) for own in drivers],
        }
        return {name: np.atleast_1d(column).tolist() for name, column in columns.items()}

    def to_frame(self) -> pandas.DataFrame:
        """A pandas data frame with one row per sample."""
        import pandas

        return pandas.DataFrame(self.columns()).set_index("sample")

    def lines(self, alpha: float = 0.05, adjust: str = "bh") -> list[tuple[str, str]]:
        """The result as it prints: pairs of a label and its text."""
        return summary_lines(self, alpha, adjust)

    def __repr__(self) -> str:
        return as_text(self.lines())

    def _repr_html_(self) -> str:
        return as_html(self.lines())

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "simulate": None}  # a closure, which pickle cannot carry

    @property
    def _reading(self) -> Reading:
        return self.explanation.reading if self.explanation else Reading.empty(len(self.samples))

    def _shaped(self, column: Any) -> Any:
        if not self.single:
            return column
        return column.item(0) if isinstance(column, np.ndarray) else column[0]


def _null_statistics(plan: Plan, tails: Tails, seed: int, row: int, draws: int) -> Array:
    return tails.controls[row] if tails.controls else plan.null_statistics(row, draws, seed)
