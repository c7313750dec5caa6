import numpy as np
import torch

from tests.support.marks import long
from tests.support.runs import run_of
from vaeserve_training.fit.fitting import fit


@long
def test_samples_of_a_table_with_more_columns_than_rows_keep_its_correlations():
    random = np.random.default_rng(0)
    loadings = random.normal(size=(2, 90))
    rows = random.normal(size=(60, 2)) @ loadings + random.normal(0, 0.5, (60, 90))
    run = run_of(rows)
    run.vae.gap_encoder = None  # samples do not use it
    fit(run)
    with torch.no_grad(), torch.random.fork_rng():
        torch.manual_seed(0)
        samples = run.vae.fresh_samples(2000)[0].numpy()

    covariance = loadings.T @ loadings + 0.25 * np.eye(90)
    spread = np.sqrt(covariance.diagonal())
    exact, found = covariance / np.outer(spread, spread), np.corrcoef(samples.T)
    assert abs(np.abs(found).mean() - np.abs(exact).mean()) < 0.05
    assert np.abs(found - exact).mean() < 0.1
    assert 0.85 < np.mean(samples.std(0) / spread) < 1.15
