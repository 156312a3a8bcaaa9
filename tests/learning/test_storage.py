import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import raostat as rs
from tests.common import COUNTS, NULL, recipe
from tests.learning.saved import LEARNT, SHIFTED, TABLE, inputs, run

KINDS = {
    "labelled": lambda: (
        rs.learn_manifold(pd.DataFrame(TABLE, columns=[*"abcdefg"])),
        COUNTS,
        NULL,
    ),
    "sparse recipe": lambda: (recipe(sparse.csr_array(TABLE), graph=rs.Radius(0.4)), COUNTS, NULL),
    "densities": lambda: (
        rs.learn_manifold([stats.norm(m) for m in range(-3, 4)]),
        COUNTS / 7,
        stats.norm(),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_manifold_gives_the_same_answers(kind, tmp_path):
    manifold, sample, null = KINDS[kind]()
    manifold.save(tmp_path / "saved")
    loaded = rs.load_manifold(tmp_path / "saved")
    assert repr(loaded) == repr(manifold)
    for statistic in ("auto", "information"):
        first, second = (
            repr(rs.one_sample_test(sample, null, within=own, statistic=statistic, rng=0))
            for own in (manifold, loaded)
        )
        assert first == second


FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.mark.parametrize(
    ("name", "rows", "stress", "distance"),
    [
        ("counts", 40, 0.001504, 0.581811),
        ("recipe", 31, 0.000208, 0.511091),
        ("samples", 16, 0.000003, 0.550548),
        ("distributions", 9, 0.000043, 0.540775),
    ],
)
def test_files_of_format_1_open_whole(name, rows, stress, distance, tmp_path):
    """The figures are those of the release that wrote the files."""
    pair = (COUNTS, NULL) if name in ("counts", "recipe") else (SHIFTED, stats.norm())
    opened = rs.load_manifold(FORMAT_1 / f"{name}.npz")
    opened.save(tmp_path / "again.npz")
    for manifold in (opened, rs.load_manifold(tmp_path / "again.npz")):
        assert (len(manifold.reference), round(manifold.stress, 6)) == (rows, stress)
        found = rs.one_sample_test(*pair, within=manifold, statistic="information", rng=0)
        assert found.statistic == pytest.approx(distance, abs=1e-6)
        assert rs.one_sample_test(*pair, within=manifold, rng=0).pvalue < 0.03


def test_format_1_keeps_its_table_and_labels():
    manifold = rs.load_manifold(FORMAT_1 / "counts.npz")
    assert np.array_equal(manifold.reference.values, TABLE)
    assert (manifold.dim, manifold.reference.columns) == (2, tuple("abcdefg"))


FORMAT_2 = Path(__file__).with_name("format-2")


@pytest.mark.parametrize(
    ("name", "rows", "stress", "place"),
    [
        ("counts", 40, 0.001504, -0.682976),
        ("recipe", 20, 0.007153, 0.62633),
        ("samples", 12, 0.000019, -0.629377),
        ("distributions", 7, 0.000215, 0.457626),
        ("records", 12, 0.0, 0.8172),
    ],
)
def test_files_of_format_2_open_whole(name, rows, stress, place):
    """The figures are those of the release that wrote the files."""
    manifold = rs.load_manifold(FORMAT_2 / f"{name}.npz")
    assert (len(manifold.reference), round(manifold.stress, 6)) == (rows, stress)
    assert manifold.place(inputs(name)[0]).flat[0] == pytest.approx(place, abs=1e-6)
    assert run(name, manifold, method=rs.MonteCarlo(999)).pvalue < 0.06


def contents(path):
    arrays = dict(np.load(path))
    return json.loads(arrays.pop("header").tobytes()), arrays


@pytest.mark.parametrize("name", LEARNT)
def test_format_2_is_written_as_it_was(name, tmp_path):
    rs.load_manifold(FORMAT_2 / f"{name}.npz").save(tmp_path / "again.npz")
    LEARNT[name]().save(tmp_path / "afresh.npz")
    released = contents(FORMAT_2 / f"{name}.npz")
    np.testing.assert_equal(contents(tmp_path / "again.npz"), released)
    assert [set(part) for part in contents(tmp_path / "afresh.npz")] == list(map(set, released))


def test_damaged_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "saved.npz"
    recipe(TABLE).save(path)
    content, arrays = path.read_bytes(), dict(np.load(path))

    def save_with(**changes):
        header = json.dumps(json.loads(arrays["header"].tobytes()) | changes).encode()
        np.savez(path, **arrays | {"header": np.frombuffer(header, np.uint8)})

    for damage in (
        lambda: save_with(rules=[None, None]),
        lambda: save_with(rules=[["Centroid", 3], ["Nearest", 3]]),
        lambda: save_with(cells=[1]),
        lambda: save_with(version="1"),
        lambda: save_with(notes=[[1]], rows=3),
        lambda: path.write_bytes(content[: len(content) // 2]),
        lambda: path.write_bytes(content[:2000] + b"x" * 50 + content[2050:]),
        lambda: path.write_text("a,b\n1,2\n"),
        lambda: np.savez(path, other=np.ones(3)),
        lambda: np.savez(path, **arrays | {"basis": np.array([print], dtype=object)}),
        lambda: np.savez(path, **arrays | {"vertices": arrays["vertices"] + 100}),
        lambda: np.savez(path, **arrays | {"embedding": arrays["embedding"][1:]}),
        lambda: np.savez_compressed(path, **arrays),
    ):
        damage()
        with pytest.raises(rs.InputError, match="not a raostat manifold"):
            rs.load_manifold(path)
    save_with(version=99)
    with pytest.raises(rs.InputError, match="Upgrade"):
        rs.load_manifold(path)
