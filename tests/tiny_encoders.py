"""An encoder with random weights, so that tests need no download."""

import torch
import transformers

SIZES = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 1, "patch_size": 8}


def save_vit(folder, seed=0):
    torch.manual_seed(seed)
    config = transformers.Dinov2WithRegistersConfig(**SIZES, num_register_tokens=2, mlp_ratio=1)
    network = transformers.Dinov2WithRegistersModel(config).eval().requires_grad_(False)
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}")
    return network
