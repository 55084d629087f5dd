import numpy as np
import pytest
import torch
from commands import read_csv
from PIL import Image
from planted_crops import planted
from sklearn.metrics import average_precision_score
from torch import nn
from torchvision import transforms

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
TASK = "task=mitosis", "positive=yes", "held_out=d2", "repeats=1", "method=external"
MODEL = "method.path=lab.pt", "method.scaling=unit", "method.crop_px=12", "method.input_px=20"


def save(folder, signs, *last):
    """Each output is the mean of red less green, which is high on purple, times its sign."""
    layers = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, len(signs), bias=False)
    layers[2].weight.data = torch.outer(torch.tensor(signs), torch.tensor([20.0, -20, 0]))
    network = nn.Sequential(*layers, *last).eval()
    torch.jit.trace(network, torch.zeros(1, 3, 20, 20)).save(folder / "lab.pt")
    return network


@pytest.mark.parametrize(
    ("signs", "last", "declared", "chance"),
    [
        ([1, -1], [], "output=logits classes=[Yes,no]", lambda out: out.softmax(1)[:, 0]),
        ([1], [], "output=logits classes=[no,yes]", lambda out: out.sigmoid()[:, 0]),
        ([0, -1, 1], [nn.Softmax(1)], "output=probabilities classes=[dirt,no,yes]",
         lambda out: out[:, 2]),
    ],
)  # fmt: skip
def test_every_crop_gets_the_models_own_score(scanvar, tmp_path, signs, last, declared, chance):
    cohort, network = (
        planted(tmp_path, "colour", crops=2, tint=(-30, 0, 0)),
        save(tmp_path, signs, *last),
    )
    done = scanvar(*TASK, *MODEL, cohort, *(f"method.{own}" for own in declared.split()))
    rows = done.table("crop_scores")
    assert len(rows) == len(read_csv(tmp_path / "crops.csv"))
    assert not done.entries("weights")
    seen = transforms.Compose(
        [transforms.CenterCrop(12), transforms.Resize(20), transforms.ToTensor()]
    )
    crops = torch.stack([seen(Image.open(tmp_path / row["crop"])) for row in rows])
    scores = chance(network(crops)).detach().numpy()
    assert [float(row["score"]) for row in rows] == pytest.approx(scores, abs=1e-5)
    for summary in done.table("crop_summary"):
        own = np.array([row["side"] == summary["side"] for row in rows])
        truth = np.array([row["label"] == "yes" for row in rows])
        assert float(summary["ap"]) == pytest.approx(
            average_precision_score(truth[own], scores[own])
        )


def test_a_probe_and_a_normaliser_reach_it(scanvar, tmp_path):
    save(tmp_path, [1])
    cohort = planted(tmp_path, "colour", crops=4, tint=(-70, 35, -70))
    declared = *TASK, *MODEL, cohort, "method.output=logits", "method.classes=[no,yes]"
    scanvar(*declared, "probe=greyscale")
    done = scanvar(*declared, "normalisation=reinhard", report=True)
    found = {
        (row["normalisation"], row["probe"], row["side"]): float(row["balanced_accuracy"])
        for row in done.table("crop_summary")
    }
    assert found["none", "none", "home"] == 1
    assert found["none", "greyscale", "home"] == found["none", "none", "away"] == 0.5
    assert found["reinhard", "none", "away"] > 0.9
    (page,) = done.out.rglob("*.html")
    assert "Trained elsewhere" in page.read_text()
    assert "Trained without" not in page.read_text()


@pytest.mark.parametrize(
    ("last", "declared", "said"),
    [
        ([], "method.classes=[no,yes,dirt]", "scores for 2 classes"),
        ([], "method.classes=[no,yse]", "has crops of 'yes'"),
        ([], "method.output=probabilities", "method.output=logits"),
        ([nn.Softmax(1)], "method.output=logits", "method.output=probabilities"),
        ([nn.Sigmoid()], "method.output=probabilities", "do not add up"),
        ([], "regime=pooled", "learns nothing"),
    ],
)
def test_a_wrong_declaration_is_refused_before_any_work(scanvar, tmp_path, last, declared, said):
    save(tmp_path, [-30, 90], *last)
    right = "method.output=logits", "method.classes=[no,yes]"
    done = scanvar(
        *TASK, *MODEL, planted(tmp_path, "colour", crops=2), *right, declared, fails=True
    )
    assert said in " ".join(done.text.split())
    assert not done.out.exists()
