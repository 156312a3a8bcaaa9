"""Watch a stream of batches, and raise an alarm when it changes."""

from __future__ import annotations

import os
from copy import copy
from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np

from raostat.data.factors import as_factor
from raostat.data.labels import positions
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.monitoring.batches import Rounding, of_controls, of_null, totals
from raostat.monitoring.charts import Aim, ControlChart, NullChart
from raostat.monitoring.innovations import Drift, Filter
from raostat.monitoring.ladder import Ladder
from raostat.monitoring.records import Scores
from raostat.monitoring.results import Status, Window
from raostat.runtime.archives import load_archive, save_archive
from raostat.runtime.arrays import Array, dense
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_TOTAL, fraction
from raostat.runtime.lines import as_html, as_text
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.saved import restored_space

STATE_KIND, STATE_VERSION = "monitor", 2
DEFAULT_RUN_LENGTH = 1000
LEAST_CONTROLS, LEAST_IN_STRATUM = 10, 3
PARTS = NullChart, ControlChart, Filter, Drift, Ladder, Rounding, Window  # that a file may hold


class Monitor:
    """Watches batches in time order for a lasting departure from a null, or from controls.

    The evidence is a Shiryaev-Roberts sum of likelihood ratios, over every start of a change and
    over the model's alternatives. After an alarm it starts afresh against the same baseline, so a
    change that lasts raises more alarms. To accept a new normal, make a new monitor.

    Args:
        null: A distribution known exactly, as for `one_sample_test`. Observations must be
            independent, with no variation between batches beyond that.
        controls: Or past batches in time order, at least 10. Their variation, their
            autocorrelation and the error in their mean are allowed for.
        within: Where changes are likely to lie: a learnt manifold, a submodel or a family.
        run_length: The mean number of batches between false alarms; 1,000 by default.
        alpha: Or the chance of ever raising one.
        strata: A label for each control, such as its weekday. Batches are compared with their like.
        rng: A seed or generator, for the simulation that sets the threshold.

    Examples:
        >>> import raostat as rs
        >>> monitor = rs.Monitor(null=[0.5, 0.5], alpha=0.01)
        >>> status = monitor.update([[10, 10]] * 5 + [[17, 3]] * 3)
        >>> int(status.alarm.argmax()), int(status.since[status.alarm][0])
        (7, 5)
    """

    def __init__(
        self,
        null: Any = None,
        *,
        controls: Any = None,
        within: Model | None = None,
        run_length: float | None = None,
        alpha: float | None = None,
        strata: Any = None,
        rng: Seed = None,
    ) -> None:
        if (null is None) == (controls is None):
            raise InputError("A monitor needs one baseline: give either `null` or `controls`.")
        if strata is not None and controls is None:
            raise InputError("`strata` label the controls, and there are none.")
        self._aim = _aim(run_length, alpha, resolve_seed(rng))
        model = choose_model(within, controls if null is None else null)
        self._levels: tuple[str, ...] = ()
        self._chart: NullChart | ControlChart
        self._rounding: Rounding | None = None
        with serial_blas():
            if controls is None:
                self.space, read, alternatives, continuous = of_null(model, null)
                ladder = Ladder.of_counts(read.distribution, alternatives)
                self._chart = NullChart(ladder, read.distribution[None])
                self._rounding = Rounding(np.zeros(0)) if continuous else None
                self.notes, baseline = read.notes, read.description
            else:
                self.space, table, features = of_controls(model, controls)
                self._check_controls(table, strata)
                codes, kept = self._codes(strata, table), np.flatnonzero(table.sizes)
                rows = table.batch(kept), table.sizes[kept], codes[kept]
                self._chart = ControlChart.of(*rows, features, self._aim)
                self.notes, baseline = table.notes, f"{len(kept):,} controls"
        self._about = [("Baseline", baseline), ("Alternatives", model.description)]
        self.reset()

    @property
    def threshold(self) -> float:
        """The evidence that raises an alarm: ``run_length``, or ``1 / alpha``."""
        return self._aim.threshold

    @property
    def count(self) -> int:
        """The batches seen since the start or the last `reset`."""
        return self._window.count

    def reset(self) -> None:
        """Forget the stream, and keep the baseline."""
        self._chart.reset()
        self._window = Window.empty(self.space.width)
        self._rounding = self._rounding and Rounding(np.zeros(self.space.variables, np.int64))
        self.ledger = np.empty((0, 3), np.int64)  # the command's record of what it has counted

    def update(self, batches: Any, strata: Any = None) -> Status:
        """Take in one batch, or a table of them in time order, with their ``strata`` if any."""
        batches = [batches] if self.space.binned and isinstance(batches, Real) else batches
        rounding = copy(self._rounding)  # so that a refused batch changes nothing
        if rounding:
            table = rounding.counted(self.space, self._chart.means[0], batches, self._aim.seed)
        else:
            table = totals(self.space, batches)
        rows, codes, clock = dense(table.values), self._codes(strata, table), self.count
        evidence, since = self._chart.advance(rows, table.sizes, codes, clock, self._aim)
        window = self._window.followed_by(table, codes, evidence)
        self._window, self._rounding = window.trimmed(), rounding
        baseline = self.space, self._chart.means, self._chart.variances
        notes = (*self.notes, *table.notes)
        return Status(
            window, since, table.single, self.threshold, *baseline, self._setting(), notes
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load_monitor` reads: NumPy arrays and a JSON header, no pickle."""
        arrays: dict[str, Array] = {}
        header = {
            name: _packed(own, name, arrays) for name, own in vars(self).items() if name != "space"
        }
        header["space"] = self.space.header()
        save_archive(path, STATE_KIND, STATE_VERSION, header, arrays)

    def __repr__(self) -> str:
        return as_text([*self._setting(), ("Batches", f"{self.count:,}")])

    def _repr_html_(self) -> str:
        return as_html([*self._setting(), ("Batches", f"{self.count:,}")])

    def _setting(self) -> list[tuple[str, str]]:
        run_length, alpha, seed = self._aim
        aim = (
            f"one in {run_length:,g} batches" if run_length else f"any, ever, with chance {alpha:g}"
        )
        return [*map(tuple, self._about), ("False alarms", f"{aim} (seed {seed})")]  # type: ignore[list-item]

    def _check_controls(self, table: Any, strata: Any) -> None:
        if (count := np.count_nonzero(table.sizes)) < LEAST_CONTROLS:
            raise InputError(
                f"A monitor needs at least {LEAST_CONTROLS} controls, one batch to a row, to see "
                f"how they vary, and has {count}. To make a batch of each value of a series, pass "
                "Measurements([[value] for value in series])."
            )
        if strata is not None:
            factor = as_factor(strata, table.rows, len(table), "the strata")
            self._levels = factor.levels
            sizes = np.bincount(factor.codes, table.sizes > 0)
            if few := np.array(factor.levels)[sizes < LEAST_IN_STRATUM].tolist():
                raise InputError(
                    f"The strata {listed(few)} have under {LEAST_IN_STRATUM} controls."
                )

    def _codes(self, strata: Any, table: Any) -> Array:
        if (strata is None) == bool(self._levels):
            have = "have strata, so each batch needs" if self._levels else "have none, so drop"
            raise InputError(f"The controls {have} its `strata`.")
        if strata is None:
            return np.zeros(len(table), np.int64)
        if np.isscalar(strata):
            strata = [strata] * len(table)
        factor = as_factor(strata, table.rows, len(table), "the strata")
        found = positions(factor.levels, self._levels)
        if found.min() < 0:
            raise InputError(
                f"No control is in the stratum {listed(np.array(factor.levels)[found < 0])}; "
                f"they have {listed(self._levels, 8)}."
            )
        return found[factor.codes]


def load_monitor(path: str | os.PathLike[str]) -> Monitor:
    """Read a file written by `Monitor.save`. It goes on exactly as if it had not stopped."""
    return load_archive(path, STATE_KIND, STATE_VERSION, _restored)


def _restored(header: dict[str, Any], arrays: dict[str, Array]) -> Monitor:
    monitor = Monitor.__new__(Monitor)
    for name in ("_chart", "_window", "_rounding", "_about", "ledger"):
        setattr(monitor, name, _unpacked(header[name], arrays))
    monitor._aim, monitor._levels = Aim(*header["_aim"]), tuple(header["_levels"])
    monitor.notes = tuple(header["notes"])
    monitor.space = restored_space(header["space"], Scores)
    return monitor


def _packed(value: Any, key: str, arrays: dict[str, Array]) -> Any:
    """As JSON, with each array moved to ``arrays``."""
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return {"array": key}
    if not is_dataclass(value):
        return value
    own = {
        f.name: _packed(getattr(value, f.name), f"{key}.{f.name}", arrays) for f in fields(value)
    }
    return {"part": type(value).__name__, "fields": own}


def _unpacked(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case {"array": key}:
            return arrays[key]
        case {"part": name, "fields": saved}:
            part = {own.__name__: own for own in PARTS}[name]
            return part(**{key: _unpacked(value, arrays) for key, value in saved.items()})
    return value


def _aim(run_length: Any, alpha: Any, seed: int) -> Aim:
    if alpha is not None:
        if run_length is not None:
            raise InputError("Give only one of run_length and alpha.")
        return Aim(0, fraction(alpha, "alpha"), seed)
    run_length = DEFAULT_RUN_LENGTH if run_length is None else run_length
    if not isinstance(run_length, Real) or not 2 <= float(run_length) <= MAX_TOTAL:
        raise InputError(
            f"The run length must be from 2 to {MAX_TOTAL:,} batches, not {run_length!r}."
        )
    return Aim(float(run_length), 0, seed)
