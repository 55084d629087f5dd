"""The method's settings. Planning needs them, so nothing here loads torch."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.options import Count, options
from scanvar_runner.segmentation.methods import Method
from scanvar_runner.segmentation.regimes import AdaptiveNorm, FineTuning, Regime, Supervised
from scanvar_runner.training.encoders import EncoderWeights, PretrainedEncoder


@dataclass(frozen=True)
class Extraction:
    """All that decides a frame's features."""

    weights: EncoderWeights
    depths: tuple[float, ...]
    views: int


@options
class EncoderSegmenter(PretrainedEncoder, Method):
    imports: ClassVar = (*PretrainedEncoder.imports, "segmentation.encoder.head")
    depths: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)]
    views: Annotated[Count, Field(le=4)]

    @property
    def extraction(self) -> Extraction:
        return Extraction(self.weights, self.depths, self.views)

    def try_on(self, hardware: Hardware, input_px: int, batch_size: int) -> None:
        self.weights.load(hardware)

    def takes(self, regime: Regime) -> bool:
        """Other regimes change the images at every step of a training."""
        is_plain = type(regime.training) is Supervised and not regime.standardised
        return is_plain and type(regime.adaptation) in (type(None), FineTuning, AdaptiveNorm)
