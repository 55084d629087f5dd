"""Ordinary functions and classes as normalisers and probes."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from scanvar_runner.colour.normalisers import MosaicNormaliser, Statistics
from scanvar_runner.colour.picture import P, Picture
from scanvar_runner.colour.probes import Probe
from scanvar_runner.errors import UserError
from scanvar_runner.options import checked, options
from scanvar_runner.plugins import Plugin


@options
class PluggedProbe(Probe):
    is_colour: ClassVar = False  # as nothing is known of it, it is never taken for a remedy
    unit: ClassVar = "strength"
    plugin: Plugin

    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        return _image(self.plugin, self.plugin.function(rgb.copy()), rgb)


@options
class GradedPluggedProbe(PluggedProbe):
    strength: float


@options
class PluggedNormaliser(MosaicNormaliser):
    plugin: Plugin | None = None

    def reference(self, mosaic: Picture) -> dict[str, np.ndarray]:
        return {}  # the mosaic itself is stored beside these

    def apply(self, picture: P, reference: Statistics) -> P:
        from scanvar_runner.colour.tissue import glass_colour

        assert self.plugin
        rgb, mosaic = picture.rgb.copy(), reference["mosaic"].copy()
        if hasattr(self.plugin.function, "fit"):
            (normaliser := self.plugin.created()).fit(mosaic)  # its own, as threads share none
            rgb = _image(self.plugin, normaliser.transform(rgb), rgb)
        else:
            rgb = _image(self.plugin, self.plugin.function(rgb, mosaic), rgb)
        glass = glass_colour(rgb, picture.scanned)
        rgb[~picture.scanned] = glass
        return replace(picture, rgb=rgb, glass=glass)


def plugged(key: str, plugin: Plugin) -> Probe | MosaicNormaliser:
    """For the config group `probe` or `normalisation`."""
    plugin.refuse_misfit(key, 1 if key == "probe" else 2)
    if key != "probe":
        return PluggedNormaliser(plugin=plugin)
    if "strength" not in plugin.arguments:
        return PluggedProbe(plugin)
    return checked(GradedPluggedProbe, {"plugin": plugin, "strength": plugin.arguments["strength"]})


def _image(plugin: Plugin, found: Any, like: np.ndarray) -> np.ndarray:
    rgb = np.array(found, order="C")
    if (rgb.dtype, rgb.shape) != (like.dtype, like.shape):
        raise UserError(
            f"{plugin.target} gave {rgb.dtype} of shape {rgb.shape}. It must give uint8 RGB of the "
            f"shape that it got, {like.shape}."
        )
    return rgb
