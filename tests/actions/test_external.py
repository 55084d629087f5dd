import shlex
import sys

import pytest
import torch
from commands import BRIEF, read_csv
from torch import nn


@pytest.mark.parametrize("suffix", ["onnx", "pt2"])
def test_an_exported_network_scores_the_same(scanvar, demo, suffix):
    own = scanvar(
        f"cohort={demo}",
        *BRIEF,
        "budget.epochs=15",
        "fold=1",
        "fold_seed=3",
        "source=C",
        "normalisation=reinhard",
    ).table("scores")
    own = [row for row in own if row["normalisation"] == "reinhard"]
    exported = scanvar("action=export", "experiment=unet", f"export_format={suffix}")
    (command,) = (line for line in exported.text.splitlines() if "method=external" in line)
    (folds,) = exported.out.glob("exports/*/folds.csv")
    assert {row["slide"] for row in read_csv(folds)} == {row["slide"] for row in own}
    arguments = shlex.split(command)[1:-1]
    run = scanvar(*arguments, f"cohort={demo}", "source=C", "normalisation=reinhard")
    audited = [
        float(row["mcc"])
        for row in run.table("scores")
        if row["experiment"].startswith("external-single-reinhard")
    ]
    assert min(audited) > 0.3
    assert audited == pytest.approx([float(row["mcc"]) for row in own], abs=1e-4)
    assert (
        "Found"
        in scanvar(*arguments, f"cohort={demo}", "action=predict", "experiment=external").text
    )
    assert (
        "same file"
        in scanvar(f"cohort={demo}", "action=predict", "experiment=external", fails=True).text
    )


class Darkness(nn.Module):
    """Finds pixels whose red is under 170 of 255, whatever the form of its input and output."""

    def __init__(self, mean=0.0, std=1.0, classes=1, squash=False, nhwc=False, limit=170):
        super().__init__()
        self.form = mean, std, classes, squash, nhwc
        self.limit = nn.Parameter(torch.tensor(limit / 255))

    def forward(self, image):
        mean, std, classes, squash, nhwc = self.form
        red = image[..., 0] if nhwc else image[:, 0]
        logit = 50 * (self.limit - (red * std + mean))
        axis = 3 if nhwc else 1
        planes = torch.stack([0 * logit, logit][-classes:], axis)
        return (planes.softmax(axis) if classes > 1 else planes.sigmoid()) if squash else planes


def save(path, model, nhwc=False):
    example = torch.zeros((1, 128, 128, 3) if nhwc else (1, 3, 128, 128))
    torch.export.save(torch.export.export(model, (example,)), path)
    return "method=external", f"method.path={path}", "method.input_px=128", "fold=0", "target=A"


def test_every_declared_form_gives_the_same_scores(scanvar, demo, tmp_path):
    forms = {
        "scaling=unit output=logits": {},
        "scaling=byte output=probabilities": {"std": 1 / 255, "squash": True},
        "scaling=imagenet output=logits foreground=1": {"mean": 0.485, "std": 0.229, "classes": 2},
        "scaling=signed output=probabilities foreground=1 layout=nhwc": {
            "mean": 0.5,
            "std": 0.5,
            "classes": 2,
            "squash": True,
            "nhwc": True,
        },
        "scaling=custom mean=[0.7,0,0] std=[0.1,1,1] output=logits": {"mean": 0.7, "std": 0.1},
        "scaling=unit output=logits fit=stretch": {},
        "scaling=unit output=logits fit=tiles": {},
    }
    found = []
    for declared, form in forms.items():
        model = save(tmp_path / "a model.pt2", Darkness(**form), form.get("nhwc"))
        settings = [f"method.{setting}" for setting in declared.split()]
        run = scanvar(f"cohort={demo}", *model, *settings, out=f"out-{len(found)}")
        found.append(float(run.table("summary")[0]["mcc_mean"]))
    assert found[0] > 0.8
    assert found[:5] == pytest.approx([found[0]] * 5, abs=1e-4)
    assert found[5:] == pytest.approx([found[0]] * 2, abs=0.03)


LAB = """
from torch import nn

class Net(nn.Conv2d):
    def __init__(self, outputs):
        super().__init__(3, outputs, 1)

    def forward(self, image):
        return super().forward(image) + {shift}
"""


def test_weights_score_as_their_export_and_follow_their_code(scanvar, demo, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    network = nn.Conv2d(3, 1, 1)
    weights = {"weight": torch.tensor([-50.0, 0, 0]).view(1, 3, 1, 1), "bias": torch.tensor([33.0])}
    network.load_state_dict(weights)
    torch.save(weights, tmp_path / "weights.pth")
    declared = *save(tmp_path / "m.pt2", network), f"cohort={demo}", "method.fit=tiles"
    declared += "method.scaling=unit", "method.output=logits"
    (exported,) = scanvar(*declared, out="exported").table("summary")
    own = "method.path=weights.pth", "method.module=lab_dark.Net", "+method.arguments.outputs=1"
    for shift in (0, -6):
        (tmp_path / "lab_dark.py").write_text(LAB.format(shift=shift))
        run = scanvar(*declared, *own)
        del sys.modules["lab_dark"]
    scores = {row["status"]: float(row["mcc_mean"]) for row in run.table("summary")}
    assert scores["outdated"] == pytest.approx(float(exported["mcc_mean"]), abs=1e-6)
    assert scores["outdated"] > 0.8
    assert abs(scores["partial"] - scores["outdated"]) > 0.01


def test_a_changed_file_is_another_experiment(scanvar, demo, tmp_path):
    for limit in (170, 100):
        model = save(tmp_path / "m.pt2", Darkness(limit=limit))
        run = scanvar(f"cohort={demo}", *model, "method.scaling=unit", "method.output=logits")
    assert len({row["mcc_mean"] for row in run.table("summary")}) == 2


@pytest.mark.parametrize(
    ("model", "declared", "said"),
    [
        (Darkness(), "scaling=unit", "method.output must be given"),
        (Darkness(), "scaling=unit output=probabilities", "method.output=logits"),
        (Darkness(squash=True), "scaling=unit output=logits", "method.output=probabilities"),
        (Darkness(classes=2), "scaling=unit output=logits", "method.foreground"),
        (Darkness(), "scaling=unit output=logits input_px=64", "method.input_px"),
        (Darkness(), "scaling=custom output=logits", "method.mean"),
        (Darkness(), "scaling=unit output=logits path=nowhere.onnx", "nowhere.onnx"),
        (nn.BatchNorm2d(3), "scaling=unit output=logits", "training mode"),
    ],
)
def test_a_wrong_declaration_is_refused_before_any_work(
    scanvar, demo, tmp_path, model, declared, said
):
    settings = [f"method.{setting}" for setting in declared.split()]
    run = scanvar(f"cohort={demo}", *save(tmp_path / "m.pt2", model), *settings, fails=True)
    assert said in run.text
    assert not run.out.exists()


def test_a_replaced_model_outdates_its_result_and_needs_no_experiment(scanvar, demo, tmp_path):
    declared = f"cohort={demo}", "method.scaling=unit", "method.output=logits"
    for name, limit in ("a", 170), ("b", 160), ("a", 150):
        model = save(tmp_path / f"{name}.pt2", Darkness(limit=limit))
        run = scanvar(*model, *declared)
    assert sorted(row["status"] for row in run.table("summary")) == ["outdated", *["partial"] * 2]
    assert "Found" in scanvar(*model, *declared, "action=predict", out="new").text
