"""Starting a VAE from the weights of a parent model."""

from collections.abc import Mapping

import torch
from safetensors.torch import load
from torch import Tensor

from vaeserve_model.errors import InputError
from vaeserve_model.manifest import WEIGHTS
from vaeserve_training.parent import ParentModel

Weights = Mapping[str, Tensor]


def weights_of(parent: ParentModel) -> dict[str, Tensor]:
    """Its parameters and buffers, by their names in its VAE."""
    return load(parent.bundle.files[WEIGHTS])


@torch.no_grad()
def copy_weights(targets: Weights, weights: Weights) -> None:
    """Fill each of the `targets` with the weight of the same name."""
    for name, target in targets.items():
        if name not in weights or weights[name].shape != target.shape:
            raise InputError(
                "the weights of --start-from do not fit the networks for this data "
                f"(they differ in {name}); train without it"
            )
        target.copy_(weights[name])
