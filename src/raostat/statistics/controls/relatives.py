"""The rows that must be held out with a row, because they share its accidents.

A control that is scored by a fit to its own replicates looks more usual than a new sample can.
Units say which those are. Replicates that nobody named, and days that follow each other, show as
correlation between rows once the leading components, which all rows share, are damped.
"""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.statistics.controls.cohort import CONTROL, KNOWN, TESTED, Cohort, Traits

DAMPING = 3.0  # components above this many times a row's variance all count alike
NEIGHBORS = 8  # enough for the subjects of a study with six visits each
MOST_LAG = 12  # an autocorrelation of 0.8 has fallen to 0.07
SIGNIFICANT = 3.0  # standard errors
# A shortfall in squared distance, less counting noise, as a share of the controls'. Replicates that
# vary as much as subjects do show 0.3. Real cases that pass it cost 0.003 of mean power.
CROWDED = 0.2
FEW_SUBJECTS = 12  # the accidents of more than this many average out
TIE = 1e-9


class Relatives:
    """``kernel`` is the linear kernel of the ``fitted`` rows of the cohort."""

    def __init__(self, cohort: Cohort, fitted: Array, kernel: Array) -> None:
        self.cohort, self.fitted = cohort, fitted
        inverse = np.linalg.inv(kernel + DAMPING * np.eye(len(kernel)))
        norms = np.sqrt(1 + TIE - DAMPING * inverse.diagonal())
        self.whitening = inverse / norms
        similar = kernel @ self.whitening / norms[:, None]
        roles, units, places = cohort.roles[fitted], cohort.units[fitted], cohort.places[fitted]
        pairs = np.triu(units[:, None] != units)
        lags = np.abs(places[:, None] - places)
        self.lags = np.full(3, -1)  # the order of known cases is never read
        for role in (CONTROL, TESTED):
            own = pairs & (roles == role) & (roles[:, None] == role)
            self.lags[role] = _memory(similar[own], lags[own], int((roles == role).sum()) // 5)
        sides = ((roles[:, None] == CONTROL) * 1 + (roles == CONTROL))[pairs]
        replicated = _are_replicated(similar[pairs], sides, len(fitted), (roles == KNOWN).any())
        self.neighbors = min(NEIGHBORS, len(fitted) // 10) * replicated

    def held(self, rows: Array, kernel: Array) -> Array:
        """For some rows and their kernel with the fitted ones, which of those to hold out."""
        roles, units, places = self.cohort.roles, self.cohort.units, self.cohort.places
        held = units[rows, None] == units[self.fitted]
        if self.neighbors:
            similar = np.where(held, -np.inf, kernel @ self.whitening)
            held |= similar >= np.sort(similar, axis=1)[:, [-self.neighbors]] - TIE
            # Among rows that all tie, none is nearer than another.
            crowded = held.sum(axis=1) > len(self.fitted) / 2
            held[crowded] = units[rows[crowded], None] == units[self.fitted]
        if self.lags.max() > 0:
            near = np.abs(places[rows, None] - places[self.fitted]) <= self.lags[roles[rows], None]
            held |= near & (roles[rows, None] == roles[self.fitted])
        return held


def tested_are_crowded(cohort: Cohort, traits: Traits) -> bool:
    """Whether the closest pairs of tested rows are much closer than as many pairs of controls.

    A shift leaves the distances among cases as they were. Replicates of a few usual subjects do
    not, and would teach the fit that each other's accidents are the mark of a case.
    """
    roles, units = cohort.roles[cohort.fitted], cohort.units[cohort.fitted]
    count, found = len(np.unique(units[roles == TESTED])), []
    if count < 2 or len(np.unique(units[roles == CONTROL])) < 2:
        return False
    for own in (roles == TESTED, roles == CONTROL):
        inner = (rows := traits.coordinates[own]) @ rows.T
        norms = inner.diagonal() - np.broadcast_to(traits.noise, len(own))[own]
        squares = norms[:, None] + norms - 2 * inner
        pairs = squares[units[own, None] != units[own]]
        found.append(np.quantile(pairs, [1 / np.clip(count - 1, 2, FEW_SUBJECTS), 0.25, 0.5]))
    (ours, *_), (theirs, low, middle) = found
    # Where controls hardly differ beyond counting noise, the shortfall must still be more than it.
    return bool(theirs - ours > max(CROWDED * theirs, (middle - low) / 2) + TIE)


def _memory(similar: Array, lags: Array, most: int) -> int:
    """The last of the run of lags at which rows are more alike than other pairs."""
    lag = 0
    while lag < min(most, MOST_LAG) and len(own := similar[lags == lag + 1]):
        # Once there is autocorrelation, stopping too soon is the greater risk.
        needed = SIGNIFICANT / (2 if lag else 1) * similar.std() + TIE
        if (own.mean() - similar.mean()) * np.sqrt(len(own)) < needed:
            break
        lag += 1
    return lag


def _are_replicated(similar: Array, sides: Array, rows: int, known: bool) -> bool:
    """Whether the closest pairs keep to their own side, far more than pairs a little less close.

    Where cases truly differ, pairs of both kinds do; and where nothing does, neither. ``sides`` is
    the number of controls in each pair.
    """
    if len(similar) < 5 * rows:
        return False
    across = sides == 1
    least = np.quantile(similar, max(1 - 8 * rows / len(similar), 0), method="lower")
    order = np.flatnonzero(similar >= least - TIE)
    order = order[np.argsort(-similar[order].round(9), kind="stable")[: 8 * rows]]
    closest, usual = order[: rows // 2], across[order[4 * rows :]].mean()
    if across[closest].mean() <= 0.4 * usual:
        # Tight controls beside broad cases are all alike, which is not to be replicated.
        excess = similar - (np.bincount(sides, similar) / np.bincount(sides).clip(1))[sides]
        if _stand_out(similar, len(closest)) and _stand_out(excess, len(closest)):
            return True
    # Noisy replicates do not stand out, but then they must be all that parts the sides.
    # Without known cases to say that the sides do differ, less evidence of that will do.
    chance, share, needed = (usual, 0.9, SIGNIFICANT) if known else (across.mean(), 0.8, 2)
    shortfall = (chance - across[order[:rows]].mean()) * np.sqrt(rows)
    return bool(usual > share * across.mean() and shortfall > needed * np.sqrt(chance - chance**2))


def _stand_out(similar: Array, count: int) -> bool:
    """Of the greatest few. Chance alone gives as many strong negative correlations as positive."""
    return bool((similar < -np.partition(similar, -count)[-count]).sum() < count / 2)
