"""Exported models, run with no code of ours, against the same model and map in the product."""

import html
import json
import shlex

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from commands import read_csv
from exporting import AS_THEY_ARE, NEW, SIZE_PX, read, run_alone, save_darkness
from frames import frame_of, synthetic_scan
from PIL import Image
from scipy.special import expit

from scanvar_runner import api
from scanvar_runner.colour.pixels import recoloured
from scanvar_runner.colour.table import COLOURS, tabulated
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.exports.framing import Framing
from scanvar_runner.exports.onnx_graph import Maps, Square, build_in
from scanvar_runner.segmentation.external import probabilities
from scanvar_runner.segmentation.letterbox import square_image
from scanvar_runner.segmentation.methods import ExternalModel
from scanvar_runner.tiles.demo import write_demo
from scanvar_runner.training.model_settings import ModelSettings
from scanvar_runner.views.wording import MINUS

MEAN, STD = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")
WHOLE = Framing(None, (0, 0, 0), fills_with_white=False)


def raw_scans(scans):
    return np.stack([read(path) for path in sorted(scans.parent.glob("new*.png"))])


def unpadded(logits):
    """The masks of scans, from logits of their squares of 64 px."""
    return np.stack([cv2.resize(expit(square[8:56]), SIZE_PX) > 0.5 for square in logits])


def predicted(run):
    """The masks of the new scanner's scans."""
    folder = run.out.parent / run.text.strip().rpartition(" scans: ")[2]
    rows = (row for row in read_csv(folder / "predictions.csv") if row["scanner"] == NEW)
    return np.stack([np.array(Image.open(folder / f"{row['files']}_mask.png")) > 0 for row in rows])


def test_a_labs_model_gets_the_map_built_in_and_a_card(scanvar, scans, tmp_path):
    own = save_darkness(tmp_path / "lab.onnx", (130.5 / 255 - MEAN[1]) / STD[1], "nhwc")
    declared = "method=external", "method.input_px=64", "method.scaling=imagenet"
    model = *declared, "method.output=logits", "method.layout=nhwc", f"method.path={own}"
    run = scanvar(f"cohort={scans}", *AS_THEY_ARE, *model, "normalisation=calibrate")
    export = "action=export", "experiment=external-single-calibrate"
    advice = scanvar(*export).text.rpartition("to the command: ")[2]
    assert not list(run.out.glob("exports/*/*.onnx"))
    scanvar(*export, *shlex.split(advice.replace("FILE", str(own))))

    (folder,) = run.out.glob("exports/*")
    predict = "action=predict", f"cohort={scans}", export[1], *model, f"colour_map={folder}"
    inside = predicted(scanvar(*predict))
    batch = (raw_scans(scans) / np.float32(255) - MEAN) / STD
    assert ((run_alone(folder / "model.onnx", [batch])[..., 0] > 0) != inside).mean() < 1e-4
    assert (run_alone(own, [batch]) > 0).mean() < 0.5 * inside.mean()
    assert json.loads((folder / "colour-map.json").read_text())["slides"] == 8

    card = (folder / "card.html").read_text()
    (row,) = (r for r in run.table("summary") if r["partner"] == NEW)
    figures = (float(row[f"mcc_change{end}"]) for end in ("", "_low", "_high"))
    assert "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*figures) in card.replace(MINUS, "-")
    assert all(text in card for text in (row["verdict"], html.escape(NEW), "8 slides"))
    assert NEW not in card
    assert not any(b"slideZQ" in path.read_bytes() for path in folder.iterdir())
    assert "ZQ" not in card

    stranger = scans.with_name("stranger.csv")
    stranger.write_text(scans.read_text().replace(NEW, "third"))
    alone = "action=predict", "method=hct", f"colour_map={folder}"
    assert "would be wrong for third" in scanvar(*alone, f"cohort={stranger}", fails=True).text
    assert "for action=predict" in scanvar(*alone[1:], fails=True).text


