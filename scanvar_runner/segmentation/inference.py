"""Applying a trained network to a frame."""

import numpy as np
from torch import nn

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.letterbox import square_image, unboxed
from scanvar_runner.training.weights import applied


def probabilities(network: nn.Module, frame: Frame, input_px: int) -> np.ndarray:
    """The chance of foreground at each pixel of the frame.

    One image at a time, so that no slide's result can depend on which others share its batch.
    """
    square = applied(network, square_image(frame, input_px)[None])[0, 0].sigmoid()
    return unboxed(square.cpu().numpy(), frame.scanned.shape)
