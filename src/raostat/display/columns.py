"""A column of records beside its baseline."""

import numpy as np
from matplotlib.axes import Axes

from raostat.display.style import legend, paired_bars, prepared, short
from raostat.procedures.results.columns import ColumnsExplanation
from raostat.procedures.results.result import TestResult
from raostat.runtime.errors import InputError, listed

MOST_BARS = 12


def column(result: TestResult, name: str, *, row: int = 0, ax: Axes | None = None) -> Axes:
    """The distribution of one column in a tested sample of records, and in its baseline.

    Examples:
        >>> import raostat as rs
        >>> test = rs.two_sample_test(rs.Records({"x": [4, 6, 7]}), rs.Records({"x": [1, 2, 5]}))
        >>> rs.plots.column(test, "x").get_xlabel()
        'Share of rows'
    """
    if not isinstance(explanation := result.explanation, ColumnsExplanation):
        raise InputError("Only a test of Records has columns to show.")
    variables = {own.name: own for own in explanation.samples.features.scoring.variables}
    if name not in variables:
        raise InputError(f"No column {name!r} was compared, only {listed(variables, 20)}.")
    variable = variables[name]
    pair = explanation.compared(row, variable)
    if variable.kind.endswith("labels"):
        labels = [*variable.levels, "(missing)"]
        places = {label: at for at, label in enumerate(labels)}
        bins = [
            np.array([*(places.get(x, 0) for x in own.levels or ()), -1])[own.values]
            for own in pair
        ]
    else:
        ours, theirs = (own.values[np.isfinite(own.values)] for own in pair)
        # Each gives its quartiles, and what is beyond the baseline's range has its own bars.
        ranks = 0.25, 0.5, 0.75, 1
        quartiles = [np.quantile(own, ranks, method="lower") for own in (ours, theirs) if len(own)]
        below = np.sort(ours[ours < theirs.min(initial=np.inf)])[-1:]
        cuts = np.unique(np.concatenate([*quartiles, below]))
        labels = [f"up to {variable.written(cut)}" for cut in cuts] + ["(missing)"]
        bins = [np.where(own.missing, -1, cuts[:-1].searchsorted(own.values)) for own in pair]
    ours, theirs = (
        np.bincount(own % len(labels), minlength=len(labels)) / len(own) for own in bins
    )
    shown = np.flatnonzero(ours + theirs)
    shown = np.sort(shown[np.argsort(-np.abs(ours**0.5 - theirs**0.5)[shown])[:MOST_BARS]])
    ax = prepared(ax, short(name, 40), "Share of rows")
    paired_bars(ax, [labels[at] for at in shown], sample=ours[shown], baseline=theirs[shown])
    for bars in ax.containers[-2:]:  # a few extreme values make a bar too short to see
        ax.bar_label(bars, fmt=lambda share: f"{100 * share:.3g}%", padding=2, fontsize="x-small")  # type: ignore[arg-type]
    ax.set_xlim(0, 1.15 * max(*ours, *theirs))
    return legend(ax)
