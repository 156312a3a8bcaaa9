"""Fits of densities ``f((x - loc) / scale, shapes) / scale`` that take few evaluations of f.

A sample's quantiles pick its start from a table of shapes, and place it. Then Newton's method needs
differences only in the shapes and in loc, as those in the scale follow from loc's.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from raostat.geometry.differences import expansion
from raostat.models.families import quadrature
from raostat.models.families.intervals import REAL
from raostat.runtime.arrays import Array

# Closer together in the tails, which tell most about a shape.
LEVELS = np.sin(np.linspace(0.14, np.pi / 2 - 0.14, 15)) ** 2
MIDDLE = slice(3, -3)  # of those, the ones that measure a spread: from 0.16 to 0.84
TABLED_SHAPES = 200  # which take a few milliseconds
REACH = 300  # of a sample's range, in interquartile ranges
MOST_SIDE = 25  # values of any one shape
TRIED_MEMBERS = (
    3  # members that are tried on a sample: each costs a seventh of a step, and saves more
)


@dataclass(frozen=True, eq=False)
class QuantileTable:
    """Members with a free loc at 0 and a free scale at 1, and what `_outlined` finds of them."""

    members: Array
    centres: Array
    spreads: Array
    outlines: Array

    @classmethod
    def of(cls, family: Any, stretch: int) -> "QuantileTable":
        """For a continuous family. The first member has the plainest shape."""
        names = [name for name in family.free if name not in family.powers]
        steps = np.linspace(0, 1, min(round(TABLED_SHAPES ** (1 / max(len(names), 1))), MOST_SIDE))
        lines = [7 * steps - 3.5 if family.domains[n].unitless else 5 * steps - 1.5 for n in names]
        grid = stretch * np.array([np.zeros(len(names)), *product(*lines)])
        members = family.from_free(np.pad(grid, ((0, 0), (0, len(family.free) - len(names)))))
        quantiles = quadrature.rough_quantiles(
            lambda x: family.log_densities(x, members), family.values, len(members), LEVELS
        )
        return cls(members, *_outlined(family, quantiles))

    def trials(self, family: Any, samples: Array) -> Array:
        """The members most like each sample, and the plainest: (trials, count, parameters)."""
        ranks = (LEVELS * samples.shape[1]).astype(int)
        centres, spreads, outlines = _outlined(family, np.sort(samples, axis=1)[:, ranks])
        gaps = (self.outlines**2).sum(axis=1) - 2 * outlines @ self.outlines.T
        nearest = gaps.argpartition(min(TRIED_MEMBERS, len(self.members) - 1), axis=1)[
            :, :TRIED_MEMBERS
        ]
        picks = np.pad(nearest.T, ((0, 1), (0, 0)))
        scales = spreads / self.spreads[picks]
        placed = {"loc": centres - self.centres[picks] * scales, "scale": scales}
        return family.pack(family.unpack(self.members[picks]) | placed)


def _outlined(family: Any, quantiles: Array) -> tuple[Array, Array, Array]:
    """Centres, spreads, and what is left of the quantiles, with their tails drawn in."""
    ones = np.ones(len(quantiles))
    centres = ones * family.fixed.get("loc", quantiles[:, MIDDLE].mean(axis=1))
    gaps = quantiles - centres[:, None]
    spreads = np.abs(gaps[:, MIDDLE]).mean(axis=1)
    spreads = ones * family.fixed.get("scale", np.where(spreads > 0, spreads, 1))
    # Gaps from an end of the support differ by ratios, even where they are small.
    stretch = 1 if family.values == REAL else 10
    return centres, spreads, np.arcsinh(stretch * gaps / spreads[:, None])


def is_within_reach(samples: Array) -> Array:
    """Which samples suit `derivatives`, whose rounding grows as the square of a value's z."""
    ordered, quarter = np.sort(samples, axis=1), samples.shape[1] // 4
    return np.ptp(ordered, axis=1) <= REACH * (ordered[:, -1 - quarter] - ordered[:, quarter])


def derivatives(
    family: Any, samples: Array, free: Array, rows: Array, units: Array
) -> tuple[Array, ...]:
    """Of minus the mean log density, for `minimise`. Coordinates end with loc and log scale."""
    scales = np.exp(free[:, -1])
    z = (samples[rows] - free[:, -2, None]) / scales[:, None]
    powers = np.stack([np.ones(z.shape), z, z * z], axis=-1) / -z.shape[1]

    def moments(at: Array) -> Array:
        """Of the log density times 1, z and z², at some shapes and a loc in units of z."""
        *lines, loc = np.moveaxis(at, -1, 0)[..., None]
        shapes = {
            n: family.domains[n].from_line(own) for n, own in zip(family.free, lines, strict=False)
        }
        logs = family.log_standard(z - loc, family.fixed | shapes)
        return (logs[..., None, :] @ powers)[..., 0, :]

    steps = np.column_stack([units[:, :-2], units[:, -2] / scales, units[:, -1]])
    at = np.pad(free[:, :-2], ((0, 0), (0, 1)))
    _, slopes, bends = expansion(moments, at, steps[:, :-1])
    # A change of log scale moves each value by z times what a change of loc does.
    axes = np.append(np.arange(len(slopes)), -1)
    power = (axes < 0).astype(int)
    gradient = slopes[axes, :, power]
    hessian = bends[axes[:, None], axes, :, power[:, None] + power]
    hessian[-1, -2:] -= gradient[-2:]
    hessian[-2, -1] = hessian[-1, -2]
    gradient[-1] += 1
    return gradient * steps.T, hessian * steps.T * steps.T[:, None]
