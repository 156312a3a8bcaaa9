"""What ``within=`` names."""

from typing import Any

from raostat.core.errors import InputError
from raostat.models.base import Model
from raostat.models.simplex import Simplex


def choose_model(within: Any, *inputs: Any) -> Model:
    """The model itself, or the unrestricted one for these inputs."""
    if within is None:
        return Simplex()
    if not isinstance(within, Model):
        raise InputError(
            "within= takes a learnt manifold, a submodel or a family, not a "
            f"{type(within).__name__}. For a reference table, pass learn_manifold(table)."
        )
    return within
