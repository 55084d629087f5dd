"""All that decides a classifier's scores, and which choices go together."""

from dataclasses import field, replace
from typing import Annotated

from pydantic import Field

from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.colour.plugged import PluggedNormaliser
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import NotApplicable
from scanvar_runner.mitosis.external import ExternalClassifier
from scanvar_runner.mitosis.methods import ClassifierBudget, EncoderClassifier, VisionTransformer
from scanvar_runner.options import ADDED, UNKEYED, Count, Share, options
from scanvar_runner.study.experiment import Experiment


@options
class CropExperiment(Experiment):
    method: VisionTransformer | EncoderClassifier | ExternalClassifier
    budget: ClassifierBudget
    pooled: bool  # it learns from the target domain's training cases too
    held_out: Annotated[tuple[str, ...], Field(min_length=1)]
    repeats: Annotated[Count, Field(le=100)]
    test_share: Share
    quicker_budget: ClassifierBudget | None = field(default=None, metadata=UNKEYED, kw_only=True)
    normalisation: Normaliser | None = field(default=None, metadata=ADDED, kw_only=True)
    # Whether the held-out domain's features are standardised by its own statistics.
    adabn: bool = field(default=False, metadata=ADDED, kw_only=True)

    @property
    def learns(self) -> bool:
        """Whether it trains a network. A head has no budget, and no trainer."""
        return isinstance(self.method, VisionTransformer)

    @property
    def adapts(self) -> bool:
        return self.adabn or self.normalisation is not None

    @property
    def needs(self) -> str:
        return "labels" if self.pooled else "images" if self.adapts else "nothing"

    def baseline(self) -> "CropExperiment | None":
        if self.probe or not self.adapts or self._misfit():
            return None
        groups = replace(self.groups, regime="single", normalisation="none")
        return replace(self, groups=groups, normalisation=None, adabn=False)

    def refuse_misfit(self) -> None:
        if reason := self._misfit():
            raise NotApplicable(reason)

    def _misfit(self) -> str:
        if isinstance(self.method, ExternalClassifier) and (self.pooled or self.adabn):
            return (
                f"method={self.groups.method} learns nothing, so regime={self.groups.regime} has "
                "no meaning for it. Leave the regime out, or use a normalisation."
            )
        if self.adabn and self.learns:
            return (
                f"method={self.groups.method} has no batch norm, so regime=adabn has no statistics "
                "to replace. Use method=encoder, or a normalisation."
            )
        if self.normalisation and self.normalisation.paired:
            return (
                f"normalisation={self.groups.normalisation} needs the same tissue on two scanners, "
                "and crops are not paired. Use reinhard, macenko or vahadane."
            )
        if isinstance(self.normalisation, PluggedNormaliser):
            return (
                "task=mitosis fits one colour map to many crops, and this normaliser takes one "
                "image at a time. Write it as a subclass of MosaicNormaliser."
            )
        if self.normalisation and self.pooled:
            return (
                "regime=pooled learns every domain in its own colours, so none is left to "
                "normalise. Leave the regime or the normalisation out."
            )
        return ""

    def try_out(self, hardware: Hardware) -> None:
        if isinstance(self.method, EncoderClassifier):
            self.method.weights.load(hardware)
        elif isinstance(self.method, ExternalClassifier):
            self.method.try_out(hardware)
        else:
            from scanvar_runner.training.trainer import try_out

            self.method.try_out(self.budget)
            try_out(self.trainer)
