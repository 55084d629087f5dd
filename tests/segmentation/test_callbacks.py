from pathlib import Path

import pytest
from commands import read_csv
from recipes import ADVERSARIAL, SUPERVISED, moved

from scanvar_runner.cli.components import optimiser_from, trainer_from
from scanvar_runner.errors import UserError

LIGHTNING = "pytorch_lightning.callbacks"
# No epoch improves by this much, so it stops after the first and five more.
EARLY = {
    "_target_": f"{LIGHTNING}.EarlyStopping",
    "monitor": "validation_loss",
    "min_delta": 100,
    "patience": 5,
}


class Interrupted(Exception):
    pass


def stop_after_three(curves):
    if len(curves) == 3:
        raise Interrupted


@pytest.mark.parametrize(("callback", "resumed_at"), [("Shaker", 3), ("Forgetful", 0)])
def test_resuming_under_callbacks_is_exact(job, tmp_path, callback, resumed_at):
    accumulation = {"_target_": f"{LIGHTNING}.GradientAccumulationScheduler", "scheduling": {2: 2}}
    block = {
        "callbacks": [EARLY, accumulation, {"_target_": f"lab_callbacks.{callback}"}],
        "logger": {"_target_": "pytorch_lightning.loggers.CSVLogger", "save_dir": str(tmp_path)},
    }
    sgd = optimiser_from({"_target_": "torch.optim.SGD", "momentum": 0.9})
    own = {"trainer": trainer_from(block, tmp_path), "optimiser": sgd}
    unbroken = SUPERVISED.fit(job(20, **own))
    with pytest.raises(Interrupted):
        SUPERVISED.fit(job(20, checkpoint_every_s=0, on_epoch=stop_after_three, **own))
    resumed = SUPERVISED.fit(job(20, **own))
    assert (len(resumed.curves), resumed.resumed_at_epoch) == (6, resumed_at)
    assert resumed.curves == unbroken.curves
    assert not moved(unbroken.weights, resumed.weights)
    (log,) = tmp_path.rglob("metrics.csv")
    assert [float(row["train_loss"]) for row in read_csv(log)] == [
        point["train_loss"] for point in unbroken.curves
    ]


@pytest.mark.parametrize(
    ("callback", "said"),
    [
        ({"_target_": f"{LIGHTNING}.ModelCheckpoint"}, "cannot be honoured"),
        ({"_target_": f"{LIGHTNING}.Timer"}, "cannot be honoured"),
        ({"_target_": f"{LIGHTNING}.Nothing"}, "Nothing cannot be made"),
        (EARLY | {"patients": 3}, "patients"),
        (EARLY | {"check_on_train_epoch_end": False}, "never called"),
        ({"_target_": "lab_callbacks.Validator"}, "on_validation_end"),
        ({"_target_": "lab_callbacks.Stopper"}, "needs all its phases"),
        ({"_target_": "builtins.dict"}, "is no Callback"),
    ],
)
def test_what_cannot_be_honoured_is_refused(job, tmp_path, callback, said):
    with pytest.raises(UserError, match=said):
        ADVERSARIAL.fit(job(trainer=trainer_from({"callbacks": [callback]}, tmp_path)))


def test_editing_a_users_callback_makes_other_settings(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lab").mkdir()

    def settings(code):
        (tmp_path / "lab" / "hooks.py").write_text(code)
        return trainer_from({"callbacks": [{"_target_": "lab.hooks.Mine"}]}, Path())

    assert settings("size = 1") == settings("size = 1") != settings("size = 2")
