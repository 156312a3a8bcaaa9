"""The stress with any given weights."""

import numpy as np
import pytest

import raostat as rs
from tests.common import recipe

ROWS = rs.spherical().sample(30, rng=0)[[*range(30), 0, 0, 1]]
WEIGHTS = np.random.default_rng(0).exponential(size=(33, 33)) ** 3
WEIGHTS += WEIGHTS.T
COMPLETE = {"dim": 1, "graph": rs.Radius(3)}


def stress(manifold):
    paths = rs.pairwise_distances(ROWS, metric="hellinger")
    gaps = np.abs(manifold.embedding - manifold.embedding.T) - paths
    return (WEIGHTS * gaps**2).sum() / (WEIGHTS * paths**2).sum()


def test_the_stress_is_the_formula_and_is_lowered():
    weighted = recipe(ROWS, weights=WEIGHTS * 1e50, **COMPLETE)
    assert weighted.stress == pytest.approx(stress(weighted), rel=1e-3)
    assert weighted.stress < 0.95 * stress(recipe(ROWS, **COMPLETE))


def test_a_saved_manifold_keeps_them_for_rows_that_are_held_out(tmp_path):
    manifold = recipe(ROWS, weights=WEIGHTS)
    manifold.save(tmp_path / "saved.npz")
    manifolds = manifold, rs.load_manifold(tmp_path / "saved.npz"), recipe(ROWS)
    given, loaded, plain = (own.without(own.copies[[5]]).stress for own in manifolds)
    assert given == loaded != plain


@pytest.mark.parametrize(
    "weights", [-WEIGHTS, np.triu(WEIGHTS), np.eye(33), WEIGHTS[1:, 1:], [1, 2]]
)
def test_refusals(weights):
    with pytest.raises(rs.InputError, match="weights"):
        recipe(ROWS, weights=weights)
