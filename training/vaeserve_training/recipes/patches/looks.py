"""Choosing the ordinary looks. They must cover the rare ones too, such as a part's corners.

Each look is the mean of patches from different pictures. A defect in one training picture thus
moves a look only half of the way towards itself, and is still found when it comes again.
"""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.data.rows import random_part
from vaeserve_model.kinds.patches.nn.looks import Looks, direction

MOST_LOOKS, MOST_AXES = 4096, 64
MEMBERS = 2  # pictures, each of which gives a look one patch; more would blur the rare looks
PATCHES_A_LOOK = 3  # at least; as many looks as patches could be solved for the patches
PATCHES_FOR_AXES = 16_000
AT_ONCE = 64  # looks, against which all patches are measured in one product


def fit_looks(pictures: Tensor) -> Looks:
    """`pictures` is [pictures, patches, depth]."""
    some = random_part(pictures.flatten(0, 1).numpy(), PATCHES_FOR_AXES)
    centre, axes = principal_axes(direction(torch.from_numpy(some)))
    points = torch.stack([(direction(own) - centre) @ axes.T for own in pictures])
    flat = points.flatten(0, 1)
    seeds = flat[farthest_first(flat, min(MOST_LOOKS, max(1, len(flat) // PATCHES_A_LOOK)))]
    return Looks(centre, axes, shared_means(points, seeds))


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
    flat, means = points.flatten(0, 1), []
    squares = flat.square().sum(1)
    for some in seeds.split(AT_ONCE):
        apart = torch.addmm(squares, some, flat.T, alpha=-2).unflatten(1, points.shape[:2])
        least, patch = apart.min(2)
        picture = least.topk(min(MEMBERS, len(points)), largest=False).indices
        means.append(points[picture, patch.gather(1, picture)].mean(1))
    return torch.cat(means)
