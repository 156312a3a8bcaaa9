"""Where results go, and how the command ends when they cannot."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import raostat as rs
from raostat.cli import main
from raostat.display import style
from raostat.runtime.files import atomic_write

WORDS = ["test", "peas.csv", "--null", "9:3:3:1", "--seed", "1", "--method", "asymptotic"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, devices and modes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("peas.csv").write_text("a_1,a_2,a_3,a_4\n315,108,101,32\n")


def run(*more):
    return CliRunner().invoke(main, [*WORDS, *more])


def test_a_dash_is_standard_output():
    assert run("-o", "-").stdout == run().stdout != ""
    assert "</html>" in run("-o", "out.txt", "--report", "-").stdout
    assert run("--report", "-").exit_code == 2
    assert not Path("-").exists()


@posix
def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("-o", "pipe").exit_code == 0
        assert reader.read() == run().stdout
    assert Path("pipe").is_fifo()


@posix
def test_a_device_is_written_to():
    reader, terminal = os.openpty()
    assert run("-o", os.ttyname(terminal)).exit_code == 0
    assert os.read(reader, 8).decode() == run().stdout[:8]
    os.close(reader), os.close(terminal)


@posix
def test_a_descriptor_keeps_what_it_holds():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        run("-o", f"/dev/fd/{log.fileno()}")
    assert Path("log").read_text() == "earlier\n" + run().stdout


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode(mode):
    Path("out").touch()
    Path("out").chmod(mode)
    with atomic_write("out") as file:
        assert not stat.S_IMODE(os.fstat(file.fileno()).st_mode) & ~mode
        file.write(b"new")
    assert (Path("out").read_text(), stat.S_IMODE(Path("out").stat().st_mode)) == ("new", mode)


def test_an_interrupted_write_leaves_the_old_file():
    before = Path("peas.csv").read_text()
    with pytest.raises(KeyboardInterrupt), atomic_write("peas.csv") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in Path().iterdir()] == [before]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("fault", ["full", "unread", "closed"])
def test_a_failed_standard_output_is_one_line_and_status_4(fault):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as unread:
        ended = subprocess.run(
            [sys.executable, "-m", "raostat", "distance", "peas.csv"],
            stdout=full if fault == "full" else unread,
            stderr=subprocess.PIPE,
            preexec_fn=(lambda: os.close(1)) if fault == "closed" else None,
            text=True,
        )
    assert ended.returncode == 4
    assert ended.stderr.splitlines()[-1].startswith("Error: Cannot write standard output: ")
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("error", [KeyError("a"), EOFError(), BrokenPipeError(32, "two\nlines")])
def test_an_unexpected_error_is_one_line_and_status_70(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(rs, "one_sample_test", fail)
    ended = run("--fail-on-reject")
    assert ended.exit_code == 70
    assert ended.stderr.splitlines()[-1].startswith(f"Error: Unexpected {type(error).__name__} at")


def test_latex_never_reads_our_text():
    with matplotlib.rc_context({"text.usetex": True}):
        assert run("--report", "page.html").exit_code == 0
        ax = style.prepared(Figure().subplots(), "50% of a_1", "x")
        ax.plot([0], label="#a_1")
        style.legend(ax)
    assert not any(text.get_usetex() for text in ax.get_legend().get_texts())


def test_windows_does_not_expand_patterns(monkeypatch):
    import click.core

    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    Path("a_file").touch()
    monkeypatch.setattr(click.core, "os", Windows())
    monkeypatch.setattr(sys, "argv", ["raostat", *WORDS, "--columns", "a_*", "-o", "out"])
    main(standalone_mode=False)
    assert Path("out").read_text() == run().stdout


def test_a_manifold_goes_to_standard_output_alone():
    Path("rows.csv").write_text("a,b,c\n" + "".join(f"{i},{40 - i},9\n" for i in range(1, 30)))
    saved = CliRunner().invoke(main, ["learn", "rows.csv", "-o", "-"]).stdout_bytes
    Path("saved.npz").write_bytes(saved)
    assert len(rs.load_manifold("saved.npz").embedding) == 29
