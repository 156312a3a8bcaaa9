import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.datasets import load_iris

import raostat as rs
from raostat.cli import main
from tests.common import COUNTS, NULL

EXAMPLE = Path(__file__).parents[2] / "examples/example4"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in EXAMPLE.glob("*.csv"):
        Path(source.name).write_bytes(source.read_bytes())
    Path("peas.csv").write_text("plant,a,b,c,d\nfirst,315,108,101,32\n=1+1,200,150,100,50\n")


def run(line, status=0, **options):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def results(line, **options):
    return json.loads(run(f"{line} --format json", **options).stdout)["results"]


def test_example_4_matches_the_library_learnt_or_saved():
    manifold = rs.learn_manifold(rs.read_table("reference.csv"))
    expected = rs.one_sample_test(COUNTS, NULL, within=manifold, rng=5).pvalue
    run("learn reference.csv -o saved.npz")
    for model in ("--reference reference.csv", "--manifold saved.npz"):
        assert results(f"test sample.csv --null null.csv {model} --seed 5")[0]["pvalue"] == expected
    shown = run("test sample.csv --null null.csv --reference reference.csv --seed 5")
    assert shown.stdout.startswith("The sample differs significantly from the null at level 0.05")
    assert "Seed: 5" in shown.stderr


@pytest.mark.parametrize(
    "null", ["9:3:3:1", "9/16,3/16,3/16,1/16", "56.25%,18.75%,18.75%,6.25%", "d=1:c=3:b=3:a=9"]
)
def test_typed_nulls(null):
    found = results(f"test - --null {null} --method asymptotic", input=Path("peas.csv").read_text())
    assert found[0]["pvalue"] == pytest.approx(
        stats.chisquare([315, 108, 101, 32], np.array([9, 3, 3, 1]) * 34.75).pvalue
    )


def test_models_and_the_recipe():
    exact = results("test sample.csv --null null.csv --model spherical --method asymptotic")
    assert exact[0]["statistic"] == pytest.approx(9.051566)
    Path("g.csv").write_text("AA,aa,Aa\n2,0,1\n")
    found = results(
        "test g.csv --null AA=0.09,Aa=0.42,aa=0.49 --model hardy-weinberg --statistic information"
    )
    assert found[0]["statistic"] == pytest.approx(1.692693)
    learnt = json.loads(
        run("learn reference.csv --dim 3 --neighbors 7 --centroid 3 --format json").stdout
    )
    assert (learnt["dim"], learnt["graph"], len(learnt["results"])) == (
        3,
        "7 nearest neighbors",
        100,
    )


def test_versus_controls_and_measurements_from_one_file():
    rng = np.random.default_rng(0)
    lines = (
        f"p{plot},{v:.3f}" for plot in range(25) for v in rng.normal(10 + 5 * (plot == 0), 2, 30)
    )
    Path("h.csv").write_text("\n".join(["plot,height", *lines]))
    start = "test h.csv --value height --samples-where plot=p0"
    assert results(f"{start} --controls h.csv --controls-where plot!=p0")[0]["pvalue"] == 0.04
    assert results(f"{start} --versus h.csv --versus-where plot=p1")[0]["pvalue"] < 0.001
    assert results(f"{start} --null 'norm(15, scale=2)' --seed 1")[0]["pvalue"] > 0.05
    assert results(f"{start} --null mean=10,sd=2 --model normal")[0]["pvalue"] < 0.001


def test_csv_is_safe_and_the_status_can_signal():
    run("test peas.csv --null 9:3:3:1 -o out.csv --fail-on-reject", status=1)
    assert [row["sample"] for row in csv.DictReader(io.StringIO(Path("out.csv").read_text()))] == [
        "first",
        "'=1+1",
    ]
    run("test peas.csv --null 9:3:3:1 --where plant=first --fail-on-reject")


