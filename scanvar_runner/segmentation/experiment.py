"""The settings of an experiment that segments."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Annotated, Literal

from pydantic import Field

from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import NotApplicable
from scanvar_runner.options import ADDED, UNKEYED, Count, Share, Whole, options
from scanvar_runner.rows import Row
from scanvar_runner.segmentation.encoder.settings import EncoderSegmenter
from scanvar_runner.segmentation.methods import GivenMasks, Method, Network, NetworkArchitecture
from scanvar_runner.segmentation.metrics import PluggedMetric
from scanvar_runner.segmentation.regimes import Budget, Regime, Supervised
from scanvar_runner.study.experiment import Experiment
from scanvar_runner.training.components import ADAM, Component
from scanvar_runner.training.losses import CROSS_ENTROPY, Loss


@options
class SegmentationExperiment(Experiment):
    method: Method
    regime: Regime
    normalisation: Normaliser | None
    budget: Budget
    frame: Literal["tissue", "scan"]
    frame_margin_px: Annotated[Whole, Field(le=1024)]
    threshold: Share
    consistency: Literal["unannotated", "all"]
    folds: Annotated[Count, Field(ge=2, le=1000)]
    given_folds: bool = field(default=False, metadata=ADDED)  # the manifest has a `fold` column
    loss: Loss = field(default=CROSS_ENTROPY, metadata=ADDED)
    optimiser: Component = field(default=ADAM, metadata=ADDED)
    metrics: Mapping[str, PluggedMetric] | None = field(default=None, metadata=UNKEYED)
    quicker_budget: Budget | None = field(default=None, metadata=UNKEYED, kw_only=True)

    def refuse_misfit(self) -> None:
        if not self.learns and self.groups.regime != "single":
            raise NotApplicable(
                f"method={self.groups.method} learns nothing, so regime={self.groups.regime} has "
                "no meaning for it. That needs a network, such as method=unet."
            )
        if isinstance(self.method, EncoderSegmenter) and not self.method.takes(self.regime):
            raise NotApplicable(
                f"regime={self.groups.regime} trains on images, and method={self.groups.method} "
                "on features that are stored once. Use regime=single, pooled, adabn or finetune."
            )
        if self.regime.standardised and self.budget.patches:
            raise NotApplicable(
                f"regime={self.groups.regime} finds the glass in each input, and a patch may have "
                "none. Leave the regime or budget.patches out."
            )
        if self.regime.pooled and self.normalisation and self.normalisation.paired:
            raise NotApplicable(
                f"regime={self.groups.regime} trains on all scanners, so there is no one scanner "
                "to calibrate to. Leave the regime or the normalisation out."
            )
        if self.trainer.stops_early and not self.regime.training.may_stop_early:
            raise NotApplicable(
                f"regime={self.groups.regime} needs all its phases, so EarlyStopping cannot be "
                "used with it. Leave one of them out."
            )
        for group in ("normalisation", "probe"):
            if isinstance(self.method, GivenMasks) and getattr(self, group):
                raise NotApplicable(
                    f"method={self.groups.method} never looks at the images, so no {group} can "
                    "change it."
                )

    def baseline(self) -> "SegmentationExperiment | None":
        """The same method, trained alike, with no remedy. None if it is that itself."""
        # A lab's own recipe need not augment as ours do, and then has no plain counterpart.
        if self.probe or not (augmentation := getattr(self.regime.training, "augmentation", None)):
            return None
        if (self.regime, self.normalisation) == (regime := Regime(Supervised(augmentation)), None):
            return None
        groups = replace(self.groups, regime="single", normalisation="none")
        return replace(self, groups=groups, regime=regime, normalisation=None)

    def try_out(self, hardware: Hardware) -> None:
        self.method.try_on(hardware, self.budget.input_px, self.budget.batch_size)
        if self.learns:
            from scanvar_runner.training.trainer import try_out

            try_out(self.trainer, self.optimiser)

    @property
    def learns(self) -> bool:
        return isinstance(self.method, Network | EncoderSegmenter)

    @property
    def architecture(self) -> NetworkArchitecture:
        assert isinstance(self.method, Network)
        return NetworkArchitecture(
            self.method, self.budget.width, self.budget.input_px, self.regime.standardised
        )

    @property
    def needs(self) -> str:
        recipes = [r for r in (self.regime.training, self.regime.adaptation) if r and self.learns]
        if self.regime.pooled or (self.regime.adaptation and self.regime.adaptation.labelled):
            return "labels"
        if self.normalisation and self.normalisation.paired:
            return "paired scans"
        sees_images = any(recipe.unlabelled != "none" for recipe in recipes)
        return "images" if sees_images or self.fits_each_scanner else "nothing"

    @property
    def fits_each_scanner(self) -> bool:
        """Whether its remedy is one scanner's colours or statistics, and wrong for any other."""
        adaptation, normaliser = self.regime.adaptation, self.normalisation
        is_label_free = bool(adaptation and not adaptation.labelled)
        return is_label_free or bool(normaliser and normaliser.fits_each_scanner)

    @property
    def margin_px(self) -> int | None:
        return self.frame_margin_px if self.frame == "tissue" else None


def without_remedy(settings: Row) -> Row:
    """As `baseline`, for a record's settings, which may name code that is not to be run."""
    augmentation = settings["regime"]["training"].get("augmentation")
    training = {"kind": Supervised.__name__, "augmentation": augmentation}
    regime = {"training": training, "standardised": False, "pooled": False, "adaptation": None}
    return settings | {"regime": regime, "normalisation": None, "probe": None}


def is_plain(settings: Row) -> bool:
    return settings == without_remedy(settings)
