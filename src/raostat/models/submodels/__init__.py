"""Known families of distributions over categories."""

from raostat.models.submodels.builtin import hardy_weinberg, mixture, spherical
from raostat.models.submodels.submodel import Submodel

__all__ = ["Submodel", "hardy_weinberg", "mixture", "spherical"]
