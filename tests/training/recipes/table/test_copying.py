import numpy as np
import pytest

from tests.support import data
from tests.support.models import schema_of
from vaeserve_training.recipes.table.copying import closer


def test_fresh_rows_are_one_half_and_copies_are_one():
    training, held_out, fresh = (data.measurements(n, seed=n) for n in (4000, 1000, 3000))
    schema = schema_of(training, "real")
    assert closer(schema, fresh, training, held_out) == pytest.approx(0.5, abs=0.04)
    jitter = 1e-3 * np.random.default_rng(0).normal(size=training.shape)
    assert closer(schema, training + jitter, training, held_out) > 0.99
