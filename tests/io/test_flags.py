"""From flags to the library's inputs."""

import json

import pytest
from click.testing import CliRunner

from raostat.cli import main


def run(path, *flags):
    return CliRunner().invoke(main, ["test", str(path), "--format", "json", "--seed", "1", *flags])


def pvalue(path, *flags):
    return json.loads(run(path, *flags).stdout)["results"][0]["pvalue"]


@pytest.mark.parametrize("null", ["50.0,30.0,19.9,0.0", "50.0:30.0:19.9:0.0", "50.1%,30%,19.9%,0%"])
def test_a_typed_zero_may_be_rounded(file, null):
    path = file("a,b,c,d\n500,300,199,1")
    assert pvalue(path, "--null", null) > 0.5
    assert pvalue(path, "--null", "5:3:2:0") == 0


def test_resolution(file):
    path, flags = file("x\n" + "10.0\n" * 200), ("--value", "x", "--null", "norm(10, 0.1)")
    assert pvalue(path, *flags) < 0.01 < pvalue(path, *flags, "--resolution", "1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--value x --null lognorm()", "lognorm(s, loc=..., scale=...)"),
        ("--value x --null norm(0,-1)", "out of range"),
        ("--null 1:1 --resolution 1", "give --value too"),
    ],
)
def test_a_wrong_flag_is_explained(file, flags, message):
    result = run(file("x\n1\n2"), *flags.split())
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_uniform_measurements_lie_between_0_and_1(file):
    flags = "--value", "x", "--null", "uniform"
    assert pvalue(file("x\n" + "".join(f"{i / 41}\n" for i in range(1, 41))), *flags) > 0.5
    assert pvalue(file("x\n" + "".join(f"{i / 99}\n" for i in range(1, 41))), *flags) < 0.01


def test_units_of_records_are_no_variable(file):
    lines = (f"{i // 9},p{i // 18},{i * 7 % 11},{'ab'[i % 2]}\n" for i in range(9 * 40))
    path = file("day,subject,x,kind\n" + "".join(lines))
    flags = "--records --rows day --units subject --samples-where day=0 --controls-where day>1"
    found = json.loads(run(path, "--controls", str(path), *flags.split()).stdout)
    assert "38 controls, of 19 units" in found["hypothesis"]
    assert found["results"][0]["pvalue"] > 0.05