def test_json_is_strict_for_an_impossible_sample():
    found = results("test peas.csv --null 9:3:3:0")[0]
    assert (found["statistic"], found["pvalue"]) == (None, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("test sample.csv", "--null, --versus, --controls"),
        ("test peas.csv --null 9,3,3,1", "sums to 16"),
        ("test absent.csv --null 1:1", "Cannot read absent.csv"),
        ("test peas.csv --null absent.csv", "neither a file nor values"),
        ("test peas.csv --null 1:1 --versus peas.csv", "only one of"),
        ("test peas.csv --null 1:1:1:1 -o peas.csv", "overwrite"),
        ("test peas.csv --null 1:1:1:1 --manifold peas.csv", "not a raostat manifold"),
        ("test peas.csv --null 1:1:1:1 --draws 99999999999", "1,000,000,000"),
        ("test peas.csv --null 1:1:1:1 --columns z", "--columns option names 'z'"),
        ("test peas.csv --null 1:1:1:1 --model hardy-weinberg", "3, 6, 10"),
        ("power --n 5", "Give --null"),
        ("classify peas.csv peas.csv --label z", "--label names 'z'"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    result = run(line, status=2)
    assert message in result.stderr
    assert not result.stdout


def test_an_interrupt_leaves_no_file(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = set(Path().iterdir())
    monkeypatch.setattr(np, "savez", interrupt)
    run("learn reference.csv -o saved.npz", status=130)
    assert set(Path().iterdir()) == before


def test_help_loads_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "raostat", "test", "--help"],
        capture_output=True,
        text=True,
    )
    assert "Examples:" in run.stdout
    assert not any(name in run.stderr for name in ("numpy", "scipy", "numba", "matplotlib"))


def test_planning():
    design = "--null 0.09,0.42,0.49 --model hardy-weinberg --statistic information --randomized"
    assert results(f"power 1:2:1 {design} --n 20")[0]["power"] == pytest.approx(0.673951, abs=1e-6)
    assert results(f"power {design} --n 20")[0]["gamma"] == pytest.approx(0.557307, abs=1e-6)
    assert results(f"power 1:2:1 {design} --target 0.67")[0]["n"] == 20
    assert results("power --check-reference --reference reference.csv")[0]["gains"]
    assert results("power --region sample.csv --reference reference.csv")[4]["low"] > 0.12
    pair = "power 0.025,0.975 --versus 0.02,0.98 --seed 1"
    assert results(pair)[0]["n"] == pytest.approx(14_206, rel=0.025)
    assert results(f"{pair} --n 13800")[0]["power"] == pytest.approx(0.79, abs=0.015)


def test_a_sample_far_off_the_model_is_not_passed_in_silence():
    Path("genotypes.csv").write_text("AA,Aa,aa\n50,0,50\n")
    line = "test genotypes.csv --model hardy-weinberg --null 1:2:1"
    assert "far off the model" in run(line).stdout
    assert (results(line)[0]["pvalue"], results(line)[0]["evidence"]) == (pytest.approx(1), "off")


def test_distances():
    def matrix(line):
        return np.array(json.loads(run(f"distance {line} --format json").stdout)["distances"])

    assert matrix("peas.csv")[0, 1] == rs.information_distance(
        [315, 108, 101, 32], [200, 150, 100, 50]
    )
    Path("fits.csv").write_text("id,a,b\nx,2,3\ny,4,2\n")
    assert matrix("fits.csv --model beta")[0, 1] == pytest.approx(1.337481)
    assert matrix("fits.csv --metric score --model poisson")[0, 1] == pytest.approx(
        np.sqrt(4 / 3 + 1 / 2.5)
    )


def test_classify():
    iris = load_iris(as_frame=True).frame
    iris[::2].to_csv("known.csv", index=False)
    iris[1::2].iloc[:, 3::-1].to_csv("new.csv", index=False)
    found = [int(row["class"]) for row in results("classify known.csv new.csv --label target")]
    assert (found == iris.target[1::2]).mean() > 0.94
