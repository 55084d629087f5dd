"""The options of the `method` group. Each imports what it needs only when it works."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from scanvar_runner.options import Choice, Count, Whole, options

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from scanvar_runner.cohort.frame import Frame


class Method(Choice):
    """Whatever gives a mask for a scan."""


class Classical(Method, ABC):
    """A method that learns nothing."""

    @abstractmethod
    def segment(self, frame: "Frame") -> "np.ndarray":
        """A bool mask of the frame."""


class Network(Method, ABC):
    """A method whose weights a regime trains."""

    @abstractmethod
    def build(self, width: int, seed: int | None) -> "nn.Module":
        """A network from (n, 3, h, w) RGB in 0-1 to (n, 1, h, w) logits.

        With no seed, its weights are about to be replaced and need not be initialised.
        """

    def fits_one_core(self, width: int, input_px: int) -> bool:
        """If so, several are trained side by side, and must not use torch's global generator."""
        return False


@options
class GivenMasks(Method):
    """Predictions made elsewhere, which the cohort lists."""


@options
class Threshold(Classical):
    """HCT: Otsu's threshold on the haematoxylin channel."""

    imports: ClassVar = ("segmentation.hct",)

    def segment(self, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.hct import hct

        return hct(frame)


@options
class ActiveContour(Classical):
    """HAC: morphological Chan-Vese, seeded with HCT's mask."""

    imports: ClassVar = ("segmentation.hac",)
    iterations: Annotated[Count, Field(le=100_000)]
    smoothing: Annotated[Whole, Field(le=1000)]
    channel: Literal["grey", "haematoxylin"]

    def segment(self, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.hac import hac

        return hac(frame, self.iterations, self.smoothing, self.channel)


@options
class PaperUNet(Network):
    def build(self, width: int, seed: int | None) -> "nn.Module":
        from scanvar_runner.segmentation.unet import UNet, initialised

        return UNet(width) if seed is None else initialised(UNet(width), seed)

    def fits_one_core(self, width: int, input_px: int) -> bool:
        return width * input_px <= 2048


@options
class LibraryNetwork(Network):
    """From segmentation-models-pytorch. Its size is its own, whatever the budget's width."""

    imports: ClassVar = ("segmentation.smp",)
    architecture: str
    encoder: str
    pretrained: bool
    arguments: Mapping[str, Any] | None

    def build(self, width: int, seed: int | None) -> "nn.Module":
        from scanvar_runner.segmentation.smp import build

        return build(self, seed)
