"""Distances between a batch of the source and a batch of the target, at one layer."""

import torch
from torch import Tensor

_TINY = 1e-8


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """Maximum mean discrepancy with the layer as the feature map: the distance between means."""
    return torch.dist(source.mean(dim=0), target.mean(dim=0))


def symmetric_kl(source: Tensor, target: Tensor) -> Tensor:
    """KL divergence both ways between the mean activations, each scaled to sum to 1."""
    p, q = (batch.mean(dim=0) + _TINY for batch in (source, target))
    p, q = p / p.sum(), q / q.sum()
    return ((p - q) * (p.log() - q.log())).sum()
