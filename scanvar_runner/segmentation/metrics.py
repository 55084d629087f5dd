"""The metrics of a mask: our own, and any that a lab adds as an ordinary function."""

import math
from numbers import Real
from typing import Annotated

import numpy as np
from pydantic import Field

from scanvar_runner.engine.keys import digest, plain
from scanvar_runner.errors import UserError
from scanvar_runner.options import Whole, options
from scanvar_runner.plugins import Plugin
from scanvar_runner.stats.scores import Metric

# Every experiment has these. Another goes under `metrics`, where it changes no key.
METRICS = MCC, DICE, HAUSDORFF, _ = (
    Metric("mcc", "MCC"),
    Metric("dice", "Dice"),
    Metric("hd_um", "Hausdorff", "µm", digits=0),
    Metric("hd95_um", "HD95", "µm", digits=0),
)
NAMES = tuple(metric.name for metric in METRICS)
CONSISTENCY = Metric("consistency_dice", "Agreement (Dice)")


@options
class PluggedMetric:
    plugin: Plugin
    label: str = ""
    unit: str = ""
    digits: Annotated[Whole, Field(le=15)] = 3

    def declared(self, name: str) -> Metric:
        return Metric(name, self.label or name, self.unit, self.digits, digest(plain(self.plugin)))


def measure(
    plugin: Plugin, truth: np.ndarray, predicted: np.ndarray, spacing_um: tuple[float, float]
) -> float | None:
    value = plugin.function(truth, predicted, spacing_um)
    if value is not None and (not isinstance(value, Real) or math.isinf(value)):
        raise UserError(
            f"{plugin.target} gave {value!r:.80}. It must give a finite number or None."
        )
    return None if value is None or math.isnan(value) else float(value)
