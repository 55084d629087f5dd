"""The `scanvar-run` entry point. It imports next to nothing, so Ctrl-C is clean from the start."""

import atexit
import gc
import signal
import sys
from types import FrameType
from typing import NoReturn


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. No `Exception`, which Hydra would take for the failure of one job."""


def main() -> None:
    gc.set_threshold(100_000)  # by default it sweeps every loaded library again and again
    atexit.register(gc.freeze)  # and once more as Python ends
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        from scanvar_runner.cli.application import launch

        launch()
    except Stopped as stop:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        sys.exit(128 + stop.args[0])


def _stop(number: int, _: FrameType | None) -> NoReturn:
    raise Stopped(number)
