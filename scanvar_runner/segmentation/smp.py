"""Any architecture and encoder of segmentation-models-pytorch, with its input scaling built in."""

import logging

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.methods import IMAGENET, LibraryNetwork


class ScaledInput(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, model: nn.Module, scaling: dict) -> None:
        super().__init__()
        self.model = model
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(scaling[name]).float().view(1, 3, 1, 1))

    @property
    def segmentation_head(self) -> nn.Module:
        return self.model.get_submodule("segmentation_head")

    def forward(self, rgb: Tensor) -> Tensor:
        return self.model((rgb - self.mean) / self.std)


def build(method: LibraryNetwork, seed: int | None) -> nn.Module:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if method.architecture.lower() not in smp.MODEL_ARCHITECTURES_MAPPING:
        raise UserError(
            f"method.architecture={method.architecture} does not exist. "
            f"Choose from {', '.join(smp.MODEL_ARCHITECTURES_MAPPING)}."
        )
    download = method.pretrained and seed is not None
    weights = True if method.encoder.startswith("tu-") else "imagenet"
    if seed is not None:
        torch.manual_seed(seed)
    try:
        model = smp.create_model(
            method.architecture,
            method.encoder,
            encoder_weights=weights if download else None,
            **(method.arguments or {}),
        )
        scaling = smp.encoders.get_preprocessing_params(method.encoder) if download else IMAGENET
    except Exception as error:  # timm, the hub and smp each have their own
        advice = (
            "Pretrained weights come from huggingface.co: check the encoder's name and the "
            "connection, or set method.pretrained=false."
            if download
            else "Encoders are those of segmentation-models-pytorch, or tu-NAME for timm's."
        )
        raise UserError(
            f"{method.architecture} with method.encoder={method.encoder} cannot be built: "
            f"{str(error).partition(', supported')[0][:200]}. {advice}"
        ) from error
    return ScaledInput(model, scaling)
