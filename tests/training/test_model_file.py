"""Every way to save one network must give that network's own outputs."""

import argparse
import io
import sys
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import safetensors.torch
import torch
from omegaconf import OmegaConf
from torch import nn

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import UserError
from scanvar_runner.training.model_file import ModelFile

pytestmark = pytest.mark.filterwarnings("ignore")
RGB = np.random.default_rng(0).integers(0, 256, (7, 8, 12, 3), np.uint8)
INPUT = torch.tensor(RGB / 255).float().permute(0, 3, 1, 2).contiguous()
SOURCE = """
import pytorch_lightning as pl
from torch import nn

batches = []

class Net(nn.Sequential):
    def __init__(self, classes=2, slope=0.1, depth=1):
        more = [nn.Conv2d(classes, classes, 1) for _ in range(depth)]
        super().__init__(nn.Conv2d(3, classes, 1), nn.BatchNorm2d(classes), nn.Dropout(),
                         nn.LeakyReLU(slope), *more)

class Lit(pl.LightningModule):
    def __init__(self, classes, slope=0.1, rate=0.1):
        super().__init__()
        self.save_hyperparameters()
        self.net = Net(classes, slope)

    def forward(self, image):
        batches.append(len(image))
        return self.net(image)

def tied():
    net = Net(depth=2)
    net[5].weight = net[4].weight
    return net

class ForOne(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.net = fault, Net()

    def forward(self, image):
        if self.fault == "centres":
            return self.net(image - image.mean())
        return self.net(image)[0] if self.fault == "first" else self.net(image.view(1, 3, 8, 12))
"""


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    (tmp_path / "lab_nets.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield __import__("lab_nets")
    del sys.modules["lab_nets"]


@pytest.fixture
def net(lab):
    return used(lab.Net())


def used(network):
    """With statistics of its own, so that training mode would show."""
    network.train()(INPUT)
    return network.eval()


def outputs(rgb=RGB, **settings):
    model = ModelFile(**{"path": "model.bin", "scaling": "unit"} | settings)
    return model.run(rgb, Hardware())


def refusal(**settings):
    with pytest.raises(UserError) as caught:
        outputs(**settings)
    return str(caught.value)


def own(network, tolerance=1e-5):
    return pytest.approx(network(INPUT).detach().numpy(), abs=tolerance)


def save_exported(network, batch=1, free=None, dtype=torch.float32):
    shapes = free and ({0: free},)
    program = torch.export.export(network, (INPUT[:batch].to(dtype),), dynamic_shapes=shapes)
    torch.export.save(program, saved := io.BytesIO())
    Path("model.bin").write_bytes(saved.getvalue())


def save_onnx(network, batch=1, dtype=torch.float32, **more):
    example = (INPUT[:batch].to(dtype),)
    torch.onnx.export(network, example, "model.bin", input_names=["x"], dynamo=False, **more)


def prefixed(prefix, network):
    return {prefix + name: weight for name, weight in network.state_dict().items()}


WHOLE = {
    "onnx of one": save_onnx,
    "onnx of four": lambda net: save_onnx(net, 4),
    "onnx of any": lambda net: save_onnx(net, dynamic_axes={"x": {0: "n"}}),
    "pt2 of three": lambda net: save_exported(net, 3),
    "pt2 of 3 to 5": lambda net: save_exported(net, 4, torch.export.Dim("n", min=3, max=5)),
    "pt2 of any": lambda net: save_exported(net, 2, torch.export.Dim.DYNAMIC),
    "traced": lambda net: torch.jit.trace(net, INPUT[:1]).save("model.bin"),
    "scripted in training": lambda net: torch.jit.script(net.train()).save("model.bin"),
    "frozen": lambda net: torch.jit.freeze(torch.jit.script(net)).save("model.bin"),
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_whole_model_gives_its_own_outputs(net, form):
    WHOLE[form](net)
    assert outputs() == own(net.eval())
    assert "needs no method.module" in refusal(module="lab_nets.Net")


@pytest.mark.parametrize(
    "save",
    [
        lambda net: save_onnx(net, 2, torch.half),
        lambda net: save_exported(net, 2, dtype=torch.half),
        lambda net: torch.jit.trace(net, INPUT.half()).save("model.bin"),
    ],
)
def test_half_precision(net, save):
    save(net.half())
    assert outputs().dtype == np.float32
    assert outputs() == own(net.float(), 5e-3)


WEIGHTS = {
    "plain": lambda net: net.state_dict(),
    "parallel": lambda net: prefixed("module.", net),
    "compiled": lambda net: {"model": prefixed("_orig_mod.module.", net), "epoch": 3},
    "wrapped": lambda net: {"state_dict": prefixed("net._orig_mod.", net) | {"loss.w": INPUT}},
    "among objects": lambda net: {
        "model_state_dict": net.state_dict(),
        "history": defaultdict(list, loss=[np.ones(2)]),
        "best": np.float64(0.9),
        "args": argparse.Namespace(out=Path("runs")),
        "config": OmegaConf.create({"sizes": [1, 2]}),
    },
}


@pytest.mark.parametrize("form", WEIGHTS)
def test_a_state_dict_gives_its_networks_outputs(net, form):
    torch.save(WEIGHTS[form](net), "model.bin")
    assert outputs(module="lab_nets.Net") == own(net)


def test_safetensors_with_shared_weights_and_the_oldest_format(lab):
    safetensors.torch.save_model(net := used(lab.tied()), "model.bin")
    assert outputs(module="lab_nets:tied") == own(net)
    torch.save(net.state_dict(), "model.bin", _use_new_zipfile_serialization=False)
    assert outputs(module="lab_nets.tied") == own(net)


def save_checkpoint(module):
    trainer = pl.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(module)
    trainer.save_checkpoint("model.bin")


def test_a_checkpoint_is_built_from_its_hyper_parameters(lab):
    save_checkpoint(module := used(lab.Lit(classes=5, slope=0.3)))
    assert outputs(module="lab_nets.Lit") == own(module)
    assert outputs(module="lab_nets.Net") == own(module)
    module.net[3].negative_slope = 0.9
    assert outputs(module="lab_nets.Lit", arguments={"slope": 0.9}) == own(module)


def test_a_pickled_hyper_parameter_must_be_given(lab):
    save_checkpoint(module := used(lab.Lit(classes=2, slope=np.float64(0.3))))
    assert "+method.arguments.slope=" in refusal(module="lab_nets.Lit")
    assert outputs(module="lab_nets.Lit", arguments={"slope": 0.3}) == own(module)


def test_threads_share_one_model_and_run_it_in_batches(lab):
    save_checkpoint(module := used(lab.Lit(classes=2)))
    outputs(module="lab_nets.Lit")
    lab.batches.clear()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: outputs(module="lab_nets.Lit"), range(6)))
    assert lab.batches == [len(RGB)] * 6
    assert all(one == own(module) for one in found)


