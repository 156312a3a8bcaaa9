"""Geodesics between multivariate normals, in any number of variables.

The normals of d variables are a Riemannian quotient of a totally geodesic set of positive definite
matrices of order 2d + 1 (Eriksen 1987; Kobayashi 2023), where geodesics are matrix powers. Those
above one normal differ by a skew matrix, so a distance is a smooth minimum over that matrix.

Paths start from the standard normal. An end is its ``mean`` and ``variances``, on its own axes.
"""

import numpy as np

from raostat.geometry.optimise import descend
from raostat.runtime.arrays import Array


def normal_distances(means: Array, variances: Array) -> Array:
    """Fisher-Rao distances, for shapes (count, d). NaN for an end that is not finite."""
    found, sound = np.full(len(means), np.nan), np.isfinite(means + variances).all(axis=1)
    found[sound] = np.sqrt(_nearest(means[sound], np.sqrt(variances[sound]))[1])
    return found


def normal_path(mean: Array, variances: Array, times: Array) -> tuple[Array, Array]:
    """Means (times, d) and covariances (times, d, d) along one geodesic."""
    ends, dim = (mean[None], np.sqrt(variances)[None]), len(mean)
    axes, roots, _ = np.linalg.svd(_lifted(*ends, _nearest(*ends)[0])[0])
    powers = (axes * roots ** (2 * times[:, None, None])) @ axes.T
    covariances = np.linalg.inv(powers[:, :dim, :dim])
    return (covariances @ powers[:, :dim, dim, None])[..., 0], covariances


def _lifted(means: Array, sds: Array, skews: Array) -> Array:
    """Square roots of the matrices above the ends."""
    dim = means.shape[1]
    roots = np.zeros((len(means), 2 * dim + 1, 2 * dim + 1))
    diagonal = np.arange(2 * dim + 1)
    roots[:, diagonal, diagonal] = np.hstack([1 / sds, np.ones((len(sds), 1)), sds])
    roots[:, dim, :dim], roots[:, dim + 1 :, dim] = means / sds, -means
    roots[:, dim + 1 :, :dim] = (skews - means[:, :, None] * means[:, None] / 2) / sds[:, None]
    return roots


def _nearest(means: Array, sds: Array) -> tuple[Array, Array]:
    """The best skew matrices and the squared distances, by Barzilai and Borwein's descent."""
    count, dim = means.shape
    # The inverse curvature in each entry: exact if the means agree, and rough if they are far.
    spreads = sds**2 + means**2 / 2
    logs = np.log(spreads[:, :, None] * spreads[:, None]) / 2
    scales = np.expm1(2 * logs + 1e-9) / (2 * logs + 1e-9)
    last_skews, last_slopes = np.zeros((2, count, dim, dim))

    def squares(skews: Array, rows: Array) -> Array:
        # Singular values come in reciprocal pairs, of which the larger are the more accurate.
        roots = np.linalg.svdvals(_lifted(means[rows], sds[rows], skews))[:, :dim]
        return 2 * (np.log(roots) ** 2).sum(axis=1)

    def propose(skews: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        left, roots, right = np.linalg.svd(_lifted(means[rows], sds[rows], skews))
        weights = (np.log(roots) / roots)[:, None, :dim]
        block = (left[:, dim + 1 :, :dim] * weights) @ right[:, :dim, :dim] / sds[rows, None]
        slopes = 2 * (block - block.mT)
        moved, change = skews - last_skews[rows], slopes - last_slopes[rows]
        rates = (moved * change).sum(axis=(1, 2)) / (scales[rows] * change**2).sum(axis=(1, 2))
        rates = np.where(rates > 0, rates, 1 / (1 + damping))
        last_skews[rows], last_slopes[rows] = skews, slopes
        steps = -rates[:, None, None] * scales[rows] * slopes
        return steps, -(steps * slopes).sum(axis=(1, 2))

    return descend(squares, propose, last_skews.copy(), tolerance=1e-10, floor=1e-16)
