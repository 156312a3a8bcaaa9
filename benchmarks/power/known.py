"""Which statistic should "auto" be? Mean power at hard alternatives, at an exact size of 0.05."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import raostat as rs

STATISTICS = "likelihood-ratio", "information", "hellinger", "hellinger-deviance", "pearson"
SIZES = 10, 30, 200


def models(rng: np.random.Generator) -> Iterator[tuple[str, Any, Any]]:
    """A name, a model, and a function that draws its members."""
    for width in (4, 20):
        yield (
            f"any on {width} categories",
            None,
            lambda count, k=width: rng.dirichlet(np.full(k, 2), count),
        )
    for name, model in {
        "Hardy-Weinberg, 2 alleles": rs.hardy_weinberg(),
        "Hardy-Weinberg, 4 alleles": rs.hardy_weinberg(4),
        "spherical": rs.spherical(),
        "mixture of 2": rs.mixture(rng.dirichlet(np.full(12, 0.7), 2)),
    }.items():
        yield name, model, lambda count, model=model: model.sample(count, rng=rng)


def rows() -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(15)
    for name, model, members in models(rng):
        found = []
        for n in SIZES * 3:
            null, others = members(1)[0], members(20_000)
            if model is None:
                others = null + (others - null) * rng.uniform(size=(len(others), 1))
            strength = n * rs.hellinger_distance(others, null) ** 2
            hard = others[np.argsort(np.abs(strength - 10))[:400:20]]
            options = {"n": n, "within": model, "method": rs.MonteCarlo(2000), "randomized": True}
            found.append(
                [
                    rs.power(hard, null, statistic=s, rng=n, **options).power.mean()
                    for s in STATISTICS
                ]
            )
        yield {"Model": name, **dict(zip(STATISTICS, np.mean(found, axis=0), strict=True))}
