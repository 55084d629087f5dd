"""The options of the `probe` group: what is done to an image just before a method sees it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from scanvar_runner.colour.density import from_density, to_density
from scanvar_runner.colour.picture import P
from scanvar_runner.options import Choice, Count, Positive, options

_LUMINANCE = np.array([0.299, 0.587, 0.114])  # Rec. 601
_YCC_FROM_RGB = np.array(
    [_LUMINANCE, ((0, 0, 1) - _LUMINANCE) / 1.772, ((1, 0, 0) - _LUMINANCE) / 1.402]
)


class Probe(Choice, ABC):
    """A change to the test images alone, whose cost shows what a method leans on.

    A subclass writes `changed`. With a field named `strength` it is graded: each strength is an
    experiment, and the report draws them as a curve.
    """

    imports: ClassVar = ("colour.tissue",)  # for OpenCV
    is_colour: ClassVar[bool] = True  # whether a pixel's new colour depends on its own alone
    unchanged_at: ClassVar[float | None] = None  # the strength that stands for no probe
    unit: ClassVar[str] = ""  # of its strength
    traits: ClassVar = ("is_colour", "unchanged_at", "unit")

    @abstractmethod
    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        """A changed copy of (height, width, 3) uint8 RGB. It must also take a single pixel.

        `glass` is the colour of no stain, as three floats from 0 to 255.
        """

    def apply(self, picture: P) -> P:
        empty = np.full((1, 1, 3), np.rint(picture.glass), np.uint8)
        rgb, glass = (self.changed(image, picture.glass) for image in (picture.rgb, empty))
        rgb[~picture.scanned] = glass[0, 0]
        return replace(picture, rgb=rgb, glass=np.maximum(glass[0, 0], 1.0, dtype=np.float64))


@options
class Greyscale(Probe):
    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        import cv2

        return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


@options
class Density(Probe):
    unchanged_at: ClassVar = 1
    unit: ClassVar = "times the optical density"
    strength: Annotated[Positive, Field(le=100)]

    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        import cv2

        levels = from_density(self.strength * to_density(np.arange(256)[:, None], glass), glass)
        return cv2.LUT(rgb, levels[None])


@options
class Hue(Probe):
    """Turns the chroma and keeps the luminance."""

    unchanged_at: ClassVar = 0
    unit: ClassVar = "degrees of hue"
    strength: Annotated[float, Field(ge=-180, le=180, strict=True)]

    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        import cv2

        cos, sin = np.cos(np.radians(self.strength)), np.sin(np.radians(self.strength))
        turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
        return cv2.transform(rgb, np.linalg.solve(_YCC_FROM_RGB, turn @ _YCC_FROM_RGB))


@options
class Blur(Probe):
    is_colour: ClassVar = False
    unchanged_at: ClassVar = 0
    unit: ClassVar = "Gaussian sigma, px"
    strength: Annotated[Positive, Field(le=100)]

    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        import cv2

        return cv2.GaussianBlur(rgb, (0, 0), self.strength)


@options
class Jpeg(Probe):
    is_colour: ClassVar = False
    unchanged_at: ClassVar = 100
    unit: ClassVar = "JPEG quality"
    strength: Annotated[Count, Field(lt=100)]

    def changed(self, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
        import cv2

        quality = [cv2.IMWRITE_JPEG_QUALITY, self.strength]
        _, packed = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), quality)
        return cv2.cvtColor(cv2.imdecode(packed, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
