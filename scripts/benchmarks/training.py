"""Training the paper's U-Net, beside a plain Lightning loop. It runs on a GPU where there is one.

It needs only PyTorch, Lightning, joblib and scikit-image. With no installation, in the checkout:

    PYTHONPATH=.:scripts python -m benchmarks training
"""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytorch_lightning as pl
import torch
from skimage.color import hed2rgb, rgb2hed
from skimage.transform import resize
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.bench import Bench, Check, Row, in_new_process
from scanvar_runner.colour.density import RGB_FROM_HED, from_density
from scanvar_runner.engine.hardware import Hardware, cores
from scanvar_runner.segmentation.training import SegmentationModule
from scanvar_runner.segmentation.unet import UNet, initialised
from scanvar_runner.training.job import TrainingJob
from scanvar_runner.training.loop import train
from scanvar_runner.training.weights import applied

_BATCH, _TOLERATED_DICE = 4, 0.02
_AUGMENTATION = SimpleNamespace(
    flips=True, stain_scale=(0.5, 2.0), brightness_scale=(0.75, 1.25), brightness_shift=15
)

Square = tuple[np.ndarray, np.ndarray]  # uint8 RGB, and a mask of 0 and 255


@dataclass(frozen=True)
class Job(TrainingJob):
    train: list[Square]
    validation: list[Square]


Fit = Callable[[Job], nn.Module]


def rows(bench: Bench) -> Iterator[Row]:
    hardware = Hardware()
    ours_s, ours = in_new_process(_measure, fit_ours, bench)
    with patch.dict(os.environ, THP_MEM_ALLOC_ENABLE="0"):  # PyTorch's default, which we change
        plain_s, plain = in_new_process(_measure, fit_plain, bench)
    size = "" if _on_gpu() else ", in three trainings each of width 8 at 96 px"
    check = Check(
        ours > max(plain - _TOLERATED_DICE, 0.8), f"Dice {ours:.3f} against {plain:.3f}{size}"
    )
    what = "Training at 512 px, per image ({device}, {precision})".format_map(hardware.describe())
    note = "Synthetic; whole trainings, with validation"
    yield Row(what, ours_s, "plain Lightning", plain_s, 3, check, note)


def _on_gpu() -> bool:
    return Hardware().torch_device().type == "cuda"


def _measure(fit: Fit, bench: Bench) -> tuple[float, float]:
    """Seconds per image, with all set-up and compilation, and the Dice on unseen slides."""

    def trained(
        slides: int, width: int, side: int, epochs: int, rate: float, seed: int = 0
    ) -> tuple[float, float]:
        job = synthetic_job(bench.folder, slides, width, side, epochs, rate, seed)
        done = bench.once(partial(fit, job))
        network = done.result.to(job.hardware.torch_device()).eval()
        seen = len(job.train) + len(job.validation)
        unseen = [_square(seen + number, side) for number in range(8 if epochs > 4 else 0)]
        return done.seconds / epochs / slides, _dice(network, unseen)

    trained(4, 4, 64, 1, 1e-3)  # so that neither pays for the libraries' first use
    if _on_gpu():  # a fold of the paper's cohort at its full budget, which takes a CPU hours
        return trained(64, 32, 512, 200, 1e-3)
    dice = fmean(trained(16, 8, 96, 40, 5e-3, seed)[1] for seed in range(3))
    return trained(8, 32, 512, 4, 1e-3)[0], dice


