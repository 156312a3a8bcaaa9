"""The multivariate normal family."""

from math import isqrt
from typing import Any

import numpy as np

from raostat.geometry.normals import normal_distances, normal_path
from raostat.geometry.pairwise import euclidean, pairwise
from raostat.laws.base import Law
from raostat.models.families.intervals import REAL
from raostat.models.families.kernel_density import Roots, joint_kernel_estimate
from raostat.models.families.named import Values
from raostat.models.families.parametric import REGULAR_SIZE, Parametric
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.errors import InputError

MOST_INFORMATION = 2_000  # parameters, for the few uses that need the matrix itself
FEW_VARIABLES = 8  # up to here, distances are quickest from the scores themselves


def _lower(matrices: Array) -> Array:
    return matrices[(..., *np.tril_indices(matrices.shape[-1]))]


def _unit(matrices: Array) -> Array:
    return np.eye(matrices.shape[-1])


def _halves(dim: int) -> Array:
    """For the lower triangle: a half on the diagonal, which appears only once in a matrix."""
    return _lower(1 - np.eye(dim) / 2)


class MultivariateNormal(Parametric):
    """Density ``exp(-(x - mean)' cov⁻¹ (x - mean) / 2) / sqrt(det(2 pi cov))``.

    Scores and information are for the mean, then the covariance's lower triangle by rows.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.MultivariateNormal(cov=[[4, 0], [0, 1]])
        >>> rs.score_distance([6, 4], [0, 0], within=family, at={"mean": [1, 1]})
        5.0
    """

    domains = {"mean": REAL, "cov": REAL}
    takes_vectors = solved = equivariant = True

    def __init__(self, mean: Any = None, cov: Any = None) -> None:
        super().__init__(mean=mean, cov=cov)

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        checked = super()._checked(name, value, 1 if name == "mean" else 2)
        if name == "cov" and not (
            checked.shape == checked.T.shape
            and np.allclose(checked, checked.T, atol=1e-12 * np.abs(checked).max())
            and np.isfinite(_factor(checked)).all()
        ):
            raise InputError("cov must be a symmetric, positive definite matrix.")
        return checked

    def variables(self, vector: Array) -> int:
        if self.fixed:
            return len(next(iter(self.fixed.values())))
        return (isqrt(9 + 8 * vector.shape[-1]) - 3) // 2

    def size(self, variables: int) -> int:
        super().size(variables)
        return sum(
            variables if n == "mean" else variables * (variables + 1) // 2 for n in self.free
        )

    def fault(self, x: Array) -> tuple[int, str] | None:
        wanted = self.variables(x) if self.fixed else x.shape[1]
        return None if x.shape[1] == wanted else (0, f"{wanted} values")

    def unpack(self, points: Array) -> Values:
        dim, values = self.variables(points), dict(self.fixed)
        values.setdefault("mean", points[..., :dim])
        if "cov" not in values:
            rows, columns = np.tril_indices(dim)
            cov = values["cov"] = np.empty((*points.shape[:-1], dim, dim))
            cov[..., rows, columns] = cov[..., columns, rows] = points[..., -len(rows) :]
        return values

    def pack(self, values: Values) -> Array:
        if len({own.shape[-1] for own in (self.fixed | values).values()}) > 1:
            raise InputError("mean and cov have different numbers of variables.")
        parts = [values[name] if name == "mean" else _lower(values[name]) for name in self.free]
        leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        return np.concatenate([np.broadcast_to(p, (*leading, p.shape[-1])) for p in parts], axis=-1)

    def _white(self, x: Array, points: Array) -> tuple[Array, Array]:
        """Standardised observations, and the inverse of the covariance's Cholesky factor."""
        values = self.unpack(points)
        inverse = np.linalg.inv(_factor(values["cov"]))
        return (x - values["mean"][..., None, :]) @ inverse.mT, inverse

    def log_densities(self, x: Array, points: Array) -> Array:
        white, inverse = self._white(x, points)
        volume = np.log(np.diagonal(inverse, axis1=-2, axis2=-1) / np.sqrt(2 * np.pi)).sum(axis=-1)
        return volume[..., None] - np.einsum("...v,...v->...", white, white) / 2

    def _joined(self, vectors: Array, matrix: Array, weights: Array) -> Array:
        """The free parts of ``v`` and of ``v v' - matrix``, weighted."""
        parts = [vectors] if "mean" in self.free else []
        if "cov" in self.free:
            rows, columns = np.tril_indices(vectors.shape[-1])
            parts.append((vectors[..., rows] * vectors[..., columns] - _lower(matrix)) * weights)
        return np.concatenate(parts, axis=-1)

    def scores(self, x: Array, points: Array) -> Array:
        white, inverse = self._white(x, points)
        precision = (inverse.mT @ inverse)[..., None, :, :]
        return self._joined(white @ inverse, precision, _halves(x.shape[-1]))

    def whitened_scores(self, x: Array, vector: Array) -> Array:
        dim = x.shape[-1]
        return self._joined(self._regular(x, vector), np.eye(dim), np.sqrt(_halves(dim)))

    def _regular(self, x: Array, vector: Array) -> Array:
        white = self._white(x, vector)[0]
        if not np.isfinite(white).all():
            raise InputError(
                "The covariance is singular: a column is constant or a combination of the "
                "others, or there are no more rows than columns."
            )
        return white

    def score_distances(self, x: Array, y: Array, vector: Array) -> Array:
        if "cov" in self.fixed or x.shape[1] <= FEW_VARIABLES:
            return super().score_distances(x, y, vector)
        # The squared gap between two outer products needs only the vectors' gap and sum.
        first, second = self._regular(x, vector), self._regular(y, vector)
        gaps = euclidean(first, second)
        norms = [np.einsum("ij,ij->i", own, own) for own in (first, second)]

        def block(rows: slice, out: Array) -> None:
            squares, own = gaps[rows] ** 2, norms[0][rows, None]
            sums = np.maximum(2 * (own + norms[1]) - squares, 0)
            spread = (squares * sums + (own - norms[1]) ** 2) / 4
            np.sqrt(spread + squares * ("mean" in self.free), out=out)

        return pairwise(len(x), len(y), block)

    def fisher_information(self, points: Array) -> Array:
        dim, size = self.variables(points), points.shape[-1]
        if size > MOST_INFORMATION:
            raise InputError(f"The information matrix of {size:,} parameters is too large to form.")
        inverse = np.linalg.inv(_factor(self.unpack(points)["cov"]))
        precision, matrix = inverse.mT @ inverse, np.zeros((*points.shape, size))
        if "mean" in self.free:
            matrix[..., :dim, :dim] = precision
        if "cov" in self.free:
            (i, j), halves = np.tril_indices(dim), _halves(dim)
            direct = precision[..., i[:, None], i] * precision[..., j[:, None], j]
            crossed = precision[..., i[:, None], j] * precision[..., j[:, None], i]
            matrix[..., -len(i) :, -len(i) :] = (direct + crossed) * np.outer(halves, halves)
        return matrix

    def _draw(self, rng: np.random.Generator, size: Any, mean: Array, cov: Array) -> Array:
        return mean + rng.standard_normal((*size, len(mean))) @ _factor(cov).T

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        if "cov" in self.fixed:
            return [{"mean": mean}]
        if samples.shape[1] < samples.shape[2] + ("mean" in self.free):
            raise InputError(
                f"A covariance of {samples.shape[2]} variables cannot be fitted to only "
                f"{samples.shape[1]} observations."
            )
        gaps = samples - self.fixed.get("mean", mean[:, None])
        largest = np.abs(gaps).max()
        if largest and not TINY < largest * largest < 1 / TINY:
            raise InputError(
                f"The variance of values of size {largest:.0e} cannot be held: rescale."
            )
        return [{"mean": mean, "cov": gaps.mT @ gaps / samples.shape[1]}]

    def to_free(self, points: Array) -> Array:
        """The covariance as ``U D² U'``, by log D and the unit triangle U."""
        values = self.unpack(points)
        factor = _factor(values["cov"])
        scales = np.diagonal(factor, axis1=-2, axis2=-1)[..., None, :]
        return self.pack(values | {"cov": np.where(_unit(factor), np.log(scales), factor / scales)})

    def from_free(self, free: Array) -> Array:
        values = self.unpack(free)
        if "cov" in self.free:
            scales = np.exp(np.diagonal(values["cov"], axis1=-2, axis2=-1))[..., None, :]
            factor = (np.tril(values["cov"], -1) + _unit(values["cov"])) * scales
            values["cov"] = factor @ factor.mT
        return self.pack(values)

    def _estimate(self, samples: Array) -> Roots:
        return joint_kernel_estimate(samples)

    def check_spread(self, sample: Array) -> None:
        self._regular(sample, self.maximum_likelihood(sample[None])[0])

    def is_at_limit(self, law: Law, null: Array) -> bool:
        return law.sizes[0] >= REGULAR_SIZE * self.variables(null)

    def _relative(self, p: Values, q: Values) -> tuple[Array, Array, Array]:
        """With p's covariance as unit: the eigenvalues of q's, the gap on its axes, the axes."""
        inverse = np.linalg.inv(factor := _factor(p["cov"]))
        relative = inverse @ q["cov"] @ inverse.mT
        sound = np.isfinite(relative).all(axis=(-2, -1))[..., None]
        ratios, axes = np.linalg.eigh(np.where(sound[..., None], relative, _unit(relative)))
        gap = (axes.mT @ inverse @ (q["mean"] - p["mean"])[..., None])[..., 0]
        return np.where(sound & (ratios > 0), ratios, np.nan), gap, factor @ axes

    def _distance(self, p: Values, q: Values) -> Array:
        ratios, gap, _ = self._relative(p, q)
        if not self.fixed:
            return normal_distances(gap, ratios)
        return np.sqrt((gap**2 + ("cov" in self.free) * np.log(ratios) ** 2 / 2).sum(axis=-1))

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        if "cov" in self.fixed:
            return start + times[:, None] * (end - start)
        p = self.unpack(start[0])
        ratios, gap, axes = self._relative(p, self.unpack(end[0]))
        means, covs = normal_path(gap, ratios, times)
        return self.pack({"mean": p["mean"] + means @ axes.T, "cov": axes @ covs @ axes.T})

    def _log_affinity(self, p: Values, q: Values) -> Array:
        ratios, gap, _ = self._relative(p, q)
        mismatch = np.log1p((np.sqrt(ratios) - 1) ** 2 / (2 * np.sqrt(ratios)))
        return -(mismatch / 2 + gap**2 / (4 + 4 * ratios)).sum(axis=-1)


def _factor(cov: Array) -> Array:
    """Cholesky factors, with NaN for a matrix that is not positive definite."""
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        # A solver's trial step can leave the cone, which must not stop the rest of its batch.
        unit = np.eye(cov.shape[-1])
        values = np.linalg.eigvalsh(np.where(np.isfinite(cov), cov, 0))
        sound = (values[..., :1] > 1e-14 * values[..., -1:])[..., None]
        return np.where(sound, np.linalg.cholesky(np.where(sound, cov, unit)), np.nan)
