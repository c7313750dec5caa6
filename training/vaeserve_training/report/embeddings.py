"""How well the embeddings of a model agree with those of the model that it went on from."""

import numpy as np

from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_model.types import Array


def embedding_correlation(before: Array, after: Array) -> float | None:
    """The mean, over the latents that were active, of each one's correlation with its new self.

    Both are [rows, latents], of the same rows. No rotation is fitted between them.
    """
    before, after = (own.astype(float) - own.mean(0, dtype=float) for own in (before, after))
    variance = before.var(0)
    if not (active := variance > ACTIVE_VARIANCE).any():
        return None
    spreads = np.sqrt(variance * after.var(0)).clip(min=1e-12)
    return float(((before * after).mean(0) / spreads)[active].mean())
