"""The Lightning module that every regime builds on, and the trainer that runs it."""

import io
import logging
import math
import time
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
import torch._dynamo  # else the first optimiser imports it, in a thread
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.lr_scheduler import ReduceLROnPlateau

from scanvar_runner.cohort.frame import Labelled
from scanvar_runner.errors import UserError
from scanvar_runner.files import write_whole
from scanvar_runner.segmentation.augmentation import Augmenter
from scanvar_runner.segmentation.freezing import hold_frozen_statistics
from scanvar_runner.segmentation.inference import network_input, weights_of
from scanvar_runner.segmentation.job import Curves, Job, Trained
from scanvar_runner.segmentation.letterbox import square_image, square_mask
from scanvar_runner.segmentation.regimes import Augmentation


class Segmenter(pl.LightningModule):
    """Supervised training with a plateau schedule, which keeps the best weights it has seen.

    The data stay on the device, so a Lightning batch is only a step number. Each epoch seeds its
    own random draws, so a resumed training needs no saved generator to equal an unbroken one.
    """

    def __init__(self, job: Job, augmentation: Augmentation) -> None:
        super().__init__()
        self.job = job
        self.home = job.hardware.torch_device()
        self.bf16 = job.hardware.trains_in_bf16()
        self.network = job.network.to(memory_format=torch.channels_last)
        self.generator = torch.Generator(self.home)
        self.augmenter = Augmenter(augmentation, self.generator)
        self.images, self.masks = self._resident(job.train)
        self.validation = self._resident(job.validation)
        self.steps = math.ceil(len(self.images) / job.schedule.batch_size)
        self.curves: Curves = []
        self.best: dict[str, Any] = {"loss": math.inf}
        self.noted: dict[str, list[Tensor]] = defaultdict(list)
        self.saved_at = time.monotonic()
        self.resumed_at = 0

    @property
    def epoch(self) -> int:
        """Counts on through a resumption, unlike `current_epoch`."""
        return len(self.curves)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [p for p in self.network.parameters() if p.requires_grad]}]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate = self.job.schedule.learning_rate
        self.adam = torch.optim.Adam(self.parameter_groups(), rate, fused=True)
        self.restart_plateau()
        if checkpoint := _if_intact(self.job.checkpoint):
            self._resume(checkpoint)
        return self.adam

    def restart_plateau(self) -> None:
        schedule = self.job.schedule
        self.plateau = ReduceLROnPlateau(
            self.adam, factor=schedule.plateau_factor, patience=schedule.patience
        )

    def on_train_epoch_start(self) -> None:
        self.generator.manual_seed(self.job.seed + 1 + self.epoch)
        torch.manual_seed(self.job.seed - 1 - self.epoch)  # for networks with dropout
        # Even batches: a last one of a single image would upset batch norm.
        self.batches = self.shuffled(len(self.images)).tensor_split(self.steps)
        self.train()
        hold_frozen_statistics(self.network)

    def on_train_batch_start(self, batch: int, batch_idx: int) -> None:
        self.job.on_step()

    def shuffled(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator, device=self.home)

    def training_step(self, step: int) -> Tensor:
        images, masks = self.augmented(self.batches[step])
        return self.note("train_loss", self.loss(self(images), masks))

    def augmented(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        images, masks = self.augmenter.flip(self.drawn(chosen), self.masks[chosen])
        return self.augmenter.recolour(images.float()), masks

    def drawn(self, chosen: Tensor) -> Tensor:
        return self.images[chosen]

    def forward(self, images: Tensor) -> Tensor:
        with self.autocast():
            return self.network(network_input(images))

    def autocast(self) -> torch.autocast:
        """For networks only: augmentation in bfloat16 would posterise the colours."""
        return torch.autocast(self.home.type, torch.bfloat16, enabled=self.bf16)

    def loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits[:, 0].float(), masks[..., 0] / 255)

    def note(self, name: str, value: Tensor) -> Tensor:
        """Add to this epoch's point on a curve, without waiting for the device."""
        self.noted[name].append(value.detach())
        return value

    def on_train_epoch_end(self) -> None:
        point = {name: torch.stack(values).mean().item() for name, values in self.noted.items()}
        self.noted.clear()
        point["learning_rate"] = self.adam.param_groups[0]["lr"]
        point["validation_loss"] = self._validation_loss()
        if not all(map(math.isfinite, point.values())):
            raise UserError("The loss is no longer a number. Lower the budget's learning rate.")
        self.judge(point["validation_loss"])
        self.curves.append(point)
        if self.epoch == self.job.schedule.epochs:
            self.trainer.should_stop = True  # after a resumption, ahead of Lightning's count
        elif time.monotonic() - self.saved_at >= self.job.checkpoint_every_s:
            self._save()
        self.job.on_epoch(self.curves)

    def judge(self, validation_loss: float) -> None:
        self.plateau.step(validation_loss)
        if validation_loss < self.best["loss"]:
            weights = {name: value.clone() for name, value in self.network.state_dict().items()}
            self.best = {"loss": validation_loss, "epoch": self.epoch, "weights": weights}

    @torch.no_grad()
    def _validation_loss(self) -> float:
        self.eval()
        parts = (part.split(self.job.schedule.batch_size) for part in self.validation)
        batches = zip(*parts, strict=True)
        losses = [len(masks) * self.loss(self(images), masks) for images, masks in batches]
        return torch.stack(losses).sum().item() / len(self.validation[0])

    def _resident(self, samples: Iterable[Labelled]) -> tuple[Tensor, Tensor]:
        side = self.job.input_px
        pairs = [(square_image(s.frame, side), square_mask(s.truth, side)) for s in samples]
        images, masks = (torch.from_numpy(np.stack(part)) for part in zip(*pairs, strict=True))
        return images.to(self.home), masks[..., None].to(self.home)

    def _stateful(self) -> dict[str, Any]:
        return {"module": self, "adam": self.adam, "plateau": self.plateau}

    def _save(self) -> None:
        state = {name: part.state_dict() for name, part in self._stateful().items()}
        content = io.BytesIO()
        torch.save(state | {"curves": self.curves, "best": self.best}, content)
        write_whole(self.job.checkpoint, content.getbuffer())
        self.saved_at = time.monotonic()

    def _resume(self, checkpoint: io.BytesIO) -> None:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        self.curves, self.best = state["curves"], state["best"]
        self.resumed_at = self.epoch


def _if_intact(checkpoint: Path) -> io.BytesIO | None:
    """A checkpoint is a zip file, whose checksums `torch.load` does not look at."""
    try:
        content = checkpoint.read_bytes()
        damaged = zipfile.ZipFile(io.BytesIO(content)).testzip()
    except (FileNotFoundError, zipfile.BadZipFile, zlib.error):
        return None
    return None if damaged else io.BytesIO(content)


def train(module: Segmenter) -> Trained:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    # Its advice on data loaders, idle GPUs and modules in eval mode does not apply.
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    trainer = pl.Trainer(
        accelerator=module.home.type,
        devices=[module.home.index] if module.home.type == "cuda" else 1,
        # Under SLURM, Lightning would requeue the job itself, in competition with Hydra.
        plugins=[LightningEnvironment()],
        max_epochs=module.job.schedule.epochs,
        barebones=True,
    )
    trainer.fit(module, train_dataloaders=range(module.steps))
    weights = weights_of(module.best["weights"])
    return Trained(weights, module.curves, module.best["epoch"], module.resumed_at)
