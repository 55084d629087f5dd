"""Applying a trained network. Always in float32, whatever it was trained in."""

from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.letterbox import square_image, unboxed
from scanvar_runner.segmentation.methods import Blueprint


def restore(blueprint: Blueprint, weights: Mapping[str, np.ndarray]) -> nn.Module:
    network = blueprint.build(seed=None)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return network.eval().to(memory_format=torch.channels_last)


def weights_of(state: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: value.cpu().contiguous().numpy() for name, value in state.items()}


def network_input(images: Tensor) -> Tensor:
    """(n, h, w, 3) in 0-255 as (n, 3, h, w) in 0-1, still channels-last in memory."""
    return images.permute(0, 3, 1, 2) / 255


@torch.inference_mode()
def probabilities(network: nn.Module, frame: Frame, input_px: int) -> np.ndarray:
    """The chance of foreground at each pixel of the frame.

    One image at a time, so that no slide's result can depend on which others share its batch.
    """
    image = torch.from_numpy(square_image(frame, input_px)).to(next(network.parameters()).device)
    # Left to itself, cuDNN rounds to TF32, and an export would not score quite the same.
    exact = (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        if image.is_cuda
        else nullcontext()
    )
    with exact:
        square = network(network_input(image[None]))[0, 0].sigmoid()
    return unboxed(square.cpu().numpy(), frame.scanned.shape)
