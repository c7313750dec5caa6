"""Every stage of a fit keeps its tensors on the training device."""

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support import data
from tests.support.elsewhere import Elsewhere, second_device
from tests.support.models import KINDS
from tests.support.runs import run_of
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.ranks import Ranks

TYPES = {name: name for name in KINDS if " " not in name}
EVERY_TYPE = pd.DataFrame({name: KINDS[name].values for name in TYPES})
RUNS = {
    "the defaults": (data.orders(100), {}),
    "every simple likelihood, full": (
        EVERY_TYPE,
        {"column": TYPES, "likelihood": "simple", "posterior": "full"},
    ),
    "linear, iwae": (data.measurements(60), {"architecture": "linear", "objective": "iwae"}),
    "series": (data.sensors(1), {"time": "time", "series": "pump", "window": 8}),
    "pixel, conv": (data.blobs(30, colour=True), {"architecture": "conv"}),
    "pyramid": (
        data.blobs(30, 6, 18, colour=True),
        {"architecture": "pyramid", "prior": "mixture"},
    ),
    "deep": (data.blobs(30), {"architecture": "deep"}),
    "bernoulli, mlp": (data.blobs(30), {"likelihood": "bernoulli"}),
    "gaussian pixels": (data.blobs(30) / np.float32(256), {}),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_fit_mixes_no_devices(name):
    rows, options = RUNS[name]
    run = run_of(rows, epochs=2, hidden=[4], **options)
    with second_device() as device:
        run.ranks = Ranks(device)
        progress, vae = fit(run), run.vae
    assert progress.steps >= 2
    assert not progress.skipped
    assert all(isinstance(tensor, Elsewhere) for tensor in (*vae.parameters(), *vae.buffers()))


def test_the_second_device_refuses_a_tensor_from_the_cpu():
    with second_device() as device, pytest.raises(AssertionError, match="two devices"):
        torch.ones(2, device=device) + torch.ones(2)
