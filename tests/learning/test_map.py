import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import raostat as rs
from raostat.learning import mapping
from raostat.learning.neighbors import nearest
from tests.common import COUNTS, NULL, holds_level, recipe, wavy

# fmt: off
ANGLES = np.array([
    804e1, 14930, 2264, 14901, 4898, 6650, 13002, 6428, 8633, 433, 11836, 8453, 5179, 12385, 4763,
    7124, 2106, 6332, 3196, 4120, 11787, 4405, 7621, 15405, 15106, 11385, 8502, 4349, 2524, 15236,
    8106, 1820, 9794, 12200, 9629, 14409, 622, 8303, 7215, 979, 10074, 13393, 9314, 4086, 13193,
    8003, 8025, 11829, 2324, 12875, 10733, 12364, 3010, 12604, 3005, 1281, 13434, 13529, 13769,
    7413, 4305, 111, 10143, 11308, 13125, 4428, 3381, 10043, 12646, 15137, 2364, 7575, 14054, 6640,
    9260, 385, 10579, 14437, 12988, 13910,
]).reshape(40, 2) / 1e4
# fmt: on


def paths_by_scipy(rows, build, size):
    graph = build(2 * np.sqrt(rows), size, mode="distance")
    return squareform(dijkstra(graph.maximum(graph.T)), checks=False)


def test_a_worked_approximate_test():
    manifold = recipe(np.vstack([NULL, rs.spherical().probabilities(ANGLES)]))
    result = rs.one_sample_test(
        COUNTS, NULL, within=manifold, statistic="information", method=rs.Exact()
    )
    found = manifold.map.n_edges, manifold.map.raw_stress, result.statistic, result.pvalue
    assert found == pytest.approx((245, 1.266195, 0.641993, 0.023979), abs=1e-5)


def test_example_4_over_many_reference_samples():
    options = {"statistic": "information", "method": rs.MonteCarlo(20_000), "rng": 0}
    tables = (np.vstack([NULL, rs.spherical().sample(100, rng=seed)]) for seed in range(200))
    found = [rs.one_sample_test(COUNTS, NULL, within=recipe(t), **options).pvalue for t in tables]
    assert np.quantile(found, [0.05, 0.5, 0.95]) == pytest.approx(
        [0.0116, 0.0261, 0.0763], rel=0.15
    )


@pytest.mark.parametrize("width", [3, 9, 40])
def test_nearest_matches_brute_force(width):
    queries, points = np.random.default_rng(0).normal(size=(2, 700, width))
    assert np.array_equal(nearest(queries, points, 6)[0], cdist(queries, points).argsort()[:, :6])


