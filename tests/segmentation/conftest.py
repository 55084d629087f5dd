import pytest
import torch
from frames import labelled

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.segmentation.job import Job
from scanvar_runner.segmentation.methods import PaperUNet
from scanvar_runner.segmentation.regimes import Schedule


@pytest.fixture(scope="session")
def samples():
    return {name: [labelled(seed, name) for seed in range(6)] for name in "ACD"}


@pytest.fixture
def job(samples, tmp_path):
    """Makes a job that trains a tiny U-Net on scanner C, with D and A unlabelled."""
    torch.set_num_threads(1)

    def make(epochs=4, rate=5e-3, patience=10, **changes):
        fields = {
            "network": PaperUNet().build(4, seed=0),
            "input_px": 64,
            "train": samples["C"][:4],
            "validation": samples["C"][4:],
            "unlabelled": [[sample.frame for sample in samples[name][:4]] for name in "DA"],
            "schedule": Schedule(epochs, rate, 2, patience, 0.1),
            "seed": 7,
            "hardware": Hardware("cpu", "fp32"),
            "checkpoint": tmp_path / "checkpoint",
            "checkpoint_every_s": 1e9,
            "on_step": lambda: None,
            "on_epoch": lambda curves: None,
        }
        return Job(**fields | changes)

    return make
