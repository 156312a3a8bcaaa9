"""Set up an environment, then run the example or the tests: python3 scripts/run.py example|test

The environment is .venv, or the folder that RAOSTAT_VENV names.
"""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = (
    "raostat test examples/example4/sample.csv --null examples/example4/null.csv "
    "--reference examples/example4/reference.csv --seed 1"
)
JOBS = {"example": (".", EXAMPLE), "test": (".[test]", "pytest -q -n auto --maxprocesses 4")}


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("raostat needs Python 3.11 or newer.")
    package, command = JOBS[sys.argv[1]]
    folder = ROOT / os.environ.get("RAOSTAT_VENV", ".venv")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    print(f"Installing into {folder}", file=sys.stderr)
    install = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", package]
    if status := subprocess.call(install, cwd=ROOT):
        return status
    print(f"$ {command}", file=sys.stderr)
    return subprocess.call([python, "-m", *shlex.split(command)], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
