"""Size and power of the comparison of groups, beside PERMANOVA with Bray-Curtis distances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import softmax

import raostat as rs

REPEATS, METHOD = 1000, rs.MonteCarlo(199)
BASE = np.linspace(2, -2, 30)
SMALL = np.arange(50) < 10


def rows_about(rng, shift=0.0, spread=1.0, totals=2000, count=50, sources=None):
    """Logistic-normal rows of 30 categories. A shift moves every third category.

    Rows from one source, such as a subject, share a further effect as large as the noise.
    """
    moved = np.reshape(shift, (-1, 1)) * (np.arange(30) % 3 == 0)
    noise = 0.5 * np.reshape(spread, (-1, 1)) * rng.normal(size=(count, 30))
    if sources is not None:
        noise += 0.5 * rng.normal(size=(count, 30))[sources]
    return rng.multinomial(totals, softmax(BASE + moved + noise, axis=1))


def dirichlet(rng, spread):
    shares = [rng.dirichlet(softmax(BASE) * 100 / own**2) for own in spread]
    return rng.multinomial(2000, shares)


def sparse(rng, spread):
    """Of 100 categories, most of which a row lacks. The mean shares are the same at any spread."""
    centre = softmax(-np.log(np.arange(1, 101)))
    return rng.multinomial(1000, [rng.dirichlet(centre * (44 / own**2 - 1)) for own in spread])


def replicated(rng):
    units = np.repeat(np.arange(20), np.repeat([1, 6], 10))
    return rows_about(rng, count=len(units), sources=units), units < 10, {"units": units}


def blocks(rng, effect=0.0):
    """Blocks differ, and hold the groups in unequal numbers."""
    strata = np.arange(24) // 6
    groups = np.arange(24) % 6 < 1 + 4 * (strata % 2)
    return rows_about(rng, effect * groups, count=24, sources=strata), groups, {"strata": strata}


def pairs(rng, effect=0.0):
    strata, groups = np.divmod(np.arange(20), 2)
    return rows_about(rng, effect * groups, count=20, sources=strata), groups, {"strata": strata}


def subjects(rng, effect=0.0):
    """Fourteen subjects, with 1 to 4 rows each."""
    units = np.repeat(np.arange(14), 1 + np.arange(14) % 4)
    groups = units < 6
    return (
        rows_about(rng, effect * groups, count=len(units), sources=units),
        groups,
        {"units": units},
    )


def confounded(rng, effect=0.0):
    """Age moves the rows, and one group is older."""
    groups = np.arange(30) < 12
    age = rng.normal(size=30) + 1.5 * groups
    return rows_about(rng, 0.3 * age + effect * groups, count=30), groups, {"covariates": age}


def trend(rng, effect=0.0):
    """The spread grows with the variable."""
    dose = np.linspace(0, 1, 30) ** 2
    return rows_about(rng, effect * dose, 1 + dose, count=30), dose, {}


def plain(make):
    return lambda rng: (make(rng), SMALL, {})


NULLS = {
    "10 rows against 40": plain(rows_about),
    "the 10 have twice the spread": plain(lambda rng: rows_about(rng, spread=1 + SMALL)),
    "the 40 have twice the spread": plain(lambda rng: rows_about(rng, spread=2 - SMALL)),
    "the 10 have twice the spread, Dirichlet": plain(lambda rng: dirichlet(rng, 1 + SMALL)),
    "the 40 have twice the spread, Dirichlet": plain(lambda rng: dirichlet(rng, 2 - SMALL)),
    "the 10 have twice the spread, sparse": plain(lambda rng: sparse(rng, 1 + SMALL)),
    "the 40 have twice the spread, sparse": plain(lambda rng: sparse(rng, 2 - SMALL)),
    "the 10 have a tenth of the total": plain(
        lambda rng: rows_about(rng, totals=1000 - 900 * SMALL)
    ),
    "the 40 have a tenth of the total": plain(
        lambda rng: rows_about(rng, totals=100 + 900 * SMALL)
    ),
    "unlike blocks, with `strata=`": blocks,
    "pairs, with `strata=`": pairs,
    "repeated measures, with `units=`": subjects,
    "one row for each unit against six": replicated,
    "a confounder, with `covariates=`": confounded,
    "a numeric variable that widens the rows": trend,
}
ALTERNATIVES = {
    "10 rows against 40, shifted": plain(lambda rng: rows_about(rng, 0.3 * SMALL)),
    "shifted, and the 10 have twice the spread": plain(
        lambda rng: rows_about(rng, 0.7 * SMALL, 1 + SMALL)
    ),
}


def results(scenario, repeats, **options) -> list[rs.GroupResult]:
    rng = np.random.default_rng(0)
    studies = (scenario(rng) for _ in range(repeats))
    return [
        rs.group_test(table, groups, **design, method=METHOD, rng=rng, **options)
        for table, groups, design in studies
    ]


def rows() -> Iterator[dict[str, Any]]:
    for name, scenario in (NULLS | ALTERNATIVES).items():
        ours, theirs = (results(scenario, REPEATS, distance=own) for own in (None, "bray-curtis"))
        yield {
            "Study": name,
            "Location": np.mean([own.pvalue <= 0.05 for own in ours]),
            "Spread": np.mean([own.spread_pvalue <= 0.05 for own in ours]),
            "PERMANOVA": np.mean([own.pvalue <= 0.05 for own in theirs]),
        }
