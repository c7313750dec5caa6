"""Each row's own posterior, improved from the encoder's by steps up its ELBO.

What this gains is the amortisation gap of Cremer, Li and Duvenaud (2018).
"""

import numpy as np

from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import even_draws, stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

REFINE_STEP_SECONDS = 5e-4  # about what a step costs however few its rows


def refined(runtime: Runtime, x: Array, steps: int, seed: int) -> Steps:
    """Each row's `mean` and `scale` after `steps` steps. Their draws are never used to score."""
    q = runtime.run("encode", x=x)
    if not steps:
        return q
    random = stream(seed, 1)
    rate = np.ones((len(x), 1), np.float32)
    state = {**q, "heading": np.zeros_like(q["mean"]), "rate": rate}
    for step in range(steps):
        yield
        cooling = np.array([min(1, 2 * (1 - step / steps))], np.float32)
        eps = even_draws(
            runtime.estimation.refine_draws, runtime.latent_order, random, one_length=True
        )
        moved = runtime.sessions["refine"].run({"x": x, **state, "eps": eps, "cooling": cooling})
        state = {name: moved[f"next_{name}"] for name in state}
    return {name: state[name] for name in q}