@pytest.mark.parametrize(
    ("rule", "build", "size"),
    [(rs.Nearest(7), kneighbors_graph, 7), (rs.Radius(0.15), radius_neighbors_graph, 0.15)],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_stress_is_that_of_scipys_paths(rule, build, size, form):
    rows = wavy(np.random.default_rng(1).uniform(size=(500, 2)), 300)
    manifold, paths = recipe(form(rows), graph=rule), paths_by_scipy(rows, build, size)
    stress = ((pdist(manifold.embedding) - paths) ** 2).sum() / (paths**2).sum()
    assert manifold.stress == pytest.approx(stress, rel=1e-3)


@pytest.mark.parametrize(("weights", "power"), [("equal", 0), ("sammon", 1), ("relative", 2)])
@pytest.mark.parametrize("dim", [2, 4])
def test_scipy_cannot_lower_the_stress(weights, power, dim):
    rows = rs.spherical().probabilities(ANGLES[:20])
    manifold, paths = (
        recipe(rows, dim=dim, weights=weights),
        paths_by_scipy(rows, kneighbors_graph, 10),
    )

    def stress(flat):
        return ((pdist(flat.reshape(20, dim)) - paths) ** 2 / paths**power).sum() / (
            paths ** (2 - power)
        ).sum()

    assert manifold.stress == pytest.approx(stress(manifold.embedding), rel=1e-3)
    assert minimize(stress, manifold.embedding.ravel()).fun > 0.999 * manifold.stress


def test_a_disconnected_graph_is_joined_and_says_so():
    u = np.linspace(0.02, 0.1, 8)
    rows = np.column_stack([0.9 - u, u, np.full(8, 0.1)])
    manifold = recipe(np.vstack([rows, rows[:, ::-1]]), graph=rs.Nearest(3))
    assert "2 pieces" in manifold.notes[0]
    assert 0 < pdist(manifold.embedding).min() < pdist(manifold.embedding).max() < 3


def test_a_curve_keeps_its_order_and_projection_is_the_law_of_cosines():
    rows = rs.hardy_weinberg().probabilities(np.linspace(0.02, 0.98, 30)[:, None])
    manifold = recipe(rows, dim=1, graph=rs.Nearest(5), placement=rs.Projection(2))
    line, sample = manifold.embedding[:, 0], np.array([0.1, 0.4, 0.5])
    assert (np.diff(line) > 0).all()
    gaps = rs.hellinger_distance(rows, sample)
    one, two = np.argsort(gaps)[:2]
    side = line[two] - line[one]
    assert manifold.place(sample)[0] == pytest.approx(
        line[one] + (gaps[one] ** 2 + side**2 - gaps[two] ** 2) / (2 * side)
    )


def test_duplicates_keep_their_weight():
    rows = rs.spherical().probabilities(ANGLES[:30])
    paths, twice = squareform(paths_by_scipy(rows, kneighbors_graph, 10)), [*range(30), *range(10)]
    manifold = recipe(rows[twice])
    assert np.array_equal(manifold.embedding[:10], manifold.embedding[30:])
    gaps = pdist(manifold.embedding) - squareform(paths[np.ix_(twice, twice)], checks=False)
    assert manifold.map.raw_stress == pytest.approx((gaps**2).sum(), rel=1e-4)


def test_identical_rows_do_no_harm():
    manifold = rs.learn_manifold([NULL] * 5)
    assert not manifold.embedding.any()
    assert rs.one_sample_test([30, 0, 0, 0, 0, 0, 0], NULL, within=manifold, rng=0).pvalue < 0.01


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("total", [0, 3000])
def test_the_dimension_is_found(dim, total):
    rng = np.random.default_rng(2)
    rows = wavy(rng.uniform(size=(400, dim)), 60)
    assert rs.learn_manifold(rng.multinomial(total, rows) if total else rows).dim == dim


def test_landmarks_map_a_large_table_as_well(monkeypatch):
    rows = rs.spherical().sample(1200, rng=3)
    whole = pdist(recipe(rows).embedding)
    monkeypatch.setattr(mapping, "MOST_VERTICES", 1000)
    monkeypatch.setattr(mapping, "LANDMARKS", 600)
    manifold = recipe(rows)
    assert "landmark" in manifold.notes[0]
    assert np.linalg.norm(pdist(manifold.embedding) - whole) < 0.05 * np.linalg.norm(whole)


def test_the_recipe_holds_its_level_with_a_placed_null():
    samples = np.random.default_rng(4).multinomial(30, NULL, 2000)
    manifold = recipe(rs.spherical().sample(100, rng=0))
    assert holds_level(
        rs.one_sample_test(samples, NULL, within=manifold, statistic="information", rng=0).pvalue
    )


@pytest.mark.parametrize(
    "options",
    [{"dim": 0}, {"graph": 10}, {"weights": "x"}, {"dim": 2, "placement": rs.Projection(2)}],
)
def test_bad_settings(options):
    with pytest.raises(rs.InputError):
        rs.learn_manifold([NULL, NULL[::-1]], **options)


@pytest.mark.parametrize("seed", range(20))
def test_small_tables_settle_even_where_the_fit_is_perfect(seed):
    rng = np.random.default_rng(seed)
    for count in (2, 3, 4, 6):
        rows = rng.dirichlet(np.full(4, 10.0 ** rng.integers(0, 12)), count)
        assert recipe(rows, dim=5).stress < 1e-6


def test_even_curvature_is_not_taken_for_noise():
    model = rs.hardy_weinberg(4)
    manifold, samples = (
        rs.learn_manifold(model.sample(300, rng=0)),
        model.sample(30, total=80, rng=1),
    )
    assert not manifold.denoised.noisy
    learnt, known = (
        own.probabilities(own.maximum_likelihood(samples)) for own in (manifold, model)
    )
    assert np.median(rs.hellinger_distance(learnt, known)) < 0.05


def test_noise_in_proportions_is_found():
    rng = np.random.default_rng(5)
    counts = rng.multinomial(500, wavy(rng.uniform(size=(200, 2)), 40))
    assert np.median(rs.learn_manifold(counts / 500).denoised.variances) == pytest.approx(
        1 / 500, rel=0.2
    )


@pytest.mark.parametrize("radius", [0.02, 0.1, 0.2])
def test_the_pieces_of_a_graph_are_those_that_scipy_finds(radius):
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    rows = np.random.default_rng(0).dirichlet(np.ones(3), 150)
    count, _ = connected_components(2 * cdist(rows**0.5, rows**0.5) <= radius)
    assert f"into {count} pieces" in rs.learn_manifold(rows, graph=rs.Radius(radius)).map.notes[0]
