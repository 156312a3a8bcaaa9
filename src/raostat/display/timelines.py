"""Pictures of a monitor's evidence and of a series' changes."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from raostat.display.style import BLUE, GREY, LITERAL, ORANGE, legend, prepared, series, short

if TYPE_CHECKING:
    from raostat.monitoring.results import Changes, Status

SHOWN_FEATURES = 4
LINE_POINTS = 1000  # a longer series is drawn as the means of runs


def evidence(status: Status, *, ax: Axes | None = None) -> Axes:
    """A monitor's evidence for these batches and up to 256 before, with its alarms."""
    ax, window = prepared(ax, "Evidence of a change", "Batch", "Evidence"), status.window
    values = window.evidence[-window.count :]
    times, alarms = np.arange(window.count - len(values), window.count), values >= status.threshold
    # One gross batch would flatten all the others.
    values = values.clip(1e-15, status.threshold * 1e3)
    ax.semilogy(times, values, color=BLUE, linewidth=1, marker="." if len(times) < 60 else "")
    ax.axhline(status.threshold, color=GREY, linestyle="--", label="Threshold")
    if alarms.any():
        ax.plot(times[alarms], values[alarms], "^", color=ORANGE, label="Alarm")
    if (own := np.flatnonzero(status.alarm)).size:
        span = max(status.starts[own[0]], times[0]) - 0.5, status.batches[own[0]] + 0.5
        ax.axvspan(*span, color=ORANGE, alpha=0.2, linewidth=0, label="Since the change")
    return _dated(ax, times, lambda batch: window.name(batch, batch))


def changes(result: Changes, *, ax: Axes | None = None) -> Axes:
    """The features that drive the changes, with each regime's mean and each change's interval."""
    ax, count = prepared(ax, "Changes over time", "Batch", "Share or mean"), len(result.samples)
    drivers = [own for each in result.drivers for own in each]
    drivers.sort(key=lambda own: -abs(own.residual))
    shown = list(dict.fromkeys(result.features.index(own.category) for own in drivers))
    shown = (shown or np.argsort(-result.levels.std(axis=0)).tolist())[:SHOWN_FEATURES]
    starts, cuts = np.arange(0, count, -(-count // LINE_POINTS)), [0, *result.positions, count]
    looks = series((result.features[at] for at in shown), "-")
    for levels, (label, color, _) in zip(result.levels.T[shown], looks, strict=True):
        runs = np.add.reduceat(levels, starts) / np.diff(starts, append=count)
        ax.plot(starts, runs, color=color, linewidth=0.6, alpha=0.4)
        means = [levels[low:high].mean() for low, high in pairwise(cuts)]
        ax.stairs(means, np.array(cuts) - 0.5, baseline=None, color=color, linewidth=2, label=label)
    for position, (low, high) in zip(result.positions, result.intervals, strict=True):
        ax.axvspan(low - 1, high, color=GREY, alpha=0.25, linewidth=0)
        ax.axvline(position - 0.5, color="black", linewidth=0.6)
    return _dated(ax, np.arange(count), result.samples.__getitem__)


def _dated(ax: Axes, times: Any, name: Any) -> Axes:
    ticks = np.unique(np.linspace(times[0], times[-1], 4).round().astype(int)).tolist()
    ax.set_xticks(ticks, [short(name(tick), 12) for tick in ticks], **LITERAL)
    return legend(ax)
