"""The kinds of artefact, as they are stored for each pixel. 0 is none."""

from enum import IntEnum

import numpy as np


class Artefact(IntEnum):
    WHITE_UNSCANNED = 1
    BLACK_UNSCANNED = 2  # or transparent
    COVERSLIP = 3
    DUST = 4
    INK = 5

    @property
    def column(self) -> str:
        """Of `scans.csv`."""
        return f"{self.name.lower()}_mm2"


MARKS = (Artefact.COVERSLIP, Artefact.DUST, Artefact.INK)  # recorded, but not tissue


def is_mark(artefacts: np.ndarray) -> np.ndarray:
    return artefacts >= int(min(MARKS))
