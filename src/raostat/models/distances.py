"""Distances and shortest paths between distributions."""

from typing import Any

import numpy as np

from raostat.data.kinds import says_measured
from raostat.data.tables import Table
from raostat.geometry.pairwise import euclidean, pairwise
from raostat.geometry.sphere import arc_length
from raostat.models.base import CountModel, Model, Smooth, needs
from raostat.models.choice import choose_model
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.parallel import serial_blas


def hellinger_distance(p: Any, q: Any, *, within: Model | None = None) -> Any:
    """``2 ||sqrt(p) - sqrt(q)||``, which ranges up to ``2 sqrt(2)``, as in Trosset and Priebe.

    Args:
        p: Probabilities or counts, shape (k,) or (m, k); SciPy distributions of one variable;
            or, within a family, a dict of parameters or a list of them.
        q: The same. Tables are taken row by row, and one distribution meets every row.
        within: A family, if ``p`` and ``q`` are its parameters.

    Returns:
        A number for two distributions, otherwise shape (m,).

    Examples:
        >>> import raostat as rs
        >>> round(rs.hellinger_distance([0.09, 0.42, 0.49], [0.64, 0.32, 0.04]), 6)
        1.423781
    """
    return _row_by_row("hellinger_distance", p, q, within)


def information_distance(p: Any, q: Any, *, within: Model | None = None) -> Any:
    """The Fisher-Rao distance: the length of the shortest path within a model.

    With no model it is ``2 arccos sum sqrt(p q)``. Arguments and shapes are those of
    `hellinger_distance`, and ``within`` may be a submodel or a learnt manifold too.

    Examples:
        >>> import raostat as rs
        >>> beta = rs.families.Beta()
        >>> round(rs.information_distance({"a": 2, "b": 3}, {"a": 4, "b": 2}, within=beta), 6)
        1.337481
    """
    return _row_by_row("information_distance", p, q, within)


def pairwise_distances(
    rows: Any, *, within: Model | None = None, metric: str = "information"
) -> Array:
    """The symmetric matrix of distances between all rows, shape (m, m).

    Args:
        rows: As in `hellinger_distance`.
        within: As in `information_distance`.
        metric: "information" or "hellinger".

    Examples:
        >>> import raostat as rs
        >>> rs.pairwise_distances([[1, 0], [0, 1]]).round(4)
        array([[0.    , 3.1416],
               [3.1416, 0.    ]])
    """
    if metric not in ("information", "hellinger"):
        raise InputError(f"metric must be 'information' or 'hellinger', not {metric!r}.")
    model = _model(within, rows)
    values = model.space.distributions(**{"the table": rows})[0].values
    if isinstance(model, Simplex) or (isinstance(model, CountModel) and metric == "hellinger"):
        matrix = euclidean(2 * np.sqrt(values), 2 * np.sqrt(values))
        for part in row_blocks(*matrix.shape) if metric == "information" else ():
            matrix[part] = arc_length(matrix[part])
        return matrix
    distance, points = getattr(model, f"{metric}_distance"), model.locate(values)

    def upper(part: slice, out: Array) -> None:
        first, second = np.nonzero(np.arange(len(values)) > np.arange(len(values))[part, None])
        out[:] = 0
        for some in row_blocks(len(first), values.shape[1]):
            ends = points[part.start + first[some]], points[second[some]]
            out[first[some], second[some]] = distance(*ends)

    matrix = pairwise(len(values), len(values), upper)
    matrix += matrix.T
    return matrix


@serial_blas()
def geodesic(p: Any, q: Any, times: Any = None, *, within: Model | None = None) -> Any:
    """The shortest path from one distribution to another, at even speed.

    Args:
        p: One distribution, as in `hellinger_distance`.
        q: Another.
        times: From 0 at ``p`` to 1 at ``q``. By default, 51 evenly spaced.
        within: A submodel or a family.

    Returns:
        Probabilities, shape (times, k); within a family, a dict of parameters for each time.

    Examples:
        >>> import raostat as rs
        >>> rs.geodesic([1, 0, 0], [0, 0, 1], [0.5], within=rs.hardy_weinberg()).round(3)
        array([[0.25, 0.5 , 0.25]])
    """
    chosen, first, second = _pair(p, q, within)
    model = needs(chosen, Smooth, "geodesics")
    steps = np.linspace(0, 1, 51) if times is None else np.array(times, dtype=float, ndmin=1)
    if max(len(first), len(second)) > 1 or steps.ndim > 1 or not (abs(steps - 0.5) <= 0.5).all():
        raise InputError("A geodesic joins two single distributions, at times from 0 to 1.")
    points = model.geodesic(model.locate(first.values), model.locate(second.values), steps)
    return model.published(points)


def _model(within: Model | None, *inputs: Any) -> Model:
    if within is None and any(map(says_measured, inputs)):
        from raostat.models.densities import for_distances

        return for_distances(inputs)
    return choose_model(within)


def _pair(p: Any, q: Any, within: Model | None) -> tuple[Model, Table, Table]:
    model = _model(within, p, q)
    first, second = model.space.distributions(p=p, q=q)
    if len(first) != len(second) and min(len(first), len(second)) > 1:
        raise InputError(
            f"p has {len(first)} rows and q has {len(second)}, so they cannot be taken row by "
            "row. For all pairs, use pairwise_distances."
        )
    return model, first, second


def _row_by_row(name: str, p: Any, q: Any, within: Model | None) -> Any:
    model, first, second = _pair(p, q, within)
    found = getattr(model, name)(model.locate(first.values), model.locate(second.values))
    return found.item() if first.single and second.single else found
