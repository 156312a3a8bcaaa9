"""``--groups``: the rows to compare, and their labels as `group_test` takes them."""

import os
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.flags import Flags
from raostat.cli.inputs import Inputs, read_inputs
from raostat.data.labels import is_numeral
from raostat.data.tables import Table
from raostat.runtime.errors import InputError, listed

FACTORS = ("groups", "strata", "units", "covariates")
MOST_NUMERALS = 10  # more distinct numbers among words are a variable with a fault in it


def read_study(flags: Flags) -> tuple[Inputs, dict[str, Any]]:
    """The inputs, and the keywords for their labels and distance."""
    names = {factor: flags[factor] for factor in FACTORS if flags[factor]}
    inputs = read_inputs(flags, "samples", labels={"samples": list(names.values())})
    if inputs.given["samples"].single:
        raise InputError("--groups compares samples, and only one was read: name them with --rows.")
    keywords = {factor: inputs.labels_of("samples", name) for factor, name in names.items()}
    for name, values in (keywords["groups"] | keywords.get("covariates", {})).items():
        _check_numbers(name, values)
    if flags["numeric"] is not None:
        keywords["groups"] = _retyped(keywords["groups"], flags["numeric"])
    if flags["distance"]:
        keywords["distance"] = _distance(flags["distance"])
    return inputs, keywords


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


def _distance(given: str) -> Any:
    """A name, or the matrix in a file."""
    if not os.path.isfile(given):
        return given
    table = rs.read_table(given, rows="#1", transpose=False, totals="keep")
    return Table(np.asarray(table), table.rows, table.columns)
