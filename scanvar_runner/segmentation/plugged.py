"""Ordinary functions and classes as methods and metrics."""

from typing import TYPE_CHECKING

import numpy as np

from scanvar_runner.errors import UserError
from scanvar_runner.options import checked, options, taken
from scanvar_runner.plugins import Plugin
from scanvar_runner.segmentation.methods import Network, Untrained
from scanvar_runner.segmentation.metrics import PluggedMetric
from scanvar_runner.stats.scores import Metric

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


def plugged_method(target: object, plugin: Plugin) -> PluggedNetwork | PluggedSegmenter:
    """What needs no image to be called gives a network."""
    if plugin.takes(0) and (not isinstance(target, type) or hasattr(target, "state_dict")):
        return PluggedNetwork(plugin)
    plugin.refuse_misfit("method", 1)
    return PluggedSegmenter(plugin)


def plugged_metric(key: str, plugin: Plugin) -> PluggedMetric:
    """Its `label`, `unit` and `digits` are for us, and its other settings for itself."""
    shown = taken(Metric, arguments := dict(plugin.arguments))
    (plugin := Plugin(plugin.target, arguments)).refuse_misfit(key, 3)
    return checked(PluggedMetric, {"plugin": plugin} | shown, f"{key}.")
