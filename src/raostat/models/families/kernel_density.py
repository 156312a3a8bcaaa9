"""Beran's density estimates, in the one form that minimum Hellinger distance needs.

A sample's affinity with a density p, ``∫ sqrt(estimate p)``, is ``sum(weights sqrt(p(nodes)))``.
"""

from typing import NamedTuple

import numpy as np

from raostat.models.families.intervals import Interval
from raostat.runtime.arrays import TINY, Array, row_blocks

KERNEL_REACH = 7.0  # 33 spreads from the median; values beyond count as misfit


class Roots(NamedTuple):
    """Nodes have the shape of a batch of samples, and weights are (count, nodes)."""

    nodes: Array
    weights: Array
    widths: Array | None = None  # the volume that each node stands for, if values are continuous

    def affinity(self, log_densities: Array, rows: Array | slice) -> Array:
        """Of some samples, given log densities at their nodes: shape (..., count)."""
        roots = np.exp(log_densities / 2)
        found = np.einsum("...n,...n->...", roots, self.weights[rows])
        if self.widths is None:
            return found
        # A density narrower than the nodes' spacing would count for more than its mass.
        excess = np.maximum(np.einsum("...n,...n->...", roots * roots, self.widths[rows]) - 1, 0)
        return found / np.sqrt(1 + excess**2 / (excess + 0.1))


def frequencies(samples: Array) -> Roots:
    """For discrete observations, the estimate is their frequencies."""
    count, size = samples.shape[:2]
    flat = samples.reshape(count * size, -1)
    codes = np.unique(flat, axis=0, return_inverse=True)[1] if flat.shape[1] > 1 else None
    codes = np.unique(flat, return_inverse=True)[1] if codes is None else codes
    keys = codes.ravel() * count + np.repeat(np.arange(count), size)
    _, back, copies = np.unique(keys, return_inverse=True, return_counts=True)
    return Roots(samples, 1 / np.sqrt(size * copies[back].reshape(count, size)))


def kernel_estimate(samples: Array, values: Interval) -> Roots:
    """For one variable: binned, on a scale that has no bounds and draws heavy tails in."""
    count, size = samples.shape
    centre, spread = _centre_and_spread(line := values.to_line(samples))
    # Narrower than suits the density itself, as smoothing biases the fitted parameters.
    bandwidth = 0.9 * size ** (-1 / 3)
    times, step = np.linspace(
        -KERNEL_REACH, KERNEL_REACH, min(int(3 * KERNEL_REACH / bandwidth), 1500), retstep=True
    )
    places = (2 * np.arcsinh((line - centre) / spread / 2) + KERNEL_REACH) / step
    kept = (places >= 0) & (places < len(times) - 1)
    slots = np.where(kept, places, 0).astype(np.intp) + len(times) * np.arange(count)[:, None]
    binned = sum(
        np.bincount(slots.ravel() + up, (kept * share).ravel(), count * len(times))
        for up, share in enumerate((1 - places % 1, places % 1))
    )
    kernel = np.exp(-(((times[:, None] - times) / bandwidth) ** 2).clip(max=1000) / 2)
    masses = np.reshape(binned, (count, -1)) @ (kernel / kernel[len(times) // 2].sum() / size)
    line = centre + 2 * spread * np.sinh(times / 2)
    widths = step * spread * np.cosh(times / 2) * np.exp(values.log_slope(line).clip(max=600))
    return Roots(values.clipped(values.from_line(line)), np.sqrt(masses * widths), widths)


def beyond_reach(sample: Array, values: Interval) -> bool:
    """Whether `kernel_estimate` would leave out some of a sample."""
    centre, spread = _centre_and_spread(line := values.to_line(sample)[None])
    return bool((np.abs(line - centre) > 2 * np.sinh(KERNEL_REACH / 2) * spread).any())


def joint_kernel_estimate(line: Array) -> Roots:
    """For several unbounded variables, shape (count, n, d), on nodes around each observation."""
    count, size, dim = line.shape
    centre, spread = _centre_and_spread(line)
    # Clipping keeps a few wild observations from setting the kernel's shape.
    clipped = ((line - centre) / spread).clip(-2.5, 2.5)
    shape = np.linalg.cholesky(clipped.mT @ clipped / size + 1e-9 * np.eye(dim))
    bandwidth = 0.9 * size ** (-1 / (dim + 2))
    factor = bandwidth * spread.mT * shape
    white = np.linalg.solve(factor, (line - centre).mT).mT
    offsets = np.sqrt(dim) * np.vstack([np.eye(dim), -np.eye(dim)])
    nodes = (white[:, :, None] + offsets).reshape(count, -1, dim)
    density = np.empty(nodes.shape[:2])
    for rows in row_blocks(count, nodes.shape[1] * size):
        for some in row_blocks(nodes.shape[1], size):
            at, own = nodes[rows, some], white[rows]
            logs = at @ own.mT - ((at**2).sum(2)[..., None] + (own**2).sum(2)[:, None]) / 2
            density[rows, some] = np.exp(logs.clip(-700, 0)).mean(axis=2)
    density /= (2 * np.pi) ** (dim / 2) * np.linalg.det(factor)[:, None]
    widths = 1 / (nodes.shape[1] * density)
    return Roots(centre + nodes @ factor.mT, widths * np.sqrt(density), widths)


def _centre_and_spread(line: Array) -> tuple[Array, Array]:
    low, centre, high = np.quantile(line, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    usual = np.abs(line - centre).mean(axis=1, keepdims=True)
    spread = np.where(high > low, (high - low) / 1.35, usual)
    # Nodes around equal values must still be different numbers.
    return centre, np.where(spread > 0, spread, 1e-9 * np.abs(centre) + np.sqrt(TINY))
