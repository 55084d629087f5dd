"""The loader against the libraries' own outputs, on tiny models with random weights."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import transformers
from tiny_encoders import SIZES, save_vit
from torch.nn.functional import layer_norm

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.keys import plain
from scanvar_runner.errors import UserError
from scanvar_runner.training.encoders import PretrainedEncoder

EXACT = Hardware("cpu", "fp32")
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)


def loaded(model):
    return PretrainedEncoder(str(model)).weights.load(EXACT)


def scaled(mean, std):
    return torch.tensor((IMAGES / 255 - mean) / std).float().permute(0, 3, 1, 2)


def test_a_transformer_gives_its_patch_tokens_in_place_and_its_class_token(tmp_path):
    network = save_vit(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.2, 0.5, 0.7], "image_std": [0.5, 0.4, 0.3]})
    )
    output = network(scaled([0.2, 0.5, 0.7], [0.5, 0.4, 0.3]), output_hidden_states=True)
    grid, pooled = loaded(tmp_path)(IMAGES, depths=(0.5, 1))
    assert grid.shape == (2, 8, 12, 32)
    token = 1 + 2 + 3 * 12 + 5  # after the class token and two registers: row 3, column 5
    expected = torch.cat([layer_norm(output.hidden_states[n][:, token], (16,)) for n in (2, 4)], 1)
    np.testing.assert_allclose(grid[:, 3, 5], expected, atol=1e-4)
    np.testing.assert_allclose(pooled, output.pooler_output, atol=1e-4)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_timm_models_take_any_size_and_give_their_own_embedding(name, tmp_path):
    sized = {"dynamic_img_size": True} if name == "test_vit" else {}
    network = timm.create_model(name).eval()
    timm.models._hub.save_for_hf(network, tmp_path, safe_serialization=True)
    oracle = timm.create_model(name, num_classes=0, **sized).eval().requires_grad_(False)
    oracle.load_state_dict(network.state_dict(), strict=False)
    grid, pooled = loaded(tmp_path)(IMAGES)
    assert grid.shape[:3] == (2, 4, 6)
    settings = network.pretrained_cfg
    np.testing.assert_allclose(pooled, oracle(scaled(settings["mean"], settings["std"])), atol=1e-4)


def test_a_cnn_of_transformers_gives_a_grid_too(tmp_path):
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 24, 32], depths=[1] * 4
    )
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    grid, pooled = loaded(tmp_path)(IMAGES, depths=(0.5, 0.75))
    assert (grid.shape, pooled.shape) == ((2, 4, 6, 40), (2, 32))


def test_the_key_follows_the_weights_and_not_their_place(tmp_path):
    save_vit(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first, copy = (PretrainedEncoder(str(tmp_path / name)).weights for name in "ab")
    assert plain(first) == plain(copy)
    save_vit(tmp_path / "a", seed=1)
    assert plain(PretrainedEncoder(str(tmp_path / "a")).weights) != plain(first)
    with pytest.raises(UserError, match="not those that the experiment used"):
        first.load(EXACT)


def test_pickles_and_a_model_s_own_code_are_not_run(tmp_path):
    network = save_vit(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="without code of the model's own"):
        loaded(tmp_path)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "model.safetensors").unlink()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="Pickled weights"):
        loaded(tmp_path)


def test_models_whose_features_would_be_noise_are_refused(tmp_path):
    save_vit(tmp_path / "part")
    weights = safetensors.torch.load_file(file := tmp_path / "part" / "model.safetensors")
    safetensors.torch.save_file({k: v for k, v in weights.items() if "layer.3" not in k}, file)
    with pytest.raises(UserError, match="its weights lack"):
        loaded(tmp_path / "part")
    shuffling = transformers.ViTMAEModel(transformers.ViTMAEConfig(**SIZES, mask_ratio=0.0))
    shuffling.save_pretrained(tmp_path / "mae")
    with pytest.raises(UserError, match="other features each time"):
        loaded(tmp_path / "mae")


def test_with_no_network_the_hub_s_cache_serves_or_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match=r"hf download timm/tiny\.tag --local-dir"):
        PretrainedEncoder("tiny.tag")
    save_vit(tmp_path / "models--lab--tiny" / "snapshots" / ("a" * 40))
    (tmp_path / "models--lab--tiny" / "refs").mkdir()
    (tmp_path / "models--lab--tiny" / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    assert loaded("lab/tiny").stride_px == 8