def test_our_networks_hold_the_map_or_the_adapted_statistics(scanvar, scans):
    budget = "budget=quick", "budget.width=4", "budget.input_px=64", "budget.epochs=12"
    common = f"cohort={scans}", *AS_THEY_ARE, *budget, "fold=0", "hardware.precision=fp32"
    out = scanvar(*common, "normalisation=reinhard").out
    scanvar(*common, "regime=adabn")
    mapped, adapted = "experiment=unet-single-reinhard", "experiment=unet-adabn"
    scanvar("action=export", mapped, "export_format=pt2")
    for experiment in mapped, adapted:
        scanvar("action=export", experiment, f"partner={NEW}")
    (plain,), (folder,) = out.glob("exports/*reinhard*_old"), out.glob("exports/*reinhard*new*")

    def logits(path, rgb):
        batches = (rgb / np.float32(255)).transpose(0, 3, 1, 2)[:, None]
        if path.suffix == ".onnx":
            return run_alone(path, batches)[:, 0]
        network = torch.export.load(path).module().requires_grad_(False)
        return np.stack([network(torch.from_numpy(batch))[0, 0] for batch in batches])

    raw, predict = raw_scans(scans), ("action=predict", common[0])
    squares = np.stack([square_image(frame_of(rgb, None), 64) for rgb in raw])
    before = unpadded(logits(plain / "fold-0.pt2", squares))
    with_map = predicted(scanvar(*predict, mapped, f"colour_map={folder}"))
    with_statistics = unpadded(logits(*out.glob("exports/*adabn*/fold-0.onnx"), squares))
    for inside, outside in (
        (with_map, logits(folder / "fold-0.onnx", raw) > 0),
        (with_map, logits(folder / "fold-0.pt2", raw) > 0),
        (predicted(scanvar(*predict, adapted)), with_statistics),
    ):
        assert (outside != inside).mean() < 1e-4
        assert (before != inside).mean() > 0.01
    assert "would mislead" in scanvar(*predict, adapted, f"colour_map={folder}", fails=True).text


def test_a_model_of_tiles_gets_the_map_of_its_own_cohort(scanvar, scans, tmp_path):
    (tmp_path / "tiles").mkdir()
    write_demo(tmp_path / "tiles", 2, 0)
    own = save_darkness(tmp_path / "lab.onnx", 0.5)
    model = "method=external", f"method.path={own}", "method.scaling=unit", "method.output=logits"
    common, cohort = ("task=tiles", *model), "cohort=tiles/cohort.csv"
    sizes = "overview_mpp=4", "tiles.px=64", "tiles.per_slide=8", "accuracy=false"
    run = scanvar(*common, cohort, *sizes, "target=B", "normalisation=calibrate")
    export = *common, "action=export", "experiment=external-calibrate"
    assert "Give that cohort" in scanvar(*export, f"cohort={scans}", fails=True).text
    assert "Choose from B" in scanvar(*export, cohort, "partner=C", fails=True).text
    scanvar(*export, cohort, "source=A", "partner=B")

    (folder,) = run.out.glob("exports/*_A_B")
    tiles = np.random.default_rng(0).integers(256, size=(5, 3, 64, 64), dtype=np.uint8)
    mapped = api.load_colour_map(folder).apply(tiles, channel_axis=1)
    found = run_alone(folder / "model.onnx", [tiles / np.float32(255)])
    assert np.array_equal(found, run_alone(own, [mapped / np.float32(255)]))
    assert not np.array_equal(mapped, tiles)
    assert json.loads((folder / "colour-map.json").read_text())["slides"] == 2
    rows = (r for r in run.table("tile_summary") if r["normalisation"] == "calibrate")
    (row,) = (r for r in rows if (r["target"], r["class"]) == ("B", "all"))
    assert f"{float(row['agreement_dice']):.3f}" in (folder / "card.html").read_text()


@pytest.mark.parametrize(
    ("scaling", "layout", "kind", "opset", "scaled"),
    [
        ("byte", "nhwc", "u1", 9, lambda rgb: rgb),
        ("signed", "nchw", "f2", 21, lambda rgb: (rgb / np.float32(255) - 0.5) / 0.5),
    ],
)
def test_any_declared_input_is_mapped_exactly(tmp_path, scaling, layout, kind, opset, scaled):
    beside = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    own = save_darkness(tmp_path / "lab.onnx", 0.25, layout, kind, opset, **beside)
    rng = np.random.default_rng(0)
    rows = np.frombuffer(rng.bytes(3 * COLOURS), np.uint8).reshape(-1, 3)
    build_in(
        api.ColourTable("a", "b", rows),
        ModelSettings(own, scaling, layout=layout),
        own.with_stem("new"),
    )
    rgb = rng.integers(256, size=(2, 30, 40, 3), dtype=np.uint8)
    mapped = rows.reshape(256, 256, 256, 3)[rgb[..., 2], rgb[..., 1], rgb[..., 0]]
    axes = (0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3)
    raw, mapped = (scaled(tiles).astype(kind).transpose(axes) for tiles in (rgb, mapped))
    wanted = run_alone(own, [mapped])
    assert run_alone(own.with_stem("new"), [raw]) == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize("fit", ["pad", "stretch"])
