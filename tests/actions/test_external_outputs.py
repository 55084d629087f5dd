"""Models whose outputs are not one float32 map of the input's size."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from slide_files import blob, inside, picture, write_image
from torch import nn

from scanvar_runner.segmentation.external_field import covered_px

NODES = [blob(60, 60, 45), blob(190, 130, 55)]
DECLARED = ("method=external", "method.input_px=128", "method.scaling=unit", "method.output=logits")


@pytest.fixture
def audit(scanvar, tmp_path):
    """The Dice of a model on one slide, or what is said in refusing it."""
    write_image(tmp_path / "a.png", picture(NODES, (256, 200)))
    write_image(tmp_path / "mask.png", inside(NODES, (256, 200)))
    (tmp_path / "c.csv").write_text("slide,scanner,image,annotation,mpp\n1,A,a.png,mask.png,32\n")

    def run(path, settings="", fails=False):
        own = [f"method.{setting}" for setting in (f"path={path.name}", *settings.split())]
        outcome = scanvar(
            "cohort=c.csv", *DECLARED, *own, fails=fails, out=f"out {settings}".replace("=", "-")
        )
        return (
            " ".join(outcome.text.split()) if fails else float(outcome.table("scores")[0]["dice"])
        )

    return run


def node(kind, inputs, output="out", **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def write_onnx(folder, *nodes, outputs=("out",), kernel=1, kind=TensorProto.FLOAT, **constants):
    """`y` is a logit of dark green, from a convolution with no padding. `nodes` go on from it."""
    weight = np.zeros((1, 3, kernel, kernel))
    weight[0, 1, kernel // 2, kernel // 2] = -40 / (255 if kind == TensorProto.UINT8 else 1)
    inner = TensorProto.FLOAT if kind == TensorProto.UINT8 else kind
    dtype = helper.tensor_dtype_to_np_dtype(inner)
    constants |= {"w": weight.astype(dtype), "b": np.array([26], dtype)}
    graph = helper.make_graph(
        [node("Cast", "x", "image", to=inner), node("Conv", "image w b", "y"), *nodes],
        "model",
        [helper.make_tensor_value_info("x", kind, [1, 3, 128, 128])],
        [helper.make_empty_tensor_value_info(name) for name in (outputs if nodes else ["y"])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def pooled(stride, output="out"):
    return node("AveragePool", "y", output, kernel_shape=[stride] * 2, strides=[stride] * 2)


@pytest.mark.parametrize(
    ("kernel", "stride", "fit"),
    [(41, 1, "pad"), (41, 1, "stretch"), (41, 1, "tiles"), (65, 1, "pad"), (1, 2, "pad"),
     (1, 8, "tiles"), (33, 4, "tiles")],
)  # fmt: skip
def test_unpadded_networks_and_coarse_maps_give_the_mask(audit, tmp_path, kernel, stride, fit):
    assert audit(write_onnx(tmp_path, pooled(stride), kernel=kernel), f"fit={fit}") > 0.97


def test_a_map_that_cannot_be_placed_asks_for_its_margin(audit, tmp_path):
    corner = {"start": [0, 0], "end": [88, 88], "axes": [2, 3]}
    path = write_onnx(tmp_path, node("Slice", "y start end axes"), **corner)
    assert "takes 128 px and gives 88" in audit(path, fails=True)
    # Only the slide's own green passes, so that the trial pictures show next to nothing.
    band = [node("Sub", "y mid", "d"), node("Abs", "d", "a"), node("Less", "a near")]
    path = write_onnx(
        tmp_path, *band, kernel=41, mid=np.float32(26 - 40 * 90 / 255), near=np.float32(0.01)
    )
    assert audit(path, "output=probabilities margin_px=20 fit=tiles") == 1


@pytest.fixture
def one_thread():
    """Tiny networks are many times slower on several, when other tests run beside them."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def convolutions(padding, count=3, stride=1):
    layers = [nn.Conv2d(3, 6, 3, stride, padding), nn.ReLU()]
    for _ in range(count):
        layers += [nn.Conv2d(6, 6, 3, 1, padding), nn.ReLU()]
    return layers


