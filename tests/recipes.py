"""Recipes with the paper's settings, for tests that bypass the config."""

from dataclasses import replace

from scanvar_runner.colour.normalisers import MosaicSettings
from scanvar_runner.segmentation import regimes
from scanvar_runner.training.settings import Augmentation

PAPER = Augmentation(True, (0.5, 2.0), (0.75, 1.25), 15)
NO_AUGMENTATION = Augmentation(False, (1, 1), (1, 1), 0)

SUPERVISED = regimes.Supervised(PAPER)
FINE_TUNING = regimes.FineTuning(PAPER, 3, 3)
ADVERSARIAL = regimes.Adversarial(PAPER, 0.25, 0.25, 0.25, 0.1, 1.0)
MIXUP = regimes.Mixup(PAPER, (0.95, 1.05), MosaicSettings())

# The forms that are the defaults.
SEPARATE = replace(ADVERSARIAL, largest_weight=0.1, batches="separate", pauses=False)
COLOUR_MIXUP = replace(MIXUP, mixes="colours")
ROBUST = regimes.Robust(PAPER, (0.67, 1.5))


def snapshot(module):
    return {name: value.clone() for name, value in module.state_dict().items()}


def moved(before, after):
    return {name for name in before if (before[name] != after[name]).any()}