def test_a_file_resizes_scans_of_any_size_as_the_product_does(tmp_path, fit):
    table = api.ColourTable("a", "b", tabulated(lambda picture: picture.rgb * np.uint8(3)))
    own = ModelSettings(save_darkness(tmp_path / "lab.onnx", 0, opset=9), "byte")
    build_in(table, own, tmp_path / "new.onnx", Square(64, fit, WHOLE))
    session, scan = onnxruntime.InferenceSession(tmp_path / "new.onnx"), synthetic_scan(1, "D")[0]
    for size in (64, 64), (301, 97), (75, 128), (77, 128), (40, 23), (151, 37), (64, 30), (500, 2):
        mapped = recoloured(frame_of(rgb := cv2.resize(scan, size), None), table.apply)
        how = cv2.INTER_AREA if max(size) > 64 else cv2.INTER_LINEAR
        stretched = cv2.resize(mapped.rgb, (64, 64), interpolation=how)
        wanted = square_image(mapped, 64) if fit == "pad" else stretched
        (logits,) = session.run(None, {"image": rgb.transpose(2, 0, 1)[None].astype("f4")})
        assert np.abs(logits[0, 0] / -20 - wanted[..., 1]).max() <= 1.001, size


class Classes(torch.nn.Module):
    """Three classes by the darkness of green, in each form that a lab's model may give them."""

    def __init__(self, output, is_nhwc, stride):
        super().__init__()
        self.form = output, is_nhwc, stride

    def forward(self, image):
        output, is_nhwc, stride = self.form
        green = (image.permute(0, 3, 1, 2) if is_nhwc else image)[:, 1:2, ::stride, ::stride]
        maps = 30 * torch.cat([green - 0.8, 0.7 - green, 0 * green - 0.02], 1)
        if output == "classes":
            return maps.argmax(1)
        maps = maps.softmax(1) if output == "probabilities" else maps
        return maps.permute(0, 2, 3, 1) if is_nhwc else maps


@pytest.mark.parametrize(
    ("output", "layout", "fit", "stride"),
    [
        ("logits", "nhwc", "pad", 1),
        ("multilabel", "nchw", "stretch", 2),
        ("probabilities", "nchw", "pad", 2),
        ("classes", "nchw", "stretch", 1),
    ],
)
def test_any_segmenter_gives_its_mask_at_the_scans_size(tmp_path, output, layout, fit, stride):
    is_nhwc, path = layout == "nhwc", tmp_path / "lab.onnx"
    example = torch.zeros(1, 64, 64, 3) if is_nhwc else torch.zeros(1, 3, 64, 64)
    torch.onnx.export(Classes(output, is_nhwc, stride).eval(), example, path, verbose=False)
    declared = {"input_px": 64, "output": output, "foreground": 1, "fit": fit, "layout": layout}
    model = ExternalModel(path=path, scaling="unit", threshold=0.5, margin_px=0, **declared)
    table = api.ColourTable("a", "b", tabulated(lambda picture: picture.rgb))
    maps = Maps(64 // stride, output, 1 if output == "classes" else 3, 1)
    build_in(table, model, tmp_path / "new.onnx", Square(64, fit, WHOLE, maps))

    frame = frame_of(synthetic_scan(1)[0], None)
    batch = (frame.rgb if is_nhwc else frame.rgb.transpose(2, 0, 1))[None] / np.float32(255)
    session = onnxruntime.InferenceSession(tmp_path / "new.onnx")
    own, as_it_was = session.run(None, {session.get_inputs()[0].name: batch})
    chances = expit(own) if output in ("logits", "multilabel") else own
    wanted = probabilities(model, frame, Hardware("cpu"))
    assert 0.02 < (wanted > 0.5).mean() < 0.6
    assert np.abs(chances.squeeze() - wanted).mean() < 1e-3
    assert 64 // stride in as_it_was.shape
