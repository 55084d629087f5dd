"""The plain experiment that a remedy is judged against. Settings decide, and never names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scanvar_runner.segmentation.regimes import Regime, Supervised
from scanvar_runner.study.settings import CropExperiment, Experiment

Settings = Mapping[str, Any]  # as an experiment's record has them


def baseline_of(experiment: Experiment | CropExperiment) -> Experiment | None:
    """The same method, trained alike, with no remedy. None if it is that itself."""
    if not isinstance(experiment, Experiment) or experiment.probe:
        return None
    # A lab's own recipe need not augment as ours do, and then has no plain counterpart.
    if not (augmentation := getattr(experiment.regime.training, "augmentation", None)):
        return None
    regime = Regime(Supervised(augmentation))
    if (experiment.regime, experiment.normalisation) == (regime, None):
        return None
    groups = replace(experiment.groups, regime="single", normalisation="none")
    return replace(experiment, groups=groups, regime=regime, normalisation=None)


def is_plain(settings: Settings) -> bool:
    return "regime" in settings and _without_names(settings) == _plain(settings)


def is_baseline(candidate: Settings, of: Settings) -> bool:
    return not is_plain(of) and _without_names(candidate) == _plain(of)


def _plain(settings: Settings) -> Settings:
    augmentation = settings["regime"]["training"].get("augmentation")
    training = {"kind": Supervised.__name__, "augmentation": augmentation}
    regime = {"training": training, "standardised": False, "pooled": False, "adaptation": None}
    return _without_names(settings) | {"regime": regime, "normalisation": None, "probe": None}


def _without_names(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name != "groups"}
