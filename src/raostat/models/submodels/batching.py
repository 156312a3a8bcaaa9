"""Calling a user's ``psi``, which is written for one point, on thousands at once.

Each quicker way is used only if it reproduces plain calls at some trial points.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from raostat.runtime.arrays import Array, normalised

Psi = Callable[[Any], Any]
Way = Callable[[Psi, Array], Array]


class _Lanes(NDArrayOperatorsMixin):
    """Many values that pass for one number, even beside constants in ``np.array([...])``."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        if any(np.ndim(part) for part in inputs):
            cells = np.broadcast_arrays(*(np.asarray(part, dtype=object) for part in inputs))
            results = [ufunc(*own) for own in zip(*(cell.flat for cell in cells), strict=True)]
            return np.array(results, dtype=object).reshape(cells[0].shape)
        return _Lanes(ufunc(*(getattr(part, "values", part) for part in inputs)))

    def __getattr__(self, name: str) -> Callable[[], Any]:
        # On an array of objects, np.exp calls each one's exp method, and so on.
        if not isinstance(ufunc := getattr(np, name, None), np.ufunc):
            raise AttributeError(name)
        return lambda: ufunc(self)

    def __bool__(self) -> bool:
        raise TypeError("A branch may differ between points.")


def one_by_one(psi: Psi, points: Array) -> Array:
    """Shape (count, k)."""
    return np.array([psi(point) for point in points], dtype=float)


def _broadcast(psi: Psi, points: Array) -> Array:
    found = np.asarray(psi(points.T[..., None]), dtype=float)
    return found[..., 0].T if found.ndim == 3 else found


def _rescaled(psi: Psi, points: Array) -> Array:
    """For a ``psi`` that ends in ``v / v.sum()``, which would sum over all the points."""
    return normalised(_broadcast(psi, points))


def _in_lanes(psi: Psi, points: Array) -> Array:
    cells = psi(np.array([_Lanes(column) for column in points.T.copy()], dtype=object))
    found = np.empty((len(cells), len(points)))
    for row, cell in zip(found, cells, strict=True):
        row[:] = getattr(cell, "values", cell)
    return found.T


def quickest_way(psi: Psi, trials: Array, expected: Array) -> Way:
    """A function of ``psi`` and points that gives ``expected`` on the trial points."""
    for way in (_broadcast, _rescaled, _in_lanes):
        try:
            with warnings.catch_warnings(action="ignore"):
                found = way(psi, trials)
        except Exception:  # psi was never meant for this, so it may fail in any way
            continue
        if found.shape == expected.shape and np.allclose(found, expected, rtol=1e-12, atol=1e-15):
            return way
    return one_by_one
