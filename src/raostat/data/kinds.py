"""Whether an input says that it is measurements or distributions, and not counts."""

from collections.abc import Mapping
from typing import Any

from raostat.data.columns import as_columns, is_frame
from raostat.data.labels import Labels
from raostat.data.layouts import is_tally, ordered_levels
from raostat.data.measurements import Measurements


def says_measured(data: Any) -> bool:
    """Whether an input is `Measurements`, a distribution, or a list or dict of distributions."""
    return isinstance(data, Measurements) or holds_distributions(data)


def declared_order(data: Any) -> Labels | None:
    """The levels of the ordered categorical that an input is, or that it counts."""
    first: Any = next(iter(entries(data)), None)
    if is_frame(first):
        return ordered_levels(first.columns) or (_first_order(first) if is_tally(first) else None)
    return ordered_levels(first) or ordered_levels(getattr(first, "index", None))


def holds_distributions(data: Any) -> bool:
    """Whether an input is a distribution, or a list or dict that starts with one."""
    return is_distribution(next(iter(entries(data)), None))


def is_distribution(data: Any) -> bool:
    """Whether an object has the methods of a SciPy distribution."""
    return any(callable(getattr(data, method, None)) for method in ("cdf", "pdf", "pmf", "rvs"))


def entries(data: Any) -> Any:
    """The values of a list or dict; anything else is its own one entry."""
    if isinstance(data, Mapping):
        return data.values()
    return data if isinstance(data, list | tuple) else (data,)


def is_measured_reference(data: Any) -> bool:
    """Whether a reference says that it is measurements, or has a shape that counts cannot have."""
    if says_measured(data):
        return True
    if not isinstance(data, Mapping | list | tuple):
        return getattr(data, "ndim", 2) == 3
    parts = entries(data)
    if not parts or any(isinstance(part, Mapping | str) or not _sized(part) for part in parts):
        return False
    first = next(iter(parts))
    if is_tally(first):
        return False
    if getattr(first, "ndim", 1) == 2 or (len(first) and _sized(next(iter(first)))):
        return True
    if len({len(part) for part in parts}) == 1:
        return False
    # Series that share labels are counts by category; the groups of one column share none.
    labels = [label for part in parts if _labelled(part) for label in part.index]
    return len(set(labels)) == len(labels) and not any(isinstance(x, str) for x in labels)


def _first_order(frame: Any) -> Labels | None:
    column = as_columns(frame, "the counts")[0]
    return column.levels if column.kind == "ordered" else None


def _sized(data: Any) -> bool:
    return hasattr(data, "__len__") and getattr(data, "ndim", 1) > 0 and not isinstance(data, str)


def _labelled(data: Any) -> bool:
    return hasattr(data, "iloc") and type(data.index).__name__ != "RangeIndex"
