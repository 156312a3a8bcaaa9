"""Known families of distributions over categories."""

from raostat.models.submodels.builtin import hardy_weinberg, spherical
from raostat.models.submodels.mixtures import mixture
from raostat.models.submodels.submodel import Submodel

__all__ = ["Submodel", "hardy_weinberg", "mixture", "spherical"]
