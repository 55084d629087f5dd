"""Everything that a command asks for, as plain frozen values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from scanvar_runner.analysis.rules import Rules
from scanvar_runner.cohort.scan import Labels, ScannerSettings
from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.colour.probes import Probe
from scanvar_runner.errors import NotApplicable, UserError
from scanvar_runner.learning.components import ADAM, PLAIN_TRAINER, Component, TrainerSettings
from scanvar_runner.learning.hardware import Hardware
from scanvar_runner.learning.losses import CROSS_ENTROPY, Loss
from scanvar_runner.mitosis.cohort import CropInputs
from scanvar_runner.mitosis.methods import ClassifierBudget, VisionTransformer
from scanvar_runner.options import (
    ADDED,
    UNKEYED,
    Count,
    NonNegative,
    Positive,
    Share,
    Whole,
    options,
)
from scanvar_runner.segmentation.methods import Blueprint, GivenMasks, Method, Network
from scanvar_runner.segmentation.regimes import Budget, Regime
from scanvar_runner.study.keys import digest, plain

Seed = Annotated[Whole, Field(lt=2**63)]


@options
class Inputs:
    """How files become overviews and masks."""

    overview_mpp: Positive
    scanner: Mapping[str, ScannerSettings]
    labels: Labels
    transfer: bool
    artefacts: Literal["remove", "keep"] = field(default="remove", metadata=ADDED)
    check_scans: bool = field(default=True, metadata=ADDED)  # for mismatches and copies
    scanner_file: Path | None = field(default=None, metadata=UNKEYED)


@options
class Groups:
    """The chosen option of each config group, by name."""

    method: str
    regime: str
    normalisation: str
    probe: str


@options
class AnyExperiment:
    """All that decides scores. Which of them are computed now is a `Selection`."""

    task: ClassVar[str]
    groups: Groups
    probe: Probe | None
    validation_share: Share
    precision: str  # as asked for: `auto` is one setting, whatever the hardware makes of it
    seed: Seed
    fold_seed: Seed
    trainer: TrainerSettings = field(default=PLAIN_TRAINER, metadata=ADDED, kw_only=True)

    @cached_property
    def title(self) -> str:
        return "-".join(name for name in plain(self.groups).values() if name != "none")


@options
class CropExperiment(AnyExperiment):
    task: ClassVar = "mitosis"
    learns: ClassVar = True
    method: VisionTransformer
    budget: ClassifierBudget
    pooled: bool  # it learns from the target domain's training cases too
    held_out: Annotated[tuple[str, ...], Field(min_length=1)]
    repeats: Annotated[Count, Field(le=100)]
    test_share: Share
    quicker_budget: ClassifierBudget | None = field(default=None, metadata=UNKEYED)

    @property
    def needs(self) -> str:
        return "labels" if self.pooled else "nothing"

    def try_out(self) -> None:
        from scanvar_runner.learning.trainer import try_out

        self.method.try_out(self.budget)
        try_out(self.trainer)


@options
class Experiment(AnyExperiment):
    task: ClassVar = "segmentation"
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
    # The budget to offer if this one would take days. None if the user has chosen theirs.
    quicker_budget: Budget | None = field(default=None, metadata=UNKEYED)

    def refuse_misfit(self) -> None:
        if not self.learns and self.groups.regime != "single":
            raise NotApplicable(
                f"method={self.groups.method} learns nothing, so regime={self.groups.regime} has "
                "no meaning for it. That needs a network, such as method=unet."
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

    def try_out(self) -> None:
        self.method.try_out()
        if self.learns:
            from scanvar_runner.learning.trainer import try_out

            try_out(self.trainer, self.optimiser)

    @property
    def learns(self) -> bool:
        return isinstance(self.method, Network)

    @property
    def blueprint(self) -> Blueprint:
        assert isinstance(self.method, Network)
        return Blueprint(
            self.method, self.budget.width, self.budget.input_px, self.regime.standardised
        )

    @property
    def needs(self) -> str:
        """What it takes from a new scanner before it can be used there."""
        recipes = [r for r in (self.regime.training, self.regime.adaptation) if r and self.learns]
        if self.regime.pooled or (self.regime.adaptation and self.regime.adaptation.labelled):
            return "labels"
        if self.normalisation and self.normalisation.paired:
            return "paired scans"
        return "images" if any(recipe.unlabelled != "none" for recipe in recipes) else "nothing"

    @property
    def fits_each_scanner(self) -> bool:
        """Whether its remedy is one scanner's colours or statistics, and wrong for any other."""
        adaptation, normaliser = self.regime.adaptation, self.normalisation
        return bool((adaptation and not adaptation.labelled) or (normaliser and normaliser.paired))

    @property
    def margin_px(self) -> int | None:
        return self.frame_margin_px if self.frame == "tissue" else None


