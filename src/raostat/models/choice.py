"""What ``within=`` names."""

from contextlib import suppress
from typing import Any

import numpy as np

from raostat.data.kinds import declared_order, holds_distributions, is_distribution, says_measured
from raostat.data.records import Records, says_records
from raostat.models.base import Model
from raostat.models.ordinal import Ordinal
from raostat.models.simplex import Simplex
from raostat.runtime.errors import InputError


def choose_model(within: Any, *inputs: Any) -> Model:
    """The model itself, or the unrestricted one for these inputs."""
    if within is None and all(type(own) is np.ndarray for own in inputs):
        return Simplex()  # asking what else they might be would take a tenth of a small test
    stated = any(holds_distributions(own) or isinstance(own, Model) for own in (within, *inputs))
    if any(isinstance(own, Records) if stated else says_records(own) for own in inputs):
        from raostat.spaces.records.space import RecordSpace

        if within is None:
            return Simplex(RecordSpace())
        if isinstance(within, Model) and not within.space.records:
            raise InputError(
                f"Records cannot be tested within {within.description}: learn the manifold from "
                "Records(past, by=...), or leave within= out."
            )
    if within is None or isinstance(within, Ordinal):
        if any(map(says_measured, inputs)):
            from raostat.models.densities import any_density

            return any_density(inputs)
        declared = [levels for levels in map(declared_order, inputs) if levels]
        if within is not None:
            return within.over(inputs, declared)
        with suppress(InputError):  # such as for a count of the missing, which has no place
            if declared:
                return Ordinal().over(inputs, declared)
        return Simplex()
    if isinstance(within, type):
        raise InputError(f"within= takes a model, not a class: write {within.__name__}().")
    if hasattr(within, "shapes") and is_distribution(within):
        from raostat.models.families.from_scipy import FromSciPy

        return FromSciPy(within)
    if not isinstance(within, Model):
        raise InputError(
            "within= takes a learnt manifold, a submodel or a family, not a "
            f"{type(within).__name__}. For a reference table, pass learn_manifold(table)."
        )
    return within
