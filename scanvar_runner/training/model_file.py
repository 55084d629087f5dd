"""A model that was made elsewhere, as a part of any task's method."""

from typing import TYPE_CHECKING

from scanvar_runner.options import options
from scanvar_runner.training.model_settings import ModelSettings

if TYPE_CHECKING:
    import numpy as np

    from scanvar_runner.engine.hardware import Hardware


@options
class ModelFile(ModelSettings):
    """A task's method inherits from it, and lists `training.model_running` in its `imports`."""

    def run(self, rgb: "np.ndarray", hardware: "Hardware") -> "np.ndarray":
        """From (n, h, w, 3) uint8 to the chosen output: (n, c, h, w), (n, h, w) or (n, c) float32.

        The model is loaded once in a process, and tried once at each size of picture. Several
        threads may call this at once, and each uses one core.
        """
        from scanvar_runner.training.model_running import run

        return run(self, rgb, hardware)

    def device(self, hardware: "Hardware") -> str:
        """The name of what it runs on, for the record."""
        from scanvar_runner.training.model_running import load

        return hardware.describe()["device"] if load(self, hardware).on_gpu else "cpu"
