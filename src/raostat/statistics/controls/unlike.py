"""How unlike the controls a row is: towards the cases, or in any way.

Every score is linear in the rows' labels, or a ratio of two such sums. So the fit in which one
tested unit is relabelled a control costs almost nothing, and each has its own: a *column* of every
array here. In its column a unit and the controls are treated alike, as full conformal prediction
asks, while the other tested rows and the known cases teach the direction.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raostat.runtime.arrays import Array
from raostat.statistics.controls.cohort import CONTROL, KNOWN, TESTED, Cohort, Traits
from raostat.statistics.controls.relatives import Relatives, tested_are_crowded
from raostat.statistics.controls.ridge import Ridge
from raostat.statistics.controls.stacking import Evidence, stacked

# Kernels have a mean diagonal of 1. Power on real studies is flat within a factor of 2 of these.
LAPLACE_WEIGHT, PENALTY, SPAN_PENALTY = 4.0, 1.0, 1.0
# Likelihoods are tempered until a usual row's tenth best profile is within this of its best.
TEMPERED_GAP, TEMPERED_RANK = 2.0, 10


class _Kernels(NamedTuple):
    """Between some rows and the fitted ones, shape (rows, fitted)."""

    linear: Array
    curved: Array
    span: Array
    span_norms: Array  # (rows,)
    likelihoods: Array


class _Centred:
    """Inner products about the mean of some rows, in units of their variance."""

    def __init__(self, features: Array, among: Array | slice = slice(None)) -> None:
        self.mean = features[among].mean(axis=0)
        self.rows = features - self.mean
        self.norms = np.einsum("ij,ij->i", self.rows, self.rows)
        self.scale = max(self.norms[among].mean(), 1e-12)

    def __call__(self, features: Array | None) -> tuple[Array, Array]:
        """With other rows, or with themselves; and the former's squared norms."""
        rows = self.rows if features is None else features - self.mean
        return rows @ self.rows.T / self.scale, np.einsum("ij,ij->i", rows, rows) / self.scale


class Unlike:
    """The default statistic of a control test: the log of a likelihood ratio, by stacking.

    Args:
        cohort: The rows' roles.
        traits: From rows of the cohort to their `Traits`.
        guard: Whether departures in any direction count too.
        alone: Whether to keep the tested rows out of the fit.

    Attributes:
        columns: For each row of the cohort, the column in which it is a control.
    """

    tolerance = 1e-7  # equal rows take different paths through an inverse
    reported = staticmethod(np.asarray)

    def __init__(
        self, cohort: Cohort, traits: Callable[[Array], Traits], guard: bool, alone: bool
    ) -> None:
        own = traits(cohort.fitted)
        alone = alone or tested_are_crowded(cohort, own)
        self.kept = (cohort.roles[cohort.fitted] != TESTED) | (not alone)
        self.fitted = cohort.fitted[self.kept]
        own = own if self.kept.all() else traits(self.fitted)
        self.traits, self.guard, self.guard_shares = traits, guard, own.guard_shares
        self.depths = np.log(cohort.sizes / cohort.total)
        roles, units = cohort.roles[self.fitted], cohort.units[self.fitted]
        relabelled = np.unique(units[roles == TESTED])
        # The last column relabels nothing.
        self.columns = np.where(
            np.isin(cohort.units, relabelled),
            relabelled.searchsorted(cohort.units),
            len(relabelled),
        )
        self.roles = roles
        self.centred = [*map(_Centred, own.features), _Centred(own.coordinates, roles == CONTROL)]
        kernels = self._kernels(own, fitted=True)
        self.relatives = Relatives(cohort, self.fitted, kernels.linear)
        self.direction = Ridge(kernels.curved, PENALTY)
        among_controls = kernels.span[np.ix_(roles == CONTROL, roles == CONTROL)]
        self.span, self.centre_norm = Ridge(among_controls, SPAN_PENALTY), among_controls.mean()
        held = self.relatives.held(self.fitted, kernels.linear)
        self.temperature = _temperature(kernels.likelihoods, held)
        self.evidence = self._evidence(self.fitted, own, kernels, held)

    def scores(self, rows: Array, columns: Array) -> Array:
        """Shape (rows, columns)."""
        places = self.fitted.searchsorted(rows).clip(max=len(self.fitted) - 1)
        new = self.fitted[places] != rows
        evidence = self.evidence
        if new.any():
            traits = self.traits(rows[new])
            kernels = self._kernels(traits)
            held = self.relatives.held(rows[new], kernels.linear)
            more = self._evidence(rows[new], traits, kernels, held)
            evidence = Evidence(*map(np.concatenate, zip(evidence, more, strict=True)))
            places[new] = len(self.fitted) + np.arange(new.sum())
        moved = (self.roles == TESTED)[:, None] & (self.columns[self.fitted, None] == columns)
        controls, known, tested = (
            (self.roles == CONTROL)[:, None] | moved,
            (self.roles == KNOWN)[:, None],
            (self.roles == TESTED)[:, None] & ~moved,
        )
        shares = self.guard_shares if self.guard or not known.any() else None
        return stacked(evidence, 1.0 * controls, 1.0 * known, 1.0 * tested, shares)[places]

    def _kernels(self, traits: Traits, fitted: bool = False) -> _Kernels:
        given = (*traits.features, traits.coordinates)
        *products, span = (
            own(None if fitted else features)
            for own, features in zip(self.centred, given, strict=True)
        )
        laplace = np.zeros_like(span[0])
        for own, (inner, norms) in zip(self.centred, products, strict=False):
            squares = norms[:, None] + own.norms / own.scale - 2 * inner
            # The root would magnify rounding between equal rows into a distance.
            laplace += np.exp(-np.sqrt(np.where(squares > 1e-9, squares, 0) / 2))
        linear = np.mean([inner for inner, _ in products], axis=0)
        curved = linear + LAPLACE_WEIGHT * laplace / len(products)
        return _Kernels(linear, curved, *span, traits.likelihoods[:, self.kept])

    def _evidence(self, rows: Array, traits: Traits, kernels: _Kernels, held: Array) -> Evidence:
        controls = self.roles == CONTROL
        likelihoods = np.where(held, -np.inf, kernels.likelihoods)
        best = np.minimum(np.nan_to_num(likelihoods.max(axis=1), neginf=0), 0)
        distances = self.span.residuals(
            kernels.span[:, controls], kernels.span_norms, held[:, controls]
        )
        others = controls & ~held
        inner = np.einsum("ij,ij->i", kernels.span, others) / np.maximum(others.sum(axis=1), 1)
        return Evidence(
            remoteness=np.maximum(kernels.span_norms - 2 * inner + self.centre_norm, 0),
            regression=self.direction.weights(kernels.curved, held),
            affinities=np.exp((likelihoods - best[:, None]) / self.temperature),
            kept=(~held).astype(float),
            misfit=-best / self.temperature,
            distance=distances,
            extreme=traits.extreme,
            alarm=traits.alarm,
            depth=self.depths[rows],
        )


def _temperature(likelihoods: Array, held: Array) -> float:
    """Rows that differ by more than sampling noise make each count worth less."""
    rank = min(TEMPERED_RANK, int((~held).sum(axis=1).min()))
    if not rank:
        return 1.0
    ordered = np.sort(np.where(held, -np.inf, likelihoods), axis=1)
    return max(1.0, float(np.median(ordered[:, -1] - ordered[:, -rank])) / TEMPERED_GAP)
