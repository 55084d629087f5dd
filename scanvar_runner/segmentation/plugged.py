"""Ordinary functions and classes as methods."""

from typing import TYPE_CHECKING

import numpy as np

from scanvar_runner.errors import UserError
from scanvar_runner.options import options
from scanvar_runner.plugins import Plugin
from scanvar_runner.segmentation.methods import Network, Untrained

if TYPE_CHECKING:
    from torch import nn

    from scanvar_runner.cohort.frame import Frame


@options
class PluggedSegmenter(Untrained):
    plugin: Plugin

    def try_out(self) -> None:
        if not callable(self.plugin.function):
            raise UserError(f"{self.plugin.target} needs a __call__ that takes an RGB image.")

    def segment(self, frame: "Frame") -> np.ndarray:
        mask = np.asarray(self.plugin.function(frame.rgb.copy()))
        if mask.shape != frame.scanned.shape or not np.isin(mask, (0, 1, 255)).all():
            raise UserError(
                f"{self.plugin.target} gave {mask.dtype} of shape {mask.shape}. It must give a "
                f"mask of shape {frame.scanned.shape} in true and false: threshold any scores."
            )
        return mask > 0


@options
class PluggedNetwork(Network):
    plugin: Plugin

    def try_out(self) -> None:
        self.build(0, seed=0)

    def build(self, width: int, seed: int | None) -> "nn.Module":
        import torch

        with torch.random.fork_rng([]):
            torch.manual_seed(seed or 0)
            network = self.plugin.created()
        if not isinstance(network, torch.nn.Module):
            raise UserError(
                f"{self.plugin.target} takes no image, so it must give a torch.nn.Module to train."
            )
        return network