@pytest.mark.parametrize("fault", ["centres", "first", "reshapes"])
def test_a_model_written_for_one_picture_gets_one_at_a_time(lab, fault):
    used((network := lab.ForOne(fault)).net)
    torch.save(network.state_dict(), "model.bin")
    expected = torch.stack([network(one[None]).view(2, 8, 12) for one in INPUT]).detach().numpy()
    found = outputs(module="lab_nets.ForOne", arguments={"fault": fault})
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_program_saved_on_a_gpu_runs_on_a_cpu(net, monkeypatch):
    class Shifted(nn.Sequential):
        def forward(self, image):
            return self[0](image) + torch.ones(1, device=image.device)

    with monkeypatch.context() as patch:  # a device is written in pickles, and below in JSON
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        save_exported(network := Shifted(net).eval())
    with zipfile.ZipFile("model.bin") as cpu, zipfile.ZipFile("gpu.pt2", "w") as gpu:
        for name in cpu.namelist():
            on_cpu, on_gpu = b'"type": "cpu", "index": null', b'"type": "cuda", "index": 0'
            gpu.writestr(name, cpu.read(name).replace(on_cpu, on_gpu))
    assert on_gpu in Path("gpu.pt2").read_bytes()
    with pytest.raises(RuntimeError):
        torch.export.load("gpu.pt2")
    assert outputs(path="gpu.pt2") == own(network)


class Marker:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_pickled_code_never_runs(net):
    torch.save({"model": net.state_dict(), "note": Marker()}, "model.bin")
    assert outputs(module="lab_nets.Net") == own(net)
    torch.save([Marker()], "model.bin", _use_new_zipfile_serialization=False)
    assert "could run any code" in refusal(module="lab_nets.Net")
    assert not Path("unpickled").exists()
    for saved in net, {"model": net}:
        torch.save(saved, "model.bin")
        assert "whole pickled model" in refusal()
        assert "torch.save(model.state_dict()" in refusal(module="lab_nets.Net")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"module": None}, "holds only weights (0.weight"),
        ({"module": "lab_nets.Nett"}, "has no attribute 'Nett'"),
        ({"module": "lab_nets"}, "is no class or function"),
        ({"module": "lab_nets.Lit"}, "missing 1 required positional argument: 'classes'"),
        ({"arguments": {"classes": 3}}, "(2, 3, 1, 1) in the file, (3, 3, 1, 1) in the network"),
        ({"arguments": {"depth": 2}}, "The file lacks 5.weight, 5.bias."),
        ({"arguments": {"depth": 0}}, "The network lacks 4.bias, 4.weight."),
        ({"layout": "nhwc"}, "expected input[1, 8, 12, 3] to have 3 channels"),
    ],
)
def test_a_mistake_about_weights_gets_its_cause(net, settings, said):
    torch.save(net.state_dict(), "model.bin")
    assert said in refusal(**{"module": "lab_nets.Net"} | settings)


def test_of_two_networks_in_a_checkpoint_none_is_guessed(net):
    torch.save(prefixed("student.", net) | prefixed("teacher.", net), "model.bin")
    assert "student., teacher." in refusal(module="lab_nets.Net")


@pytest.mark.parametrize("save", [save_onnx, save_exported])
def test_a_fixed_input_is_told_apart_from_its_layout(net, save):
    save(net)
    assert "takes pictures of 12 × 8 px, not 8 × 8" in refusal(rgb=RGB[:, :, :8])
    assert "Set method.layout=nchw" in refusal(layout="nhwc")


@pytest.mark.parametrize(
    "save",
    [
        lambda net: save_onnx(net, training=torch.onnx.TrainingMode.PRESERVE),
        lambda net: torch.jit.trace(net, INPUT, check_trace=False).save("model.bin"),
    ],
)
def test_a_file_fixed_in_training_mode_is_refused(save):
    save(nn.BatchNorm2d(3))
    assert "training mode" in refusal()


def test_a_norm_without_statistics_is_no_training_mode():
    network = nn.BatchNorm2d(3, track_running_stats=False).eval()
    torch.jit.trace(network, INPUT).save("model.bin")
    assert outputs() == own(nn.InstanceNorm2d(3))
    save_exported(network, 2)
    assert "depends on the others in its batch" in refusal()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "holds no model"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"PK\3\4 and no more", "cut short"),
        (b"\x08\x08\x3a\xff\x01", "damaged"),
    ],
)
def test_a_file_that_is_no_model_is_named(content, said):
    Path("model.bin").write_bytes(content)
    assert said in refusal()
