"""The options of the `method` group. Each imports what it needs only when it works."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.options import Choice, Count, Whole, options
from scanvar_runner.segmentation.external_settings import ExternalSettings
from scanvar_runner.segmentation.recipe_settings import Standardising

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from scanvar_runner.cohort.frame import Frame


class Method(Choice):
    """Whatever gives a mask for a scan."""

    def try_out(self) -> None:
        """Raise now, once, whatever would make every step of a sweep fail."""

    def try_on(self, hardware: Hardware, input_px: int, batch_size: int) -> None:
        """As `try_out`, for a method whose trial needs the hardware or the budget's sizes."""
        self.try_out()


class Untrained(Method, ABC):
    """A method that learns nothing."""

    @abstractmethod
    def segment(self, frame: "Frame") -> "np.ndarray":
        """A (height, width) bool mask, true on the objects. Several threads may call it at once.

        `frame.rgb` is (height, width, 3) uint8 at `overview_mpp`, cut to the tissue. `frame.glass`
        is the colour of no stain, and `frame.scanned` is false where nothing was recorded.
        """

    def segment_on(self, hardware: Hardware, frame: "Frame") -> "np.ndarray":
        """As `segment`, for a method that can use a GPU."""
        return self.segment(frame)


class Network(Method, ABC):
    """A method whose weights a regime trains."""

    @abstractmethod
    def build(self, width: int, seed: int | None) -> "nn.Module":
        """A network from (n, 3, h, w) RGB in 0-1 to (n, 1, h, w) logits.

        `width` is the budget's number of channels, to use or not. The first weights must follow
        from `seed` alone. With no seed, they are about to be replaced and need not be initialised.
        """

    def fits_one_core(self, width: int, input_px: int) -> bool:
        """If so, several are trained side by side, and must not use torch's global generator."""
        return False


@dataclass(frozen=True)
class NetworkArchitecture:
    """All that a network is, but for its weights."""

    method: Network
    width: int
    input_px: int
    standardised: Standardising

    @property
    def fits_one_core(self) -> bool:
        return self.method.fits_one_core(self.width, self.input_px)

    def build(self, seed: int | None) -> "nn.Module":
        from scanvar_runner.segmentation.standardising import Standardised

        network = self.method.build(self.width, seed)
        return Standardised(network, self.standardised is True) if self.standardised else network


@options
class GivenMasks(Method):
    """Predictions made elsewhere, which the cohort lists."""


@options
class Threshold(Untrained):
    """HCT: Otsu's threshold on the haematoxylin channel."""

    imports: ClassVar = ("segmentation.hct",)

    def segment(self, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.hct import hct

        return hct(frame)


@options
class ActiveContour(Untrained):
    """HAC: morphological Chan-Vese, seeded with HCT's mask."""

    imports: ClassVar = ("segmentation.hac",)
    iterations: Annotated[Count, Field(le=100_000)]
    smoothing: Annotated[Whole, Field(le=1000)]
    channel: Literal["grey", "haematoxylin"]

    def segment(self, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.hac import hac

        return hac(frame, self.iterations, self.smoothing, self.channel)


@options
class ExternalModel(ExternalSettings, Untrained):
    imports: ClassVar = ("segmentation.external",)

    def try_on(self, hardware: Hardware, input_px: int, batch_size: int) -> None:
        from scanvar_runner.segmentation.external import try_out

        try_out(self, hardware)

    def segment(self, frame: "Frame") -> "np.ndarray":
        return self.segment_on(Hardware(), frame)

    def segment_on(self, hardware: Hardware, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.external import probabilities

        return probabilities(self, frame, hardware) > self.threshold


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

        return build(self.architecture, self.encoder, self.pretrained, self.arguments or {}, seed)

    def try_on(self, hardware: Hardware, input_px: int, batch_size: int) -> None:
        from scanvar_runner.segmentation.smp import try_out

        name = f"{self.architecture} with method.encoder={self.encoder}"
        try_out(self.build(0, seed=0), name, input_px, batch_size)
