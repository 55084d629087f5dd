"""How fast this machine trains a network."""

import time

import torch
from torch import nn

from scanvar_runner.learning.hardware import Hardware
from scanvar_runner.learning.weights import network_input

_WARM_UP_STEPS = 1
_ENOUGH_S = 1.0
_OUTSIDE_THE_NETWORK = 1.3  # augmentation and Lightning, as a factor; least for large networks


def seconds_per_image(network: nn.Module, input_px: int, batch: int, hardware: Hardware) -> float:
    device = hardware.torch_device()
    network = network.to(device).to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(network.parameters(), fused=True)
    images = network_input(255 * torch.rand(batch, input_px, input_px, 3, device=device))
    times: list[float] = []
    while sum(times[_WARM_UP_STEPS:]) < _ENOUGH_S:
        started = time.perf_counter()
        with torch.autocast(device.type, torch.bfloat16, enabled=hardware.trains_in_bf16()):
            loss = network(images).float().square().mean()
        loss.backward()
        adam.step()
        adam.zero_grad()
        loss.item()  # waits for the device
        times.append(time.perf_counter() - started)
    steady = times[_WARM_UP_STEPS:]
    return _OUTSIDE_THE_NETWORK * sum(steady) / len(steady) / batch
