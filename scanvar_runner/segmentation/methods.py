"""The options of the `method` group. Each imports what it needs only when it works."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from scanvar_runner.options import Choice, options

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
    def build(self, width: int, *, to_train: bool) -> "nn.Module":
        """A network from (n, 3, h, w) RGB in 0-1 to (n, 1, h, w) logits.

        Unless it is `to_train` from its start, its weights are about to be replaced.
        """


@options
class GivenMasks(Method):
    """Predictions made elsewhere, which the cohort lists."""


@options
class Threshold(Classical):
    """HCT: Otsu's threshold on the haematoxylin channel."""

    def segment(self, frame: "Frame") -> "np.ndarray":
        from scanvar_runner.segmentation.hct import hct

        return hct(frame)


@options
class PaperUNet(Network):
    def build(self, width: int, *, to_train: bool) -> "nn.Module":
        from scanvar_runner.segmentation.unet import UNet

        return UNet(width)