@pytest.mark.parametrize(
    ("layers", "side_px", "expected"),
    [
        (lambda: convolutions(0), 128, 120),
        (lambda: convolutions(0, 0), 128, 126),
        (lambda: [*convolutions(0), nn.InstanceNorm2d(6)], 128, 120),
        (lambda: [nn.MaxPool2d(4), nn.Conv2d(3, 6, 11), nn.Upsample(None, 4)], 128, 88),
        (lambda: [*convolutions(1), nn.ZeroPad2d(-95)], 270, 80),
        (lambda: [*convolutions(1), nn.ZeroPad2d(-96)], 256, 64),
        (lambda: [*convolutions(0), nn.MaxPool2d(2)], 128, 120),
        (lambda: convolutions(1, stride=2), 129, 129),
        (lambda: [*convolutions(1), nn.MaxPool2d(16)], 128, 128),
        (lambda: [*convolutions(1), nn.AvgPool2d(32)], 256, 256),
        (lambda: [nn.Conv2d(3, 4, 14, 14)], 224, 224),
        (lambda: [*convolutions(1), nn.Upsample(88, mode="bilinear")], 128, 128),
        (lambda: [nn.Upsample(90, mode="bilinear")], 128, 128),
        (lambda: [*convolutions(1), nn.Upsample(256, mode="bilinear")], 128, 128),
        (lambda: [nn.AdaptiveAvgPool2d(1)], 128, None),
        (lambda: [nn.Flatten(), nn.Linear(3 * 32**2, 256), nn.Unflatten(1, (1, 16, 16))], 32, None),
    ],
)  # fmt: skip
def test_moving_a_picture_shows_what_a_map_covers(layers, side_px, expected, one_thread):
    torch.manual_seed(0)
    network = nn.Sequential(*layers())

    def respond(square):
        batch = torch.tensor(square / 255).float().permute(2, 0, 1)[None]
        return network(batch)[0].detach().double().numpy()

    map_px = respond(np.zeros((side_px, side_px, 3))).shape[1]
    assert covered_px(respond, side_px, map_px) == expected


def test_one_of_several_outputs_must_be_named(audit, tmp_path):
    path = write_onnx(tmp_path, node("Neg", "y", "glass"), outputs=("glass", "y"))
    said = "'glass' (1, 1, 128, 128), 'y' (1, 1, 128, 128). Set method.output_name"
    assert said in audit(path, fails=True)
    assert said in audit(path, "output_name=node", fails=True)
    assert audit(path, "output_name=y") > 0.97
    assert audit(path, "output_name=glass") < 0.03


class Heads(nn.Module):
    def __init__(self, named):
        super().__init__()
        self.named, self.head = named, nn.Conv2d(3, 1, 1)
        self.head.weight.data = torch.tensor([0.0, -40, 0]).view(1, 3, 1, 1)
        self.head.bias.data.fill_(26)

    def forward(self, image):
        logit = self.head(image)
        return {"aux": -logit, "out": logit} if self.named else (-logit, logit)


@pytest.mark.parametrize(("dtype", "name"), [(torch.float16, "out"), (torch.bfloat16, "1")])
def test_a_half_precision_program_with_two_heads(audit, tmp_path, dtype, name):
    example = torch.zeros(1, 3, 128, 128, dtype=dtype)
    program = torch.export.export(Heads(name == "out").to(dtype).eval(), (example,))
    torch.export.save(program, tmp_path / "model.pt2")
    assert f"'{name}' (1, 1, 128, 128). Set" in audit(tmp_path / "model.pt2", fails=True)
    assert audit(tmp_path / "model.pt2", f"output_name={name}") > 0.97


def test_onnx_in_half_precision_or_of_bytes(audit, tmp_path):
    assert audit(write_onnx(tmp_path, kind=TensorProto.FLOAT16)) > 0.97
    path = write_onnx(tmp_path, kind=TensorProto.UINT8)
    assert "method.scaling=byte" in audit(path, fails=True)
    assert audit(path, "scaling=byte") > 0.97


def test_channels_last_from_an_input_with_channels_first(audit, tmp_path):
    both = [node("Neg", "y", "glass"), node("Concat", "glass y", "both", axis=1)]
    path = write_onnx(tmp_path, *both, node("Transpose", "both", perm=[0, 2, 3, 1]))
    assert audit(path, "foreground=1") > 0.97


def test_class_numbers_are_no_logits(audit, tmp_path):
    classes = [node("Neg", "y", "glass"), node("Sub", "y y", "none")]
    classes += [node("Concat", "none glass y", "all", axis=1), node("ArgMax", "all", axis=1)]
    path = write_onnx(tmp_path, *classes)
    for output in ("logits", "probabilities"):
        assert "method.output=classes" in audit(path, f"output={output}", fails=True)
    assert audit(path, "output=classes foreground=2") > 0.97


def test_channels_that_are_not_rivals(audit, tmp_path):
    twice = node("Concat", "y y", "both", axis=1)
    path = write_onnx(tmp_path, twice, outputs=("both",))
    assert audit(path, "output=multilabel foreground=1") > 0.97
    path = write_onnx(tmp_path, twice, node("Sigmoid", "both"))
    assert "method.output=probabilities" in audit(path, "foreground=1", fails=True)


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ([node("Sqrt", "y")], "not numbers"),
        ([node("Sigmoid", "y", "p"), node("Mul", "p full")], "scaled probabilities"),
        ([node("Softplus", "y", "s"), node("Sub", "y s")], "their logarithms"),
        ([node("RandomNormalLike", "y", "n"), node("Add", "y n")], "another output each time"),
        ([node("Flatten", "y")], "no square map"),
    ],
)
def test_outputs_that_would_be_misread_are_refused(audit, tmp_path, nodes, said):
    assert said in audit(write_onnx(tmp_path, *nodes, full=np.float32(255)), fails=True)
