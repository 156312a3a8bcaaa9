"""Classes as populations of any families, each fitted on its own."""

from functools import partial

import numpy as np

from raostat.individuals.closeness import Closeness, Fit
from raostat.individuals.columns import Population
from raostat.individuals.tuning import held_out
from raostat.individuals.typicality import CALIBRATION_ROWS
from raostat.runtime.arrays import Array

# Families have no formula for leaving one row out, so they are fitted again without each fold.
FAMILY_FOLDS = 5


def fit_families(whole: Population, cells: Array, labels: Array, temperature: float) -> Fit:
    """Refit the whole table's population to each class."""

    def without(fold: Array) -> list[Population]:
        kept = np.delete(np.arange(len(cells)), fold)
        return [whole.of_class(cells[kept[labels[kept] == own]]) for own in range(labels.max() + 1)]

    held = held_out(labels, CALIBRATION_ROWS)
    held = held[np.argsort(labels[held], kind="stable")]  # so that no fold empties a class
    folds = [held[start::FAMILY_FOLDS] for start in range(FAMILY_FOLDS)]
    found = [_closeness(without(fold), cells[fold]) for fold in folds]
    left_out = Closeness(*(np.concatenate(own, axis=-1) for own in zip(*found, strict=True)))
    closeness = partial(_closeness, without(held[:0]))
    freedom = sum(len(part.vector) for part in whole.parts)
    return Fit(closeness, freedom, np.concatenate(folds), left_out, 0, 0, temperature, whole.notes)


def _closeness(populations: list[Population], cells: Array) -> Closeness:
    """Of rows that may have missing values, whose parts are left out."""
    norm = np.array([(own.coordinates(cells) ** 2).sum(axis=1) for own in populations])
    deviance, parameters = np.zeros(norm.shape), np.zeros(len(cells))
    for parts in zip(*(own.parts for own in populations), strict=True):
        seen, vectors = parts[0].seen(cells), np.array([part.vector for part in parts])
        values = parts[0].values(cells)[seen]
        deviance[:, seen] -= 2 * parts[0].family.log_densities(values[None], vectors)
        parameters += seen * vectors.shape[1]
    return Closeness(norm[None], parameters, deviance[None], norm[None], parameters)
