"""Predicting with all of an experiment's folds at once, which scoring never does."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from threading import Lock

import numpy as np

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.store import Store
from scanvar_runner.options import load_modules
from scanvar_runner.segmentation.actions.finished import FinishedExperiment, Member
from scanvar_runner.segmentation.methods import Untrained


class Ensemble:
    """Averages the folds' probabilities, or the votes of a method that gives only masks.

    Several threads may use it.
    """

    def __init__(
        self,
        finished: FinishedExperiment,
        scanners: Iterable[str],
        store: Store,
        hardware: Hardware,
    ) -> None:
        self._experiment, self._hardware = finished.experiment, hardware
        names = ["segmentation.inference"] if self._experiment.learns else []
        load_modules(names, (self._experiment.method, self._experiment.normalisation))
        # Folds that fitted nothing are all alike.
        self.members = {
            scanner: list(
                {(m.weights, m.reference): m for m in finished.members_for(scanner)}.values()
            )
            for scanner in scanners
        }
        every = {member for members in self.members.values() for member in members}
        self._references = {m: store.require(m.reference).arrays for m in every if m.reference}
        if self._experiment.learns:
            from scanvar_runner.training.weights import restore

            architecture, device = self._experiment.architecture, hardware.torch_device()
            self._networks = {
                key: restore(architecture, store.require(key).arrays).to(device)
                for key in {member.weights for member in every if member.weights}
            }
            self._turn: AbstractContextManager[object] = (
                Lock() if hardware.is_filled(architecture.fits_one_core) else nullcontext()
            )

    def segment(self, frame: Frame, scanner: str) -> tuple[np.ndarray, bool]:
        """The overview's mask, and whether the scan was too blank to normalise."""
        total, unnormalised = np.zeros(frame.scanned.shape, np.float32), False
        for member in self.members[scanner]:
            seen = self._normalised(frame, member)
            unnormalised |= seen is None
            total += self._probabilities(seen or frame, member)
        threshold = self._experiment.threshold if self._experiment.learns else 0.5
        return frame.paste(total / len(self.members[scanner]) > threshold), unnormalised

    def _normalised(self, frame: Frame, member: Member) -> Frame | None:
        if self._experiment.normalisation is None or member not in self._references:
            return frame
        return self._experiment.normalisation.apply(frame, self._references[member])

    def _probabilities(self, frame: Frame, member: Member) -> np.ndarray:
        if isinstance(self._experiment.method, Untrained):
            return self._experiment.method.segment_on(self._hardware, frame)
        from scanvar_runner.segmentation.inference import probabilities

        with self._turn:
            self._hardware.take_cores(self._experiment.architecture.fits_one_core)
            return probabilities(
                self._networks[member.weights or ""], frame, self._experiment.budget.input_px
            )
