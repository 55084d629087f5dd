"""A frozen encoder of transformers or timm, behind one interface."""

import inspect
import json
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scanvar_runner.errors import UserError

_USUAL_PX = 224
_CNN_STRIDE_PX = 16
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LOADING = Lock()  # both libraries import lazily, and change torch's global state as they load


class Features(NamedTuple):
    """Both are float32, on the CPU."""

    grid: np.ndarray  # (n, h / stride, w / stride, channels)
    pooled: np.ndarray  # (n, width): the class token, or else the last layer's mean


class Encoder(ABC):
    """Several threads may call it at once."""

    stride_px: int  # the side of a cell of the grid
    fixed_px: int | None = None  # the one side of image that it takes, if it takes no other

    def __init__(self, network: nn.Module, scaling: Sequence[Sequence[float]]) -> None:
        self.network: Any = network.eval().requires_grad_(False)
        self.mean, self.std = (255 * torch.tensor(values).view(-1, 1, 1) for values in scaling)

    @abstractmethod
    def layers(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each block's or stage's (n, c, rows, columns) output, and the pooled embedding."""

    @torch.inference_mode()
    def __call__(self, images: np.ndarray, depths: Sequence[float] = (1.0,)) -> Features:
        """The features of (n, h, w, 3) uint8 RGB, whose sides are multiples of `stride_px`.

        The grid joins the layers at `depths`, which are shares of the network: 0.5 is block 6 of
        12, or stage 2 of 4. Each layer's cells have mean 0 and variance 1 over its channels.
        """
        layers, pooled = self.layers(self._scaled(images))
        size = [side // self.stride_px for side in images.shape[1:3]]
        chosen = (layers[max(math.ceil(depth * len(layers)), 1) - 1] for depth in depths)
        grids = [_resampled(layer.float(), size).permute(0, 2, 3, 1) for layer in chosen]
        grid = torch.cat([functional.layer_norm(own, own.shape[-1:]) for own in grids], dim=-1)
        return Features(grid.cpu().numpy(), pooled.float().cpu().numpy())

    def _scaled(self, images: np.ndarray) -> Tensor:
        weight = next(self.network.parameters())
        batch = torch.from_numpy(np.ascontiguousarray(images)).to(weight.device).permute(0, 3, 1, 2)
        return ((batch - self.mean.to(weight.device)) / self.std.to(weight.device)).to(weight.dtype)

    @torch.inference_mode()
    def _measure(self) -> None:
        """Only a forward pass tells the stride, and whether this is an image encoder at all."""
        side_px = self.fixed_px or _USUAL_PX
        noise = np.random.default_rng(0).integers(0, 256, (1, side_px, side_px, 3), np.uint8)
        first, second = (self.layers(self._scaled(noise))[0] for _ in range(2))
        if not torch.allclose(first[-1], second[-1], rtol=0.05, atol=0.05):
            raise ValueError("it gives one image other features each time")
        is_pyramid = first[0].shape[-1] != first[-1].shape[-1]
        self.stride_px = _CNN_STRIDE_PX if is_pyramid else side_px // first[-1].shape[-1]


def _resampled(layer: Tensor, size: list[int]) -> Tensor:
    if list(layer.shape[2:]) == size:
        return layer
    return functional.interpolate(
        layer, size, mode="area" if layer.shape[2] > size[0] else "bilinear"
    )


class _Timm(Encoder):
    def __init__(self, folder: Path, arguments: dict[str, Any]) -> None:
        import timm

        logging.getLogger("timm").setLevel(logging.ERROR)
        name = f"local-dir:{folder}"
        arguments = {"pretrained": True, "num_classes": 0} | arguments
        any_size: dict[str, Any] = {"dynamic_img_size": True} | arguments
        try:
            network = timm.create_model(name, **any_size)
        except TypeError:  # only vision transformers have that argument
            network = timm.create_model(name, **arguments)
        settings: Any = network.pretrained_cfg
        if settings.get("fixed_input_size") and not getattr(network, "dynamic_img_size", False):
            self.fixed_px = settings["input_size"][-1]
        super().__init__(network, (settings["mean"], settings["std"]))
        self._measure()

    def layers(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        last, layers = self.network.forward_intermediates(images)
        # Some CNNs list their stem as a fifth stage.
        stages = layers[-4:] if layers[0].shape[-1] != layers[-1].shape[-1] else layers
        return stages, self.network.forward_head(last, pre_logits=True)


class _Transformers(Encoder):
    def __init__(self, folder: Path, arguments: dict[str, Any]) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        arguments |= {"trust_remote_code": False, "use_safetensors": True, "local_files_only": True}
        network, loading = transformers.AutoModel.from_pretrained(
            folder, **arguments, dtype=torch.float32, output_loading_info=True
        )
        # The library would leave these at random values. The pooler is not used.
        if lacking := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        network = getattr(network, "vision_model", network)  # of CLIP and its kin
        takes = inspect.signature(network.forward).parameters
        if "pixel_values" not in takes:
            raise ValueError("it takes no images")
        self.options = {name: True for name in ("interpolate_pos_encoding",) if name in takes}
        file = folder / "preprocessor_config.json"
        given = json.loads(file.read_bytes()) if file.is_file() else {}
        scaling = given.get("image_mean") or _IMAGENET[0], given.get("image_std") or _IMAGENET[1]
        super().__init__(network, scaling if given.get("do_normalize", True) else ((0,), (1,)))
        self._measure()

    def layers(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        output = self.network(pixel_values=images, output_hidden_states=True, **self.options)
        last = output.last_hidden_state
        layers = list(output.get("reshaped_hidden_states") or output.hidden_states)[1:]
        if layers[0].ndim == 4:
            return layers, last.mean((2, 3) if last.ndim == 4 else 1)
        rows, columns = (side // self.network.config.patch_size for side in images.shape[2:])
        cells = rows * columns  # the class token and any registers come before them
        grids = [layer[:, -cells:].mT.unflatten(2, (rows, columns)) for layer in layers]
        return grids, last[:, 0] if last.shape[1] > cells else last.mean(1)


def load(*settings: Any) -> Encoder:
    with _LOADING:
        return _load(*settings)


@lru_cache(maxsize=1)
def _load(
    name: str,
    folder: Path,
    is_timm: bool,
    digest: str,
    arguments: str,
    device: torch.device,
    bf16: bool,
) -> Encoder:
    """The digest tells the cache when a folder's files have changed."""
    try:
        encoder = (_Timm if is_timm else _Transformers)(folder, json.loads(arguments))
    except Exception as error:  # each library and each architecture has its own
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise UserError(
            f"method.model={name} cannot be used as an image encoder: {cause}. It must "
            "be a vision model that transformers or timm builds without code of the model's own. "
            "method.arguments are passed on to that library."
        ) from error
    encoder.network.to(device, torch.bfloat16 if bf16 else torch.float32)
    return encoder
