"""Density estimates for many raw samples at once, each borrowing from the rest.

Sample ``i`` has cell probabilities proportional to ``base * exp(scores[i] @ tilts)``, where the
tilts are polynomials on the pooled quantile scale and the scores have a normal prior that is
fitted too. On that scale bounds and heavy tails need no care, and the base, which all samples
share, carries ties and heaps. Only the tilts along which samples differ beyond noise are kept.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from statistics import NormalDist

import numpy as np

from raostat.data.tables import Table
from raostat.learning.denoise import denoise
from raostat.learning.denoised import Denoised
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.parallel import serial_blas
from raostat.spaces.cells.grid import Cells

FITTED_DEGREES = {1: (9, 18), 2: (5,), 3: (3,)}  # to try in turn, by the number of variables
TAIL_SPACING = 1.7  # the spacing at which cells lose least of a normal's information
ROUNDS = 12
MOST_PRIOR_COUNT = 8  # in each cell; it gains up to 0.08 of power over the pool as it stands
LEAST_SHARE = 1e-12  # of a cell far from the ridge of a strong correlation, which would underflow
# With more rows than this, the table's leading directions are clear without smoothing.
MOST_SMOOTHED_ROWS = 4000
# Polynomials are given up if they miss this share of the rows' spread, as at a moving bound.
MOST_MISSED = 0.05


def smoothed(table: Table, cells: Cells) -> Denoised:
    """The rows of a table of counts or probabilities over cells."""
    if table.values.dtype.kind != "i" or not 2 < len(table) <= MOST_SMOOTHED_ROWS:
        return denoise(table)
    with serial_blas():
        for degree in FITTED_DEGREES[cells.variables]:
            fit = _Fit.start(table.values, cells, degree)
            if not len(fit.tilts):
                break
            polynomials = len(fit.tilts)
            fit = fit.improved(ROUNDS)
            if fit.missed() < MOST_MISSED:
                fit = fit.beyond_noise().improved(ROUNDS // 3)
                fit = replace(fit, base=normalised(_shrunk(cells, fit.totals) / fit.exposure))
                denoised = denoise(Table(fit.probabilities))
                error = (1 + len(fit.tilts)) * polynomials / table.sizes.sum()
                return replace(denoised, variances=1 / table.sizes, error=float(error))
    return denoise(table)


@dataclass(frozen=True, eq=False)
class _Fit:
    counts: Array  # (m, k)
    base: Array  # (k,)
    tilts: Array  # (r, k)
    scores: Array  # (m, r)
    prior: Array  # the covariance of the true scores, (r, r)
    posterior: Array  # the mean covariance of a row's true scores about its fitted ones, (r, r)

    @classmethod
    def start(cls, counts: Array, cells: Cells, degree: int) -> "_Fit":
        pool = normalised(_totals(counts))
        tilts, degrees = cells.contrasts(pool, degree, TAIL_SPACING)
        prior = np.diag(0.3 / degrees**2)
        return cls(counts, pool, tilts, np.zeros((len(counts), len(tilts))), prior, prior)

    @property
    def totals(self) -> Array:
        return _totals(self.counts)

    @property
    def factors(self) -> Array:
        logs = self.scores @ self.tilts
        return np.exp(np.maximum(logs - logs[:, :-1].max(axis=1, keepdims=True), -200).clip(max=0))

    @property
    def probabilities(self) -> Array:
        return normalised(self.base * self.factors)

    @property
    def exposure(self) -> Array:
        """Each cell's expected total, for each unit of its base."""
        factors = self.factors
        return (self.counts.sum(axis=1) / (factors @ self.base)) @ factors

    def improved(self, rounds: int) -> "_Fit":
        """Expectation-maximisation, with one Newton step for the scores in each round.

        Stopping early only leaves the scores more shrunken, which no p-value depends on.
        """
        fit, tilts, sizes = self, self.tilts, self.counts.sum(axis=1)[:, None]
        products, seen = (
            (tilts[:, None] * tilts).reshape(-1, tilts.shape[1]).T,
            self.counts @ tilts.T,
        )
        for _ in range(rounds):
            fitted, precision = fit.probabilities, np.linalg.inv(fit.prior)
            means = fitted @ tilts.T
            spreads = (fitted @ products).reshape(-1, *precision.shape)
            spreads -= means[:, :, None] * means[:, None]
            posteriors = np.linalg.inv(sizes[..., None] * spreads + precision)
            steps = np.einsum(
                "irs,is->ir", posteriors, seen - sizes * means - fit.scores @ precision
            )
            # A long step overshoots, most of all in the cells that are now thought empty.
            moves = steps @ tilts - (steps * means).sum(axis=1, keepdims=True)
            lengths = np.sqrt((moves**2 * (fitted + self.counts / sizes)).sum(axis=1) / 2)
            scores = fit.scores + steps / np.maximum(lengths, 1)[:, None]
            scores -= scores.mean(axis=0)
            posterior = posteriors.mean(axis=0)
            fit = replace(
                fit,
                scores=scores,
                prior=scores.T @ scores / len(scores) + posterior,
                posterior=posterior,
            )
            for _ in range(3):
                fit = replace(fit, base=normalised(fit.totals / fit.exposure))
        return fit

    def missed(self) -> float:
        """The share of the rows' spread that is neither fitted nor noise, less two errors."""
        sizes, fitted = self.counts.sum(axis=1, keepdims=True), self.probabilities
        expected = sizes * fitted
        excess = (((self.counts - expected) ** 2 - expected) / (expected + 1) / sizes).sum(axis=1)
        spread = 4 * np.sqrt(fitted).var(axis=0).sum()
        return float((excess.mean() - 2 * excess.std() / np.sqrt(len(excess))) / (spread + 1e-12))

    def beyond_noise(self) -> "_Fit":
        """The fit on the directions whose ratio of signal to noise chance would not reach."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.posterior))
        ratios, axes = np.linalg.eigh(whitening @ self.prior @ whitening.T)
        edge = (1 + np.sqrt(len(ratios) / len(self.counts))) ** 2  # Marchenko and Pastur's
        kept = ratios >= min(edge, ratios[-1])
        turn = whitening.T @ axes
        return replace(
            self,
            tilts=np.linalg.inv(turn)[kept] @ self.tilts,
            scores=self.scores @ turn[:, kept],
            prior=np.diag(ratios[kept]),
        )


def _totals(counts: Array) -> Array:
    """With a trace in every cell, as no sample can show that a value is impossible."""
    return np.append(counts[:, :-1].sum(axis=0) + 0.1, 0)


def _shrunk(cells: Cells, totals: Array) -> Array:
    """The pool's counts, drawn towards a normal copula as far as they are too few to tell from it.

    Each cell's ratio to the copula has a gamma prior, whose variance is found by moments.
    """
    counts = totals[:-1]
    expected = counts.sum() * _normal_copula(cells, totals)
    variance = (((counts - expected) ** 2 - counts) / expected).sum() / counts.sum()
    prior = 1 / max(variance, 1 / MOST_PRIOR_COUNT)
    return np.append(expected * (counts + prior) / (expected + prior), 0)


def _normal_copula(cells: Cells, totals: Array) -> Array:
    """Cell probabilities from the pool's margins and the correlations of their normal scores."""
    margins = [normalised(own) for own in cells.margins(totals)]
    lines = [list(map(NormalDist().inv_cdf, own.cumsum() - own / 2)) for own in margins]
    scores = np.array(list(product(*lines)))
    joint = (scores.T * normalised(totals[:-1])) @ scores
    coupling = np.linalg.pinv(joint) - np.linalg.pinv(np.diag(joint.diagonal()))
    ratios = np.exp(-((scores @ coupling) * scores).sum(axis=1) / 2)
    return normalised(reduce(np.multiply.outer, margins).ravel() * ratios + LEAST_SHARE)
