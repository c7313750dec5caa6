import threading

import numpy as np
import pytest
import torch

from tests.support import data
from tests.support.marks import long
from tests.support.runs import recipe_of, run_of
from vaeserve_model.errors import TrainingError
from vaeserve_training.data.split import Split
from vaeserve_training.fit.checkpoint import Checkpoint
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.loop import Interrupted
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.resuming import SavedRun
from vaeserve_training.settings import Settings


def make_run(rows, checkpoint=None, **options):
    return run_of(rows, checkpoint, **{"hidden": (16,)} | options)


def weights(run, resume=False):
    saved = SavedRun.read(run.checkpoint.path, run.settings) if resume else None
    fit(run, *((saved.progress, saved.groups) if saved else ()))
    return torch.cat([weight.detach().flatten() for weight in run.vae.parameters()])


def stop_after(run, steps):
    run.stop, seen = threading.Event(), []

    def count(progress, fraction):
        seen.append(fraction)
        if len(seen) == steps:
            run.stop.set()

    run.on_step = count
    with pytest.raises(Interrupted):
        fit(run)


def test_calibration_rows_have_no_say_in_the_weights():
    rows = data.measurements(200)
    altered = rows.copy()
    altered[Split.of(np.arange(200), 0).calibration] += 3
    options = {"likelihood": "gaussian", "prior": "mixture", "epochs": 20}
    assert torch.equal(weights(make_run(rows, **options)), weights(make_run(altered, **options)))


