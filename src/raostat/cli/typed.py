"""Values and distributions that are written on the command line."""

import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.runtime.errors import InputError
from raostat.spaces.categories import Categories

TYPED_NUMBER = r"[-+]?(?:\d+/\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)"
ENTRY = re.compile(rf"\s*(?:([^=]+?)\s*=\s*)?({TYPED_NUMBER})\s*%?\s*")


def typed_values(text: str, role: str, measured: bool) -> Any:
    """Such as ``0.2,0.8``, ``3:1`` or ``red=0.2,blue=0.8``: a table, or an array if measured."""
    entries = _entries(text, ":" if ":" in text else ",")
    if entries is None or len(entries) < 2:
        raise InputError(
            f"{text!r} is neither a file nor values such as 0.2,0.8 or 3:1 or red=0.2,blue=0.8."
            + " Nulls with names include benford, hardy-weinberg and lognormal." * (role == "null")
            + " A distribution of measurements needs --value COLUMN." * text.endswith(")")
        )
    labels, numbers = zip(*entries, strict=True)
    values = np.array(numbers)
    if measured:
        return values
    if any(labels) and not all(labels):
        raise InputError(f"In {text!r}, label every value or none.")
    table = Table(values[None], None, labels if all(labels) else None, single=True)
    if ":" not in text or role == "region" or values.sum() <= 0:
        return table
    if role == "null" and not values.all():
        # Percentages stay as typed, so that a rounded zero can be told from an exact one.
        with suppress(InputError):
            Categories().check_null(table, 1)
            return table
    return replace(table, values=table.values / values.sum())


def typed_distribution(text: str, role: str, by_parameters: bool) -> Any:
    """A SciPy distribution such as ``norm(10, 2)``, or the parameters of a named family."""
    if by_parameters:
        entries = _entries(text, ",")
        if not entries or not all(label for label, _ in entries):
            raise InputError(f"With a family, the {role} is parameters, such as mean=0,sd=1.")
        return dict(entries)
    import scipy.stats

    call = re.fullmatch(r"\s*([a-z]\w*)\s*(?:\((.*)\))?\s*", text)
    source = getattr(scipy.stats, call[1], None) if call else None
    entries = _entries(call[2], ",") if call and call[2] else []
    if entries is None or not isinstance(
        source, scipy.stats.rv_continuous | scipy.stats.rv_discrete
    ):
        raise InputError(
            f"For measurements, the {role} is a SciPy distribution, such as 'norm(10, 2)' or "
            f"'gamma(2, scale=3)', not {text!r}. To compare with a file, use --versus."
        )
    if call and call[2] is None and source.name != "uniform" and role == "null":
        return source  # with no brackets it is the whole family, as in the library
    others = ["loc", "scale"] if isinstance(source, scipy.stats.rv_continuous) else ["loc"]
    usage = ", ".join([*filter(None, [source.shapes]), *(f"{own}=..." for own in others)])
    try:
        law = source(*(v for label, v in entries if not label), **{k: v for k, v in entries if k})
    except TypeError:
        raise InputError(
            f"The {role} {text!r} needs a number for each parameter: '{source.name}({usage})'."
        ) from None
    if np.isnan(law.support()).any():
        raise InputError(f"In the {role} {text!r}, a parameter is out of range: see {usage}.")
    return law


def _entries(text: str, separator: str) -> list[tuple[Any, float]] | None:
    matches = [ENTRY.fullmatch(part) for part in text.split(separator)]
    try:
        return [(match[1], float(Fraction(match[2]))) for match in matches]  # type: ignore[index]
    except (TypeError, ZeroDivisionError, OverflowError):
        return None