@options
class Selection:
    """Which part of a sweep to run; None is all."""

    source: tuple[str, ...] | None = None
    partner: tuple[str, ...] | None = None
    target: tuple[str, ...] | None = None
    fold: tuple[Whole, ...] | None = None
    repeat: tuple[Whole, ...] | None = None


@options
class Demo:
    slides: Annotated[Count, Field(le=10_000)]
    seed: Seed


@options
class Tracking:
    enabled: bool
    uri: str | None
    experiment: Annotated[str, Field(min_length=1)]


@options
class StudyTable:
    """Rows of `summary` or `posthoc` for some of a study's experiments."""

    of: Literal["summary", "posthoc"]
    experiments: tuple[str, ...]
    best_source: bool = False  # only the source that scored best on its own scans


@options
class Study:
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,63}$")]
    agreement: bool = False
    profiles: bool = False
    recommend: bool = False  # choose among its experiments, on validation slides
    tables: Mapping[Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")], StudyTable] | None = None


@options
class Request:
    action: Literal["run", "check", "plan", "report", "agreement", "profile", "predict", "export"]
    cohort: Annotated[str, Field(min_length=1)]
    cohort_name: str | None
    demo: Demo
    out: Path
    inputs: Inputs | CropInputs
    experiments: Mapping[str, Experiment | CropExperiment]  # by their names in the study
    study: Study | None
    selection: Selection
    statistics: Rules
    hardware: Hardware
    checkpoint_every_s: NonNegative
    report: bool
    mlflow: Tracking
    experiment: str | None = None  # a finished one, to predict with or export
    export_format: Literal["onnx", "pt2"] = "onnx"
    # One job of several names its experiments here, and leaves showing them to the launcher.
    shard_note: Path | None = None
    swept: tuple[str, ...] = ()  # the settings in which those jobs differ
    arguments: tuple[str, ...] = ()  # the command's overrides, to suggest other commands by

    def __post_init__(self) -> None:
        for experiment in () if self.study else self.experiments.values():
            if isinstance(experiment, Experiment):
                experiment.refuse_misfit()
        if isinstance(self.inputs, CropInputs):
            if self.action not in ("run", "check", "plan", "report"):
                raise UserError(f"action={self.action} is for task=segmentation only.")
            if self.study and self.study != Study(self.study.name):
                raise UserError("With task=mitosis, a study has only a name and experiments.")


@dataclass(frozen=True)
class Identity:
    """An experiment on a cohort. Its shards share this; other settings never do."""

    name: str
    settings: dict[str, Any]


def identify(
    experiment: Experiment | CropExperiment, inputs: Inputs | CropInputs, cohort_name: str
) -> Identity:
    settings = {"task": experiment.task, "cohort": cohort_name} | plain(inputs) | plain(experiment)
    if not experiment.learns:
        for name in ("budget", "loss", "optimiser", "trainer"):
            settings.pop(name, None)
    budget = f"-{experiment.budget.name}" if experiment.learns else ""
    return Identity(f"{experiment.title}{budget}-{digest(settings)[:8]}", settings)
