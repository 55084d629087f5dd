"""Applying a trained network to a frame."""

from functools import partial

import numpy as np
from torch import nn

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.letterbox import square_image, unboxed
from scanvar_runner.segmentation.patches import blended
from scanvar_runner.training.weights import applied


def probabilities(
    network: nn.Module, frame: Frame, input_px: int, in_patches: bool = False
) -> np.ndarray:
    """The chance of foreground at each pixel of the frame.

    One image at a time, so that no slide's result can depend on which others share its batch.
    """

    def predict(square: np.ndarray) -> np.ndarray:
        return applied(network, square[None])[0, 0].sigmoid().cpu().numpy()

    if in_patches:
        return blended(partial(map, predict), frame.rgb, frame.glass, input_px, input_px)
    return unboxed(predict(square_image(frame, input_px)), frame.scanned.shape)
