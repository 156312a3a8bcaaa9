"""The command as a process of its own, which may set the interpreter as a library may not."""

import gc
import logging

from raostat.cli import main


def run() -> None:
    """Run the command, with the library's notices on standard error."""
    gc.set_threshold(200_000)  # imports and exit are full of collections that free nothing
    notices = logging.getLogger("raostat")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())
    try:
        main(prog_name="raostat")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
