"""A picture's stains: 2×3, unit rows of density relative to its glass, haematoxylin first."""

from typing import Any

import numpy as np

from scanvar_runner.colour.normalisers import Macenko, StainNormaliser, Vahadane
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.unmixing import concentrations

__all__ = ["concentrations", "macenko_stains", "vahadane_stains"]


def macenko_stains(picture: Picture, **settings: Any) -> np.ndarray | None:
    """None if the picture is too blank or colourless. `settings` are those of `Macenko`."""
    return _stains(picture, Macenko(**settings))


def vahadane_stains(picture: Picture, **settings: Any) -> np.ndarray | None:
    """None if the picture is too blank or colourless. `settings` are those of `Vahadane`."""
    return _stains(picture, Vahadane(**settings))


def _stains(picture: Picture, normaliser: StainNormaliser) -> np.ndarray | None:
    statistics = normaliser.describe(picture)
    return None if statistics is None else statistics["stains"]
