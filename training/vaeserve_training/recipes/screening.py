"""Setting the likeliest anomalies of a dirty file aside, before a model can learn them.

A model would learn a cluster of anomalies as one more kind of row. So rows are ranked by their
distance to the nearest group of rows that is too large to hold only anomalies.
"""

import math

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.nn.alarms.neighbourhoods import Coordinates, Groups, Neighbourhoods
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.split import Split

PEERS = 1500  # the rows that each row is compared with


def screened(dataset: Dataset, share: float) -> Split:
    """The split without that share of its training and validation rows. Calibration rows stay."""
    split = dataset.split
    peers = split.training[:PEERS]
    # The anomalies among the peers widen the columns' spreads, so they go first.
    peers = _nearest(dataset, peers, peers, share)
    training, validation = (
        _nearest(dataset, rows, peers, share) for rows in (split.training, split.validation)
    )
    return Split(training, validation, split.calibration)


def _nearest(dataset: Dataset, rows: Array, peers: Array, share: float) -> Array:
    """`rows` in their order, but for the share that lie farthest from their neighbours."""
    x = torch.from_numpy(dataset.features(peers))
    groups = Groups(number=len(peers), members=1 + math.ceil(share * len(peers)))
    neighbourhoods = Neighbourhoods(Coordinates(x, dataset.schema.features), x, [groups])
    distances = [
        _isolation(neighbourhoods, block)
        for chunk in np.split(rows, range(dataset.chunk_rows, len(rows), dataset.chunk_rows))
        for block in torch.from_numpy(dataset.features(chunk)).split(PEERS)
    ]
    count = max(2, math.ceil((1 - share) * len(rows)))
    kept = np.concatenate(distances).argsort(kind="stable")[:count]
    return rows[np.sort(kept)]


def _isolation(neighbourhoods: Neighbourhoods, x: Tensor) -> Array:
    """The squared distance for each known cell, since a row with gaps would always seem near."""
    return (neighbourhoods.forward(x)[:, 0].square() / (~x.isnan()).sum(1).clamp(min=1)).numpy()
