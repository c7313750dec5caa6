"""Whether a model's samples copy the rows that it was trained on."""

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import CHUNK_VALUES, Dataset
from vaeserve_training.report.examples import sampled

BLOCK_ROWS = 256
SAMPLES, MOST_ROWS = 2000, 10_000


def copying_of(runtime: Runtime, dataset: Dataset) -> float:
    """`closer` for a table's model, on as many rows as take a fraction of a second."""
    schema, split = dataset.schema, dataset.split
    most = min(MOST_ROWS, CHUNK_VALUES // sum(len(c.labels) or 1 for c in schema.fields))
    unseen = np.random.default_rng(0).permutation(np.r_[split.validation, split.calibration])
    samples = schema.restored(sampled(runtime, min(SAMPLES, most), gaps=True)["x"])
    return closer(schema, samples, dataset.rows(split.training[:most]), dataset.rows(unseen[:most]))


def closer(schema: Kind, samples: Array, training: Array, held_out: Array) -> float:
    """The share of samples that lie nearer to a training row than to a held-out one.

    It is 0.5 for a model that cannot tell the two apart, and 1 for one that copies. With more
    training rows than held-out ones, the odds are scaled to what equal numbers would give.
    Distances are between ranks, and a label or a gap that differs counts as the whole range.
    """
    made, seen, unseen = (_ranked(schema, rows, training) for rows in (samples, training, held_out))
    to_seen, to_unseen = _nearest(made, seen), _nearest(made, unseen)
    fair = len(seen) / (len(seen) + len(unseen))
    share = float(np.where(np.isclose(to_seen, to_unseen), fair, to_seen < to_unseen).mean())
    return share * (1 - fair) / (share * (1 - fair) + (1 - share) * fair)


def _ranked(schema: Kind, rows: Array, among: Array) -> Array:
    parts = []
    for column, values, others in zip(schema.fields, rows.T, among.T, strict=True):
        if column.labels:
            parts.append((values[:, None] == column.categories) * 0.5**0.5)
        else:
            known = np.sort(others[~np.isnan(others)])
            ranks = (known.searchsorted(values) + known.searchsorted(values, "right")) / 2
            parts.append(np.where(np.isnan(values), -0.5, ranks / max(1, len(known)))[:, None])
    return np.concatenate(parts, 1, dtype=np.float32)


def _nearest(points: Array, others: Array) -> Array:
    """Squared distances, less each point's own square."""
    squares = np.square(others).sum(1)
    blocks = np.split(points, range(BLOCK_ROWS, len(points), BLOCK_ROWS))
    return np.concatenate([(squares - 2 * block @ others.T).min(1) for block in blocks])
