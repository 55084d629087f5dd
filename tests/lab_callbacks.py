"""Callbacks as a lab would write them."""

import pytorch_lightning as pl
import torch


class Forgetful(pl.Callback):
    """Shakes the weights by all that a callback can depend on."""

    def __init__(self):
        self.calls = 0

    @torch.no_grad()
    def on_train_epoch_start(self, trainer, module):
        self.calls += 1
        last = float(trainer.callback_metrics.get("validation_loss", 0))
        size = 1e-4 * (self.calls + trainer.current_epoch + trainer.global_step + last)
        first, second, *_ = module.network.parameters()
        first.add_(size * torch.randn(first.shape))
        if trainer.current_epoch == 1:
            second.requires_grad_(False)


class Shaker(Forgetful):
    def state_dict(self):
        return {"calls": self.calls}

    def load_state_dict(self, state):
        self.calls = state["calls"]


class Stopper(pl.Callback):
    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop = True


class Validator(pl.Callback):
    def on_validation_end(self, trainer, module):
        trainer.should_stop = True
