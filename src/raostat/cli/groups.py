"""``raostat test --groups``: the labels of the rows, and what the comparison adds to the output."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.inputs import at_most_one, file_options, read_inputs
from raostat.cli.output import Flags, emit_columns, say
from raostat.cli.running import settings, workers
from raostat.data.labels import is_numeral
from raostat.data.tables import Table
from raostat.io.labels import read_metadata
from raostat.procedures.groups.summary import shown_pairs
from raostat.runtime.errors import InputError, listed
from raostat.spaces.base import Samples

ROLES = ("groups", "strata", "units", "covariates")
MOST_NUMERALS = 10  # more distinct numbers among words are a variable with a fault in it


def read_study(flags: Flags) -> tuple[Any, Samples, dict[str, Any]]:
    """The inputs, the rows to compare, and the labels and distance for `group_test`."""
    names = {role: flags[role] for role in ROLES if flags[role]}
    in_table = not (flags["metadata"] or flags["value"] or flags["records"])
    if not in_table and not flags["metadata"]:
        flags = flags | {"drop": ",".join(filter(None, [flags["drop"], *names.values()]))}
    inputs = read_inputs(flags | {"samples_labels": [*names.values()] * in_table}, "samples")
    samples = inputs.given["samples"]
    if samples.single:
        raise InputError("--groups compares samples, and only one was read: name them with --rows.")
    if in_table:
        columns = samples.labels
    else:
        samples, columns = from_metadata(flags, samples, list(names.values()))
    labels: dict[str, Any] = {role: columns[name] for role, name in names.items()}
    for name, values in (labels["groups"] | labels.get("covariates", {})).items():
        _check_numbers(name, values)
    if flags["numeric"] is not None:
        labels["groups"] = _retyped(labels["groups"], flags["numeric"])
    return inputs, samples, labels | {"distance": _distance(flags["distance"])}


def plan_from_pilot(flags: Flags) -> None:
    """``raostat power PILOT --groups COLUMN``."""
    at_most_one(flags, "groups", "null", "versus", "region", "check_reference")
    if not flags["alternatives"]:
        raise InputError("--groups needs a file of pilot data.")
    chosen, alpha = settings(flags), flags["alpha"]
    as_test = {"samples": flags["alternatives"], "samples_where": flags["alternatives_where"]}
    inputs, samples, labels = read_study(flags | as_test)
    with workers(flags):
        pilot = rs.group_test(samples, **labels, within=inputs.model, **chosen)
        plans = [rs.group_power(pilot, n=size, alpha=alpha) for size in flags["n"]]
        plans = plans or [rs.group_sample_size(pilot, power=flags["target"] or 0.8, alpha=alpha)]
    notes = (*pilot.notes, "n counts the units in all groups. The ranges have 80% confidence.")
    say(*(note for note in notes if note not in inputs.notes), f"Seed: {pilot.seed}")
    rows = [(plan.n, plan.power, *plan.power_interval, *plan.n_interval) for plan in plans]
    names = ("n", "power", "power_low", "power_high", "n_low", "n_high")
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    emit_columns(flags, columns, alpha=alpha, seed=pilot.seed, notes=notes)


def read_rows(flags: Flags) -> tuple[Any, list[Any]]:
    """The inputs, and the table, groups and strata for `k_sample_test`."""
    labels: dict[str, Any] = {}
    if not flags["strata"]:
        inputs = read_inputs(flags, "samples")
        samples = inputs.given["samples"]
    elif flags["rows"]:
        roles = {"groups": flags["rows"], "rows": f"{flags['rows']},{flags['strata']}"}
        inputs, samples, labels = read_study(flags | roles)
    else:
        raise InputError("With --strata, name the column of the groups too: --rows COLUMN.")
    if flags["independent"] and isinstance(samples, Table):
        samples = replace(samples, overdispersed=False)
    return inputs, [samples, labels.get("groups"), labels.get("strata")]


def details(result: Any, alpha: float) -> dict[str, Any]:
    """For JSON: what does not fit in the result's one row."""
    return {
        "groups": [
            {"group": name, "rows": size, "spread": result.spreads[name]}
            for name, size in result.groups.items()
        ],
        "differs_in": result.differs_in(alpha),
        "pairwise": [pair._asdict() for pair in shown_pairs(result)],
        "drivers": [driver._asdict() for driver in result.drivers_at(alpha)],
    }


def from_metadata(flags: Flags, samples: Samples, names: list[str]) -> tuple[Samples, Any]:
    """Measurements without a metadata file are their own."""
    source = flags["metadata"] or flags["samples"]
    if source == flags["samples"] == "-":
        raise InputError("Standard input cannot hold these labels too: give --metadata FILE.")
    options: Any = {"encoding": flags["encoding"], "where": flags["metadata_where"]}
    if not flags["metadata"]:
        options = file_options(flags) | {"where": [*flags["where"], *flags["samples_where"]]}
    kept, columns = read_metadata(source, samples.rows, names, flags["rows"], **options)
    if len(kept) < len(samples):
        say(f"The filters on {source} keep {len(kept):,} of {len(samples):,} rows.")
        samples = samples.take(kept)
    return samples, columns


def _check_numbers(name: str, values: Any) -> None:
    levels = set(values.tolist()) if values.dtype == object else set()
    words = sorted(level for level in levels if not is_numeral(level))
    if words and len(levels) - len(words) > max(MOST_NUMERALS, len(words)):
        raise InputError(
            f"The column {name!r} holds numbers, but also {listed(words)}. Correct those, or "
            "leave their rows out with a filter."
        )


def _retyped(columns: dict[str, Any], numeric: bool) -> Any:
    if not numeric:
        return {name: values.astype(str) for name, values in columns.items()}
    if len(columns) > 1 or any(values.dtype == object for values in columns.values()):
        raise InputError(f"--numeric needs one column of numbers, not {listed(columns)}.")
    return {name: values.astype(float) for name, values in columns.items()}


def _distance(given: str | None) -> Any:
    """A name, or the matrix in a file."""
    if given is None or not os.path.isfile(given):
        return given
    table = rs.read_table(given, rows="#1", transpose=False, totals="keep")
    return Table(np.asarray(table), table.rows, table.columns)
