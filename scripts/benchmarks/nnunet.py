"""nnU-Net's 2D configuration, as it plans itself, on a clock. Run it in a process of its own.

Its own epoch of 250 steps would outlast the clock. So its learning rate falls with the time, by
its own rule, and no time goes to validation.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

_NUMBER, _NAME = 1, "Dataset001_Fields"


class Snapshot(NamedTuple):
    steps: int
    seconds: float  # of planning, preprocessing, training until then, and predicting
    masks: Path


def trained_for(
    train: pd.DataFrame, test: pd.DataFrame, folder: Path, threads: int, stops_s: Sequence[float]
) -> list[Snapshot]:
    places = {f"nnUNet_{name}": str(folder / name) for name in ("raw", "preprocessed", "results")}
    os.environ.update(places, nnUNet_n_proc_DA=str(threads))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # which is kept for the table
    _write(train, test, folder / "raw" / _NAME)
    started = time.perf_counter()
    trainer = _planned(threads)
    trainer.on_train_start()
    trainer.on_train_epoch_start()
    ready_s, trained_s, steps, snapshots = time.perf_counter() - started, 0.0, 0, []
    for stop_s in stops_s:
        while trained_s < stop_s:
            started = time.perf_counter()
            trainer.lr_scheduler.step(trainer.num_epochs * trained_s / stops_s[-1])
            trainer.train_step(next(trainer.dataloader_train))
            trained_s, steps = trained_s + time.perf_counter() - started, steps + 1
        started, masks = time.perf_counter(), folder / f"after-{stop_s}"
        _predict(trainer, folder / "raw" / _NAME / "imagesTs", masks)
        snapshots.append(
            Snapshot(steps, ready_s + trained_s + time.perf_counter() - started, masks)
        )
    trainer.on_train_end()
    return snapshots


def _write(train: pd.DataFrame, test: pd.DataFrame, raw: Path) -> None:
    for name in "imagesTr", "labelsTr", "imagesTs":
        (raw / name).mkdir(parents=True)
    for name, scans in ("imagesTr", train), ("imagesTs", test):
        for number, path in scans.image.items():
            Image.open(path).convert("RGB").save(raw / name / f"{number}_0000.png")
    for number, path in train.annotation.items():
        labels = np.asarray(Image.open(path).convert("L")) > 0
        Image.fromarray(labels.astype(np.uint8)).save(raw / "labelsTr" / f"{number}.png")
    described = {
        "channel_names": dict(enumerate("RGB")),
        "labels": {"background": 0, "tumour": 1},
        "numTraining": len(train),
        "file_ending": ".png",
    }
    (raw / "dataset.json").write_text(json.dumps(described))


def _planned(threads: int) -> Any:
    import torch
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args

    planning.extract_fingerprints([_NUMBER], num_processes=threads, verbose=False)
    planning.plan_experiments([_NUMBER])
    planning.preprocess([_NUMBER], configurations=["2d"], num_processes=[threads])
    torch.set_num_threads(threads)
    return get_trainer_from_args(_NAME, "2d", "all", device=torch.device("cpu"))


def _predict(trainer: Any, images: Path, masks: Path) -> None:
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    trainer.save_checkpoint(str(Path(trainer.output_folder, "now.pth")))
    masks.mkdir()
    predictor = nnUNetPredictor(device=trainer.device, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(trainer.output_folder_base, ["all"], "now.pth")
    predictor.predict_from_files_sequential(str(images), str(masks))