def synthetic_job(
    folder: Path, slides: int, width: int, side: int, epochs: int, rate: float, seed: int = 0
) -> Job:
    squares = [_square(number, side) for number in range(slides + slides // 4)]
    return Job(
        network=initialised(UNet(width), seed),
        input_px=side,
        schedule=SimpleNamespace(
            epochs=epochs, learning_rate=rate, batch_size=_BATCH, patience=10, plateau_factor=0.1
        ),
        seed=seed,
        hardware=Hardware(),
        checkpoint=folder / "checkpoint",
        checkpoint_every_s=np.inf,
        on_step=lambda: None,
        on_epoch=lambda curves: None,
        train=squares[:slides],
        validation=squares[slides:],
    )


@cache
def _square(number: int, side: int) -> Square:
    """Blue nodes with pale centres, among pink tissue and glass."""
    rng = np.random.default_rng(number)
    nodes, tissue, pallor = (
        resize(rng.normal(size=(n, n)), (side, side), order=3) for n in (5, 7, 12)
    )
    mask = nodes > np.quantile(nodes, 0.8)
    blue = np.where(mask, 0.8 - 0.5 * (pallor > 1), 0.15 + 0.3 * (pallor < -1) * (tissue > 0))
    stains = np.dstack([blue, np.full_like(blue, 0.4)]) * (mask | (tissue > 0))[..., None]
    stains *= rng.uniform(0.8, 1.2, 2) * rng.lognormal(0, 0.2, stains.shape)
    return from_density(stains @ RGB_FROM_HED[:2] + 0.04), mask * np.uint8(255)


def _dice(network: nn.Module, squares: list[Square]) -> float:
    scores = []
    for image, mask in squares:
        found, truth = applied(network, image[None])[0, 0].cpu().numpy() > 0, mask > 0
        scores.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    return fmean(scores or [np.nan])


class _Ours(SegmentationModule):
    def squares(self, samples: list[Square]) -> tuple[Tensor, Tensor]:
        """Neither side has frames to resize, which happens once and before the first epoch."""
        images, masks = (self.resident(np.stack(part)) for part in zip(*samples, strict=True))
        return images, masks[..., None]


def fit_ours(job: Job) -> nn.Module:
    weights = train(_Ours(job, _AUGMENTATION)).weights
    job.network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return job.network


class _Slides(torch.utils.data.Dataset):
    def __init__(self, squares: list[Square], augments: bool) -> None:
        self.squares, self.augments = squares, augments

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        image, mask = (part.astype(np.float32) / 255 for part in self.squares[index])
        if self.augments:
            rng = np.random.default_rng(torch.randint(2**31, ()).item())
            axes = tuple(axis for axis in (0, 1) if rng.random() < 0.5)
            image, mask = np.flip(image, axes), np.flip(mask, axes)
            image = hed2rgb(rgb2hed(image) * rng.uniform(0.5, 2, 3))
            image = np.clip(image * rng.uniform(0.75, 1.25) + rng.uniform(-15, 15) / 255, 0, 1)
        planes = np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)
        return torch.from_numpy(planes), torch.from_numpy(mask.copy())[None]


class _Plain(pl.LightningModule):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.network, self.schedule = job.network, job.schedule
        self.lowest, self.best, self.on_epoch = np.inf, {}, job.on_epoch

    def configure_optimizers(self) -> dict:
        adam = torch.optim.Adam(self.parameters(), self.schedule.learning_rate)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(adam, patience=self.schedule.patience)
        return {"optimizer": adam, "lr_scheduler": plateau, "monitor": "loss"}

    def training_step(self, batch: list[Tensor]) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(self.network(batch[0]), batch[1])

    def validation_step(self, batch: list[Tensor]) -> None:
        self.log("loss", self.training_step(batch))

    def on_train_epoch_end(self) -> None:
        if (loss := self.trainer.callback_metrics["loss"].item()) < self.lowest:
            state = self.network.state_dict()
            self.lowest, self.best = loss, {name: value.clone() for name, value in state.items()}
        self.on_epoch([])


def fit_plain(job: Job) -> nn.Module:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    torch.manual_seed(job.seed)
    device = job.hardware.torch_device().type
    # Workers pay only where the network leaves the cores free.
    workers = {"num_workers": cores(), "persistent_workers": True, "pin_memory": True}
    workers = workers if device == "cuda" else {}
    loaders = (
        DataLoader(_Slides(samples, augments), _BATCH, shuffle=augments, **workers)
        for samples, augments in ((job.train, True), (job.validation, False))
    )
    extras = "logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"
    off = dict.fromkeys(extras, False)
    trainer = pl.Trainer(
        accelerator=device, devices=1, max_epochs=job.schedule.epochs, num_sanity_val_steps=0, **off
    )
    trainer.fit(module := _Plain(job), *loaders)
    job.network.load_state_dict(module.best)
    return job.network
