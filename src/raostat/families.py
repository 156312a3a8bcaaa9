"""Parametric families. Keywords fix parameters; a point is a dict of the others."""

from raostat.models.families.counts import Binomial, Geometric, NegativeBinomial, Poisson
from raostat.models.families.custom import Custom, ExponentialFamily
from raostat.models.families.family import Family
from raostat.models.families.from_scipy import FromSciPy
from raostat.models.families.location import Cauchy, Elliptic, Logistic, LogNormal, Normal, StudentT
from raostat.models.families.multinormal import MultivariateNormal
from raostat.models.families.positive import Beta, Exponential, Gamma, Wald, Weibull
from raostat.models.families.product import Product
from raostat.models.families.shares import Categorical, Dirichlet, Multinomial, NegativeMultinomial

__all__ = [
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Custom",
    "Dirichlet",
    "Elliptic",
    "Exponential",
    "ExponentialFamily",
    "Family",
    "FromSciPy",
    "Gamma",
    "Geometric",
    "LogNormal",
    "Logistic",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "NegativeMultinomial",
    "Normal",
    "Poisson",
    "Product",
    "StudentT",
    "Wald",
    "Weibull",
]
