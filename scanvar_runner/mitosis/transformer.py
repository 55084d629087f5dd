"""timm's vision transformer with its input scaling, and encoders that were trained elsewhere."""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.pooling import centre_pooled

_FIRST_LAYER = "patch_embed.proj.weight"
_FILTER_GAIN = 2  # contrast within a patch is less than the unit variance that other layers get


class Transformer(VisionTransformer):
    """At width 192, depth 12 and three heads this is ViT-Tiny. Its weights have timm's names."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        input_px: int,
        patch_px: int,
        width: int,
        depth: int,
        heads: int,
        classes: int,
        focus_px: float | None,
        seed: int | None,
    ) -> None:
        super().__init__(
            img_size=input_px,
            patch_size=patch_px,
            num_classes=classes,
            embed_dim=width,
            depth=depth,
            num_heads=heads,
            weight_init="skip",
        )
        self.input_px, self.focus_px = input_px, focus_px
        for name, values in ("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)
        if seed is not None:
            initialise(self, seed)
            # A scanner's tint outweighs a cell's shape, so filters start blind to flat colour.
            filters = self.patch_embed.proj.weight.data
            filters.sub_(filters.mean((2, 3), keepdim=True)).mul_(_FILTER_GAIN)

    def scaled(self, rgb: Tensor) -> Tensor:
        return (rgb - self.mean) / self.std

    def forward(self, rgb: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(self.scaled(rgb))

    def pool(self, x: Tensor, pool_type: str | None = None) -> Tensor:
        if self.focus_px is None:
            return super().pool(x, pool_type)
        grid = x[:, 1:].unflatten(1, self.patch_embed.grid_size)
        return centre_pooled(grid, self.input_px, self.focus_px)

    def take_encoder(self, weights: Mapping[str, Tensor]) -> None:
        """All but the head. A missing layer is an error, never left at random."""
        own = self.state_dict()
        self.load_state_dict({n: own[n] if n.startswith("head.") else weights[n] for n in own})


def initialise(network: nn.Module, seed: int) -> None:
    """Layers keep their input's variance. At timm's fixed SD a narrow network barely learns."""
    # No other thread draws from this generator.
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in network.named_parameters():
        if parameter.ndim > 1:
            is_layer = name.startswith(("blocks.", "patch_embed."))
            std = parameter[0].numel() ** -0.5 if is_layer else 0.02
            nn.init.normal_(parameter, std=std, generator=generator)
        else:
            nn.init.constant_(parameter, float(name.endswith("weight")))


def load_encoder(network: Transformer, path: Path) -> None:
    """From a state dict with timm's names, under any prefix; positions are resampled to fit."""
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        is_safetensors = path.suffix.lower() == ".safetensors"
        torch.serialization.add_safe_globals([argparse.Namespace])  # scripts save their options
        saved = (
            safetensors.torch.load_file(path)
            if is_safetensors
            else torch.load(path, map_location="cpu", weights_only=True)
        )
        weights = _flat(saved)
    except Exception as error:  # each format has its own
        raise UserError(
            f"encoder={path} cannot be loaded as plain tensors ({type(error).__name__}). Save the "
            "encoder's state dict alone, as .safetensors or with torch.save."
        ) from error
    prefixes = [name.removesuffix(_FIRST_LAYER) for name in weights if name.endswith(_FIRST_LAYER)]
    if len(prefixes) != 1:
        found = f"several, under {', '.join(prefixes)}" if prefixes else "none"
        raise UserError(f"encoder={path} must hold one ViT with timm's names, and holds {found}.")
    encoder = {
        n.removeprefix(prefixes[0]): w for n, w in weights.items() if n.startswith(prefixes[0])
    }
    own = {n: w for n, w in network.state_dict().items() if not n.startswith("head.")}
    misfits = [n for n in encoder if n.startswith("blocks.") and n not in own] + [
        n
        for n in own
        if n not in encoder or (n != "pos_embed" and encoder[n].shape != own[n].shape)
    ]
    if misfits:
        raise UserError(
            f"encoder={path} does not fit a ViT of width {network.embed_dim}, depth "
            f"{len(network.blocks)} and {network.patch_embed.patch_size[0]} px patches, from "
            f"{misfits[0]} on. budget=paper is ViT-Tiny."
        )
    network.take_encoder(checkpoint_filter_fn({n: encoder[n].float() for n in own}, network))


def _flat(saved: Mapping[str, object], prefix: str = "") -> dict[str, Tensor]:
    flat: dict[str, Tensor] = {}
    for name, value in saved.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        elif isinstance(value, Tensor):
            flat[f"{prefix}{name}"] = value
    return flat
