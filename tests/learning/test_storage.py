import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import raostat as rs
from tests.common import COUNTS, NULL, recipe

TABLE = rs.spherical().sample(40, total=200, rng=0)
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


def test_a_file_of_format_1_opens():
    manifold = rs.load_manifold(Path(__file__).with_name("format-1.npz"))
    assert np.array_equal(manifold.reference.values, TABLE)
    assert (manifold.dim, manifold.reference.columns) == (2, tuple("abcdefg"))
    assert rs.one_sample_test(COUNTS, NULL, within=manifold, rng=0).pvalue < 0.05


def test_damaged_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "saved.npz"
    recipe(TABLE).save(path)
    content, arrays = path.read_bytes(), dict(np.load(path))
    for damage in (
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
    header = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 99}).encode()
    np.savez(path, **arrays | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(rs.InputError, match="Upgrade"):
        rs.load_manifold(path)
