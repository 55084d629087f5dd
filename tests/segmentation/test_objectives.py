"""Losses and optimisers, against other implementations and through every recipe."""

import pytest
import torch
from recipes import ADVERSARIAL, FINE_TUNING, MIXUP, SUPERVISED, moved, snapshot
from segmentation_models_pytorch.losses import DiceLoss
from sklearn.metrics import log_loss

from scanvar_runner.cli.components import optimiser_from
from scanvar_runner.training.losses import Loss


def test_dice_and_the_sum_are_those_of_the_known_pixels():
    torch.manual_seed(0)
    logits = torch.randn(3, 16, 16, requires_grad=True)
    truth, known = torch.rand(2, 3, 16, 16) < 0.6
    theirs = DiceLoss("binary", smooth=0.5, ignore_index=9)  # it doubles the smoothing
    marked = torch.where(known, truth.long(), 9)
    dice = sum(theirs(a[None], b[None]).item() for a, b in zip(logits, marked, strict=True)) / 3
    entropy = log_loss(truth[known], logits.detach().sigmoid()[known])
    inputs = logits, truth.float(), known.float()
    assert Loss(0, 1)(*inputs).item() == pytest.approx(dice, rel=1e-5)
    total = Loss(1, 2)(*inputs)
    assert total.item() == pytest.approx(entropy + 2 * dice, rel=1e-5)
    total.backward()
    assert torch.equal(logits.grad != 0, known)


def test_sgd_decays_the_weights_as_its_formula_says(job):
    def after_one_step(decay):
        sgd = optimiser_from({"_target_": "torch.optim.SGD", "weight_decay": decay})
        work = job(1, rate=0.1, optimiser=sgd, train=job().train[:2])
        return SUPERVISED.fit(work).weights["encoder.0.0.weight"]

    start = snapshot(job().network)["encoder.0.0.weight"].numpy()
    assert after_one_step(0.5) - after_one_step(0) == pytest.approx(-0.1 * 0.5 * start, abs=1e-6)


@pytest.mark.parametrize("recipe", [FINE_TUNING, ADVERSARIAL, MIXUP])
def test_every_recipe_takes_the_loss_and_the_optimiser(job, recipe):
    usual = recipe.fit(job()).weights
    sgd = optimiser_from({"_target_": "torch.optim.SGD", "momentum": 0.9})
    assert moved(usual, recipe.fit(job(loss=Loss(0, 1))).weights)
    assert moved(usual, recipe.fit(job(optimiser=sgd)).weights)
