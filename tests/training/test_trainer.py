import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import vaeserve
from tests.support import data
from tests.support.exports import only_the_model, without_refinement
from tests.support.marks import long
from vaeserve._files import ReadOptions, read_data


def train(rows, output=None, **options):
    """Only a bundle that has an `output` gets a report."""
    with without_refinement() if output else only_the_model():
        return vaeserve.train(rows, output, progress=False, **options)


@long
def test_the_default_model_copes_with_thirty_rows_of_any_scale():
    z = np.random.default_rng(0).normal(size=(30, 5))
    rows = z * [1e-9, 1e12, 10, 0, 0] + [0, -5e12, 1.7e9 + 0.5, 7, 0]
    model = train(rows, epochs=150)
    drawn = model.sample(500, seed=0).x
    assert np.all(abs(drawn.mean(0) - rows.mean(0)) <= rows.std(0))
    assert drawn.std(0)[:3] == pytest.approx(rows.std(0)[:3], rel=0.5)
    assert model.elbo(rows[:1] + 200 * np.eye(5)[2]).elbo < model.elbo(rows).elbo.min()


def test_same_seed_gives_the_same_bundle():
    options = {"epochs": 3, "batch_size": 104, "hidden": [4]}
    first, second = (train(data.measurements(129, 2), **options) for _ in range(2))
    assert first.describe()["id"] == second.describe()["id"]


@long
def test_collapse_and_coarse_calibration_are_reported(tmp_path):
    train(
        data.measurements(200),
        tmp_path / "model",
        beta=1000,
        epochs=60,
        learning_rate=0.03,
        hidden=[8],
        likelihood="gaussian",
        prior="normal",
    )
    report = (tmp_path / "model" / "report.html").read_text()
    assert "Posterior collapse" in report
    assert "never below 0.048" in report


@long
def test_overfitting_is_reported(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 12))
    train(
        rows,
        tmp_path / "model",
        hidden=[128, 128],
        epochs=500,
        learning_rate=0.01,
        likelihood="gaussian",
        prior="normal",
    )
    assert "Overfitting" in (tmp_path / "model" / "report.html").read_text()


def test_a_run_outlives_its_gradient_and_its_report(tmp_path, monkeypatch, caplog, capsys):
    def fail(*_):
        raise RuntimeError("broken")

    monkeypatch.setattr("vaeserve_training.export.graphs.trace_gradient", fail)
    monkeypatch.setattr("vaeserve_training.report.page.reported", fail)
    rows = data.measurements(30)
    model = vaeserve.train(rows, tmp_path / "model", epochs=1, hidden=[4], likelihood="gaussian")

    assert "`refine` is not available" in caplog.text
    assert "no report.html" in caplog.text
    assert "see " not in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert np.isfinite(model.elbo(rows).elbo).all()
    with pytest.raises(vaeserve.InputError, match="cannot refine"):
        model.elbo(rows, refine=1)


def test_an_ordinary_table_gets_no_warning_of_overfitting_or_anything_else(table_bundle):
    assert 'class="warning"' not in (table_bundle / "report.html").read_text()


@long
def test_folder_of_colour_pictures_trains_a_conv_model(tmp_path):
    pictures = data.blobs(60, height=22, width=26, colour=True)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / f"{number}.{'png' if number % 2 else 'jpg'}")
    options = {"architecture": "conv", "hidden": [8, 8], "image_size": (11, 13), "epochs": 40}
    described = train(tmp_path, latent_dim=4, **options).describe()
    assert (described["shape"], described["data"]["resize"]) == ([11, 13, 3], "stretch")
    assert described["likelihood"] == "pixel"
    assert 0 < described["held_out"]["bits_per_dim"] < 8


def test_table_stays_in_its_memory_map(tmp_path):
    np.save(tmp_path / "rows.npy", data.measurements(100).astype(np.float32))
    table = read_data(tmp_path / "rows.npy", ReadOptions(missing=("-1",)))
    assert not table.columns["x0"].values.flags.writeable


def test_missing_marker_is_a_gap_in_training_and_in_requests():
    frame = pd.DataFrame(data.measurements(200, width=3), columns=["a", "b", "c"])
    frame.loc[::7, "b"] = -200
    model = train(frame, missing=[-200], epochs=30, likelihood="gaussian")
    assert model.elbo([[0.1, -200, 0.3]]).elbo == model.elbo([[0.1, None, 0.3]]).elbo
    assert abs(model.impute([[0.1, -200, 0.3]]).x[0, 1]) < 5


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (data.measurements(5), {}, "at least 10 rows"),
        (data.measurements(50), {"architecture": "conv"}, "for images"),
        (data.measurements(50), {"latent_dim": 0}, "--latent-dim should be greater"),
        (data.measurements(50), {"latent": 3}, "no option --latent"),
        (data.measurements(50) * 1e39, {}, "float32"),
        (data.blobs(50), {"likelihood": "count"}, "for images, --likelihood"),
        (data.blobs(50), {"ignore": ["a"]}, "are for tables"),
    ],
)
def test_mistakes_are_explained(rows, options, message):
    with pytest.raises(vaeserve.InputError, match=message):
        train(rows, **options)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_cuda_is_refused_where_there_is_none():
    with pytest.raises(vaeserve.DeviceError, match="--device cuda cannot be used"):
        train(data.measurements(50), device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (data.customers(), {}),
        (data.blobs(), {"architecture": "conv", "precision": "mixed", "likelihood": "bernoulli"}),
    ],
    ids=["table", "images"],
)
def test_cuda_run_repeats_fits_as_well_and_loads_on_a_cpu(tmp_path, rows, options):
    for name, device in (("first", "cuda"), ("again", "cuda"), ("cpu", "cpu")):
        train(rows, tmp_path / name, device=device, epochs=40, **options)
    first, again, cpu = (
        vaeserve.load(tmp_path / name, device="cpu").describe()
        for name in ("first", "again", "cpu")
    )
    assert first["id"] == again["id"]
    assert first["held_out"]["elbo"] == pytest.approx(cpu["held_out"]["elbo"], rel=0.1)
