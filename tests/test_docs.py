"""The commands in the docs and the example scripts. Python examples run as doctests."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from raostat.cli import main

ROOT = Path(__file__).parents[1]
PAGES = "".join(path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md")))
COMMANDS = re.findall(r"^\$ raostat (.*)\n((?:(?![$`]).*\n)*)", PAGES, re.MULTILINE)


def rounded(text):
    return re.sub(r"\d\.\d{7,}", lambda number: f"{float(number[0]):.4f}", text)


@pytest.mark.parametrize(("line", "shown"), COMMANDS, ids=[line for line, _ in COMMANDS])
def test_commands_print_what_the_docs_show(line, shown, monkeypatch):
    monkeypatch.chdir(ROOT / "examples/example4")
    assert rounded(CliRunner().invoke(main, shlex.split(line)).stdout) == rounded(shown)


@pytest.mark.parametrize(
    ("script", "shown"),
    [("paper.py", "rejects 152 outcomes"), ("robust_estimation.py", "15.94  12.18    10.04")],
)
def test_example_scripts(script, shown, tmp_path):
    command = [sys.executable, ROOT / "examples" / script]
    assert shown in subprocess.check_output(command, cwd=tmp_path, text=True)
