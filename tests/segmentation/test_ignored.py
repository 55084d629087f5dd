import numpy as np
import pytest
import torch
from recipes import PAPER
from sklearn.metrics import log_loss

from scanvar_runner.segmentation.letterbox import square_targets
from scanvar_runner.segmentation.training import SegmentationModule


def test_the_loss_is_that_of_the_known_pixels(job):
    rng = np.random.default_rng(0)
    truth, ignored = rng.random((2, 16, 16)) < 0.4
    logits = torch.from_numpy(rng.normal(size=(1, 1, 16, 16)))
    targets = torch.from_numpy(square_targets(np.ma.masked_array(truth, ignored), 16))[None]
    expected = log_loss(truth[~ignored], logits.sigmoid().numpy()[0, 0][~ignored])
    assert SegmentationModule(job(), PAPER).loss(logits, targets).item() == pytest.approx(
        expected, rel=1e-5
    )
