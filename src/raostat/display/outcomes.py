"""Pictures of results and of power."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from raostat.display import style
from raostat.display.style import BLUE, GREY, ORANGE, SKY, legend, paired_bars, prepared, series
from raostat.procedures.results.result import TestResult
from raostat.runtime.errors import InputError


def null_distribution(result: TestResult, *, row: int = 0, ax: Axes | None = None) -> Axes:
    """The statistic's distribution under the null, and the value observed in one row.

    Examples:
        >>> import raostat as rs
        >>> rs.plots.null_distribution(rs.one_sample_test([9, 3, 8], [1 / 3] * 3)).get_ylabel()
        'Share'
    """
    values = result.null_distribution(row)
    observed, pvalue = np.atleast_1d(result.statistic)[row], np.atleast_1d(result.pvalue)[row]
    ax = prepared(ax, "The statistic if the null is true", result.statistic_name, "Share")
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0, 0.999]) if len(values) else (0, 1)
    span = (high - low) or 1
    # A far value would squeeze the histogram into one bar.
    shown = np.clip(observed, low - span, high + span / 2)
    counts, edges = np.histogram(values, 40, range=(low, low + span))
    ax.stairs(counts / max(len(values), 1), edges, fill=True, color=SKY, label="under the null")
    label = (
        f"observed {observed:.3g}{', off the scale' * bool(shown != observed)} (p = {pvalue:.2g})"
    )
    ax.axvline(
        shown, color=ORANGE, linewidth=2, linestyle="-" if shown == observed else ":", label=label
    )
    return legend(ax)


def drivers(result: TestResult, *, row: int = 0, ax: Axes | None = None) -> Axes:
    """Observed and expected counts of the categories that drive the result in one row.

    Examples:
        >>> import raostat as rs
        >>> rs.plots.drivers(rs.one_sample_test([19, 3, 8], [1 / 3] * 3)).get_xlabel()
        'Count'
    """
    if hasattr(type(result), "drivers_at"):
        raise InputError("For a comparison of groups, use plots.group_drivers.")
    if result.model.space.records:
        raise InputError("For records, plots.column(result, name) shows a column that moved.")
    found, ax = result.named_drivers(row), prepared(ax, "What drives the result", "Count")
    observed, expected = [own.observed for own in found], [own.expected for own in found]
    paired_bars(ax, [own.category for own in found], observed=observed, expected=expected)
    return legend(ax)


def screen(
    result: TestResult, *, alpha: float = 0.05, adjust: str = "bh", ax: Axes | None = None
) -> Axes:
    """Each sample's p-value against its effect size, with the discoveries marked.

    Examples:
        >>> import raostat as rs
        >>> rs.plots.screen(rs.one_sample_test([[10, 10], [18, 2]], [0.5, 0.5])).get_ylabel()
        'p-value'
    """
    ax = prepared(ax, "All samples", "Effect size (information distance)", "p-value")
    pvalues, effects = np.atleast_1d(result.pvalue), np.atleast_1d(result.effect_size).astype(float)
    if np.isnan(effects).all():
        effects = np.atleast_1d(result.statistic)
        ax.set_xlabel(result.statistic_name)
    # A few astronomically small values would flatten the rest.
    heights = np.maximum(pvalues, 1e-12)
    if pvalues.min() < heights.min():
        ax.set_ylabel(f"p-value (capped at {heights.min():g})")
    found = np.atleast_1d(result.adjusted(adjust)) <= alpha
    dots: dict[str, Any] = {"s": 16, "linewidths": 0, "rasterized": len(found) > style.MOST_POINTS}
    kinds = (~found, GREY, "o", "others"), (found, ORANGE, "^", "discoveries")
    for chosen, color, marker, name in kinds:
        label = f"{name} ({chosen.sum():,})"
        ax.scatter(
            effects[chosen], heights[chosen], color=color, marker=marker, label=label, **dots
        )
    ax.axhline(alpha, color=BLUE, linestyle="--", linewidth=1, label=f"p = {alpha:g}")
    ax.set(yscale="log", ylim=(1.3, min(heights.min(), alpha) / 2))
    ax.yaxis.set_major_formatter("{x:g}")  # the parser of 10^-3 takes longer to load than a plot
    ax.minorticks_off()
    return legend(ax)


def power_curves(
    x: Any,
    powers: Mapping[str, Any],
    *,
    xlabel: str = "Sample size",
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """One curve of power against ``x`` for each named test.

    Examples:
        >>> import raostat as rs
        >>> sizes = [10, 20, 40]
        >>> found = [rs.power([0.7, 0.3], [0.5, 0.5], n=n).power for n in sizes]
        >>> rs.plots.power_curves(sizes, {"Pearson": found}).get_ylabel()
        'Power'
    """
    if any(np.shape(curve) != np.shape(x) for curve in powers.values()):
        raise InputError("Each curve must have one power for each value of x.")
    ax = prepared(ax, "Chance of rejecting the null", xlabel, "Power")
    looks = series(powers, ("-", "--", "-.", ":"))
    for curve, (label, color, line) in zip(powers.values(), looks, strict=True):
        ax.plot(x, curve, line, color=color, label=label)
    ax.axhline(alpha, color=GREY, linewidth=1)
    ax.set_ylim(0, 1.02)
    return legend(ax)
