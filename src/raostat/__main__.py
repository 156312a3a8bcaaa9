"""The command as a process of its own, which may set the interpreter as a library may not."""

import gc

from raostat.cli import main


def run() -> None:
    """Run the command with less garbage collection, of which imports and exit are full."""
    gc.set_threshold(200_000)
    try:
        main(prog_name="raostat")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
