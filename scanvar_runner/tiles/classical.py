"""Three models that need no weights: for the demo, and as plain baselines."""

from typing import ClassVar

import numpy as np

from scanvar_runner.colour.density import to_density
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.options import Positive, Share, options
from scanvar_runner.tiles.methods import TileModel


@options
class Cellularity(TileModel):
    """A classifier: a tile is tumour if nuclei cover enough of it.

    Nuclei are what is dense in red, which haematoxylin absorbs and eosin hardly does.
    """

    imports: ClassVar = ("cv2",)
    output = "logits"
    classes = ("other", "tumour")
    least_density: Positive
    least_share: Share

    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        is_nucleus = rgb[..., 0] < 255 * np.exp(-self.least_density)
        return 5 * (self.shares(is_nucleus)[:, None] / self.least_share - 1)

    def shares(self, is_nucleus: np.ndarray) -> np.ndarray:
        return is_nucleus.mean((1, 2))


@options
class Crowding(Cellularity):
    """A segmenter: the same rule, in a Gaussian window around each pixel."""

    window_px: Positive

    def shares(self, is_nucleus: np.ndarray) -> np.ndarray:
        import cv2

        side = is_nucleus.shape[1]
        coarse = (
            cv2.resize(t.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
            for t in is_nucleus
        )
        shares = (cv2.GaussianBlur(tile, (0, 0), self.window_px * 32 / side) for tile in coarse)
        return np.stack([cv2.resize(tile, (side, side)) for tile in shares])


@options
class Layout(TileModel):
    """An encoder: the optical density in each cell of a grid, less that of typical tissue."""

    imports: ClassVar = ("cv2",)
    output = "features"
    typical_density: Positive

    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        import cv2

        cells = np.stack([cv2.resize(tile, (8, 8), interpolation=cv2.INTER_AREA) for tile in rgb])
        return to_density(cells).reshape(len(rgb), -1) - self.typical_density
