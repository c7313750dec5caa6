"""Choosing the ordinary looks. They must cover the rare ones too, such as a part's corners.

Each look is the mean of patches from different pictures. A defect in one training picture thus
moves a look only half of the way towards itself, and is still found when it comes again.
"""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.data.rows import random_part
from vaeserve_model.kinds.patches.nn.looks import Looks, direction
from vaeserve_model.types import Array

MOST_LOOKS, MOST_AXES = 4096, 64
MEMBERS = 2  # pictures, each of which gives a look one patch; more would blur the rare looks
PATCHES_A_LOOK = 3  # at least; as many looks as patches could be solved for the patches
PATCHES_FOR_AXES = 16_000
AT_ONCE = 64  # looks, against which all patches are measured in one product


def fit_looks(patches: Tensor, pictures: Array) -> Looks:
    """`patches` is [pictures, patches, depth], and the looks are those of some `pictures`."""
    centre, axes = principal_axes(direction(some_patches(patches, pictures, PATCHES_FOR_AXES)))
    points = torch.stack([(direction(patches[place]) - centre) @ axes.T for place in pictures])
    flat = points.flatten(0, 1)
    seeds = flat[farthest_first(flat, min(MOST_LOOKS, max(1, len(flat) // PATCHES_A_LOOK)))]
    return Looks(centre, axes, shared_means(points, seeds))


def some_patches(patches: Tensor, pictures: Array, count: int) -> Tensor:
    """At most so many, at random from those pictures, as rows."""
    each = patches.shape[1]
    picture, patch = np.divmod(random_part(np.arange(len(pictures) * each), count), each)
    return patches[pictures[picture], patch]


def principal_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Their mean, and as rows the directions in which they vary most."""
    offsets = rows - (centre := rows.mean(0))
    vectors = torch.linalg.eigh((offsets.T @ offsets).double()).eigenvectors
    return centre, vectors.T[-MOST_AXES:].float().contiguous()


def farthest_first(points: Tensor, count: int) -> Tensor:
    """The places of so many points, each about the farthest from those before (Gonzalez, 1985).

    A pass over all points for each choice would be slow. So a round chooses several, from a short
    list of those that were farthest when it began.
    """
    squares = points.square().sum(1)
    gaps = torch.full_like(squares, torch.inf)  # squared, to the nearest point that is chosen
    chosen, latest = [0], [0]
    while len(chosen) < count:
        apart = torch.addmm(squares[latest], points, points[latest].T, alpha=-2)
        gaps = gaps.minimum(apart.amin(1) + squares)
        listed_gaps, listed = gaps.topk(min(len(points), 8 * AT_ONCE))
        left, among = listed_gaps.numpy(), torch.cdist(points[listed], points[listed]).square()
        latest = []
        for _ in range(min(AT_ONCE, len(chosen), count - len(chosen))):
            latest.append(int(listed[best := left.argmax()]))
            left = np.minimum(left, among[best].numpy())
        chosen += latest
    return torch.tensor(chosen)


def shared_means(points: Tensor, seeds: Tensor) -> Tensor:
    """For each seed: every picture's nearest point to it, and the mean of the nearest of those."""
    # Small results, made between large products and kept, would stop that memory being used again.
    flat, means = points.flatten(0, 1), torch.empty_like(seeds)
    squares = flat.square().sum(1)
    for some, into in zip(seeds.split(AT_ONCE), means.split(AT_ONCE), strict=True):
        apart = torch.addmm(squares, some, flat.T, alpha=-2).unflatten(1, points.shape[:2])
        picture = apart.amin(2).topk(MEMBERS, largest=False).indices
        patch = apart[torch.arange(len(some))[:, None], picture].argmin(2)
        into[:] = points[picture, patch].mean(1)
    return means
