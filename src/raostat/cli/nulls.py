"""Nulls that ``--null`` gives by name: models, whose parameters are unknown, and Benford's law."""

import os
import re
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.options import FAMILIES, SUBMODELS
from raostat.cli.output import Flags
from raostat.data.labels import are_numbers, positions
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.runtime.errors import InputError, listed

OF_COUNTS = ("benford", *(name for name in SUBMODELS if name != "ordered"))


def null_name(flags: Flags) -> str | None:
    """What ``--null`` names, unless it is values or a file."""
    text = flags.get("null") or ""
    name = (
        None
        if os.path.exists(text) or text.lower() not in (*OF_COUNTS, *FAMILIES)
        else text.lower()
    )
    if name not in (None, "benford") and not flags.get("samples"):
        raise InputError(
            f"Only raostat test takes a model as the null: state one member of {name}."
        )
    if name != "mixture" and (flags.get("mix") or flags.get("added")):
        raise InputError("--mix and --added go with --null mixture.")
    return name


def benford(samples: Any) -> tuple[Any, Table]:
    """Counts of leading digits, from amounts if need be, and ``log10(1 + 1 / d)`` over them."""
    if isinstance(samples, Measurements):
        samples = _first_digits(samples)
    labels = samples and samples.columns
    numbered = not samples or (labels and are_numbers(labels) and "0" not in labels[:1])
    two = samples and (min(map(float, labels)) >= 10 if numbered else samples.width == 90)
    digits = np.arange(10, 100) if two else np.arange(1, 10)
    names: Any = tuple(map(str, digits))
    if not numbered and samples.width == len(digits):  # such as d1 to d9, in any order
        names = labels and tuple(sorted(labels, key=lambda own: int(re.sub(r"\D", "", own) or 0)))
    return samples, Table(np.log10(1 + 1 / digits)[None], None, names, single=True)


def mixtures(profiles: Table, flags: Flags) -> tuple[Any, Any]:
    """The null mixture, and the one with the added profiles too, if there are any."""
    added, mixed = (_rows(profiles, flags, flag) for flag in ("added", "mix"))
    own = np.setdiff1d(mixed if len(mixed) else np.arange(len(profiles)), added)
    larger = rs.mixture(profiles.take(np.union1d(own, added))) if len(added) else None
    return rs.mixture(profiles.take(own)), larger


def _rows(profiles: Table, flags: Flags, flag: str) -> Any:
    names = tuple(name.strip() for name in (flags.get(flag) or "").split(",") if name.strip())
    known = profiles.rows or ()
    found = positions(names, known) if names and known else np.full(len(names), -1)
    if (found < 0).any():
        absent = listed(np.array(names)[found < 0])
        raise InputError(f"--{flag} names {absent}, but the profiles are {listed(known)}.")
    return found


def _first_digits(amounts: Measurements) -> Table:
    counts = []
    for sample in amounts.samples:
        sizes = np.abs(sample[sample != 0])
        # Rounded, since 0.3 is stored as 0.2999...
        leading = (sizes / 10 ** np.floor(np.log10(sizes))).round(9).astype(int)
        counts.append(np.bincount(np.where(leading % 10, leading, 1), minlength=10)[1:])
    notes = (*amounts.notes, "The first digits of the values were counted, without signs or zeros.")
    return Table(np.array(counts), amounts.rows, tuple("123456789"), amounts.single, notes)
