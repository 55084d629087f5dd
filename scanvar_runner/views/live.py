"""Sends training curves to a tracking server while they grow."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from scanvar_runner.engine.records import ExperimentRecord
from scanvar_runner.engine.runner import Watcher
from scanvar_runner.engine.step import Step
from scanvar_runner.views.tracking import Tracker, TrackingError

_EVERY_S = 3


class LiveCurves(Watcher):
    """From a thread of its own, so that a slow or dead server never holds up a training.

    What is lost here is sent with the finished results.
    """

    def __init__(self, tracker: Tracker, records: Sequence[ExperimentRecord]) -> None:
        self._tracker, self._records = tracker, records
        self._unsent: dict[str, list[dict[str, float]]] = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)

    def __enter__(self) -> Self:
        if self._tracker.is_server:
            self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._done.set()
        if self._thread.is_alive() and failure is None:
            self._thread.join()

    def progressed(self, step: Step, share_done: float, curves: list[dict[str, float]]) -> None:
        if curves and self._tracker.is_server:
            self._unsent[step.key] = list(curves)

    def _send(self) -> None:
        while not self._done.wait(_EVERY_S):
            latest = {key: self._unsent.pop(key) for key in list(self._unsent)}
            if latest:
                with suppress(TrackingError):
                    self._tracker.show_curves(self._records, latest)
