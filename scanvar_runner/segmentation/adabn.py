"""Adaptive batch normalisation: the same weights, with another scanner's statistics."""

import math

import numpy as np
import torch
from torch import nn

from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.job import Job
from scanvar_runner.segmentation.letterbox import square_image
from scanvar_runner.training.job import Trained
from scanvar_runner.training.weights import network_input, weights_of


@torch.no_grad()
def adapt_statistics(job: Job) -> Trained:
    device = job.hardware.torch_device()
    network = job.network.to(device).eval()
    norms = [m for m in network.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    if not norms:
        raise UserError("This network has no batch normalisation to adapt. Use another regime.")
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # a plain mean over all batches
        norm.train()
    squares = [square_image(frame, job.input_px) for frame in job.unlabelled[0]]
    images = torch.from_numpy(np.stack(squares))
    generator = torch.Generator().manual_seed(job.seed)
    steps = math.ceil(len(images) / job.schedule.batch_size)
    for _ in range(job.schedule.epochs):
        order = torch.randperm(len(images), generator=generator)
        for chosen in order.tensor_split(steps):
            job.on_step()
            network(network_input(images[chosen].to(device)))
    return Trained(weights_of(network.state_dict()), [], best_epoch=0, resumed_at_epoch=0)