def test_seed_fixes_the_run_and_leaves_torch_alone():
    rows, before = data.measurements(200), torch.get_rng_state()
    first, again, other = (weights(make_run(rows, epochs=5, seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_resumed_pyramid_ends_with_the_same_weights(tmp_path):
    rows, options = data.blobs(80, 6, 18, colour=True), {"architecture": "pyramid", "epochs": 3}
    stop_after(make_run(rows, tmp_path / "c", **options), 3)
    resumed = weights(make_run(rows, tmp_path / "c", **options), resume=True)
    assert torch.equal(resumed, weights(make_run(rows, **options)))


def test_resumed_run_ends_with_the_same_weights(tmp_path):
    rows, options = data.measurements(), {"prior": "mixture", "epochs": 16}
    unbroken = weights(make_run(rows, **options))
    for steps in (3, 40, 70):  # in each of the three stages
        path = tmp_path / str(steps)
        stop_after(make_run(rows, path, **options), steps)
        assert torch.equal(weights(make_run(rows, path, **options), resume=True), unbroken), steps


@long
def test_open_ended_image_run_resumes_too(tmp_path):
    rows, options = (
        data.blobs(20, 4, 5),
        {"likelihood": "bernoulli", "objective": "iwae", "prior": "normal"},
    )
    stop_after(make_run(rows, tmp_path / "c", **options), 170)
    resumed = weights(make_run(rows, tmp_path / "c", **options), resume=True)
    assert torch.equal(resumed, weights(make_run(rows, **options)))


def test_resuming_something_else_is_refused_by_name(tmp_path):
    rows, path = data.measurements(200), tmp_path / "c"
    with pytest.raises(TrainingError, match="no checkpoint"):
        SavedRun.read(path, Settings())
    stop_after(run := make_run(rows, path, likelihood="simple"), 2)
    with pytest.raises(TrainingError, match="--latent-dim was null, not 3"):
        SavedRun.read(path, run.settings.changed(latent_dim=3))
    with pytest.raises(TrainingError, match='--likelihood was "simple", not "auto"'):
        SavedRun.read(path, run.settings.changed(likelihood="auto"))
    other = recipe_of(rows[::-1], likelihood="simple")
    with pytest.raises(TrainingError, match="the data is not"):
        SavedRun.read(path, run.settings).plan(other)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(TrainingError, match="damaged"):
        SavedRun.read(path, run.settings)


def test_a_run_resumes_with_its_own_design_and_split_whatever_the_defaults_are_now(tmp_path):
    rows, path = data.measurements(200), tmp_path / "c"
    run = make_run(rows)
    run.design = run.design.changed(learning_rate=0.0123)
    run.dataset.split = Split.of(np.arange(200), seed=9)
    run.checkpoint = Checkpoint(path, run.settings, run.design, run.dataset)
    stop_after(run, 2)
    design, split = SavedRun.read(path, run.settings).plan(recipe_of(rows))
    assert design == run.design
    np.testing.assert_equal(vars(split), vars(run.dataset.split))


def test_a_failed_write_names_the_path_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    run = make_run(data.measurements(20), path := tmp_path / "model.checkpoint")
    run.checkpoint.save(RunProgress(stage=1), {})
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(TrainingError, match=r"model\.checkpoint: No space left.*--resume"):
        run.checkpoint.save(RunProgress(stage=2), {})
    assert list(tmp_path.iterdir()) == [path]
    assert SavedRun.read(path, run.settings).progress.stage == 1


def test_a_users_folder_in_the_checkpoints_place_stays(tmp_path):
    checkpoint = make_run(data.measurements(20), tmp_path / "model.checkpoint").checkpoint
    checkpoint.path.mkdir()
    assert checkpoint.set_aside() is None
    with pytest.raises(TrainingError, match=r"model\.checkpoint.*another --output"):
        checkpoint.save(RunProgress(), {})
    assert list(tmp_path.iterdir()) == [checkpoint.path]


def test_non_finite_update_is_skipped_and_counted():
    run, calls = make_run(data.measurements(200), epochs=10), []

    def poison(gradient):
        calls.append(None)
        return gradient * torch.nan if len(calls) in (3, 7) else gradient

    run.vae.decoder.head.bias.register_hook(poison)
    assert fit(run).skipped == 2
    assert all(weight.isfinite().all() for weight in run.vae.parameters())


def test_run_with_no_finite_update_says_so():
    run = make_run(data.measurements(200))
    run.vae.decoder.head.bias.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(TrainingError, match="diverged"):
        fit(run)


def test_run_that_blows_up_goes_on_from_its_best_weights():
    run = make_run(data.measurements(200), epochs=300, prior="normal")
    run.design = run.design.changed(patience=run.design.patience.changed(cuts=0))
    run.vae.gap_encoder, before = None, []

    def blow_up(progress, fraction):
        if progress.stage == 0 and progress.current.best is not None and not before:
            before.append(progress.history[-1].elbo)
            run.vae.decoder.head.bias.data.fill_(torch.nan)

    run.on_step = blow_up
    progress = fit(run)
    assert progress.skipped == 100
    assert progress.ending == "it had run its --epochs"
    assert progress.history[-1].elbo > before[0]
    assert all(weight.isfinite().all() for weight in run.vae.parameters())


def test_best_weights_are_kept_when_a_run_overfits():
    rows = np.random.default_rng(0).normal(size=(40, 12))
    options = {"likelihood": "gaussian", "prior": "normal", "hidden": (128, 128)}
    run = make_run(rows, epochs=300, learning_rate=0.01, **options)
    run.vae.gap_encoder = None
    history = [past.elbo for past in fit(run).history]
    x = torch.tensor(rows[run.dataset.split.validation])
    eps = torch.randn(len(x), 500, run.vae.latent, generator=torch.Generator().manual_seed(0))
    kept = run.vae(x, eps).elbo().mean().item()
    assert history[-1] < max(history[1:]) - 5
    assert kept == pytest.approx(max(history[1:]), abs=1.5)


@pytest.mark.parametrize("rows", [data.measurements(200), data.blobs(60)], ids=["table", "images"])
def test_data_read_from_a_memory_map_gives_the_same_weights(tmp_path, monkeypatch, rows):
    expected = weights(make_run(rows, epochs=3))
    np.save(tmp_path / "rows.npy", rows)
    monkeypatch.setattr("vaeserve_training.data.batches.MOST_RESIDENT_BYTES", 0)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert torch.equal(weights(make_run(mapped, epochs=3)), expected)


@long
def test_beta_trades_reconstruction_for_kl():
    light, heavy = (fit(make_run(data.blobs(), epochs=60, beta=b)).history[-1] for b in (0.5, 20))
    assert light.kl > 2 * heavy.kl
    assert light.reconstruction > heavy.reconstruction


def test_mixed_precision_learns_and_keeps_the_bound_in_float32():
    plain, mixed = (make_run(data.blobs(), likelihood="bernoulli", epochs=30) for _ in range(2))
    mixed.vae.mixed_precision = True
    assert fit(mixed).history[-1].elbo == pytest.approx(fit(plain).history[-1].elbo, rel=0.01)
    terms = mixed.vae(torch.rand(2, 120), torch.zeros(2, 1, mixed.vae.latent))
    assert terms.cells.dtype == terms.kl.dtype == torch.float32


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"likelihood": "gaussian", "prior": "normal"}, "the held-out bound stopped improving"),
        ({"time_limit": 1e-3}, "it reached its --time-limit"),
    ],
)
def test_a_run_knows_why_it_ended(options, ending):
    assert fit(make_run(data.measurements(40, 2), hidden=(4,), **options)).ending == ending


@pytest.mark.parametrize(("options", "steps"), [({}, 7), ({"epochs": 10, "batch_size": 999}, 10)])
def test_a_designs_cap_on_steps_yields_to_the_users_own_length(options, steps):
    run = make_run(data.measurements(200), likelihood="gaussian", prior="normal", **options)
    run.design = run.design.changed(most_steps=7)
    run.vae.gap_encoder = None
    progress = fit(run)
    assert progress.steps == steps
    assert ("its 7 steps" in progress.ending) == (not options)
