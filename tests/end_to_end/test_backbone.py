"""A model with a backbone, as Python, the command line and HTTP see it."""

import io
import json

import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image

import vaeserve
from tests.support.photographs import cloth, saved, stained, tiny_weights
from tests.support.servers import serving_in_thread
from vaeserve_model.bundle.folder import check_destination, read_bundle
from vaeserve_model.errors import InputError
from vaeserve_model.operations import Elbo, Encode
from vaeserve_model.runtime.sessions import Session

GOOD = cloth(200, seed=1)


@pytest.fixture(scope="module")
def model(backbone_bundle):
    return vaeserve.load(backbone_bundle, threads=1)


@pytest.fixture(scope="module")
def http(backbone_bundle):
    with serving_in_thread(backbone_bundle, threads=1) as (http, _):
        yield http


def test_good_pictures_alert_no_more_than_their_p_values_say(model):
    p_values = model.elbo(GOOD).p_value
    assert p_values.min() >= 1 / 61  # all 60 pictures calibrate
    assert (p_values <= 0.05).mean() < 0.14  # the 99th centile of Beta(3, 58)
    assert 0.3 < p_values.mean() < 0.75


@pytest.mark.parametrize(("down", "across", "place"), [(0, 5, "top right"), (5, 0, "bottom left")])
def test_a_stain_in_a_corner_alerts_and_is_on_the_map(model, down, across, place):
    scores = model.elbo(stained(GOOD[:5], down, across), explain=True)
    assert (scores.p_value == 1 / 61).all()
    assert all(reason.endswith(place) for reason in scores.reason)
    for surprise in scores.surprise:
        peak = np.unravel_index(surprise.argmax(), surprise.shape)
        np.testing.assert_allclose(6 * np.divide(peak, surprise.shape), (down, across), atol=1)
    assert scores.surprise.max((1, 2)).min() > model.elbo(GOOD, explain=True).surprise.max()


def test_a_picture_with_a_clear_map_has_no_place_blamed(model):
    scores = model.elbo(GOOD, explain=True)
    assert scores.reason[scores.anomaly_score.argmin()] == "no place in it is unusual"


def test_a_pictures_answers_do_not_depend_on_its_company(model):
    together, alone = (model.elbo(GOOD[rows], explain=True) for rows in (slice(70), [69]))
    for name in ("elbo", "anomaly_score", "surprise"):
        np.testing.assert_allclose(
            getattr(together, name)[-1], getattr(alone, name)[0], rtol=1e-3, atol=1e-3
        )


def test_the_bounds_tighten_and_agree_however_many_runs_the_draws_take(model):
    one_run = model._runtime.chunk_draws
    few, many = (model.elbo(GOOD[:4], samples=n) for n in (one_run, 3 * one_run + 1))
    assert (abs(few.elbo - many.elbo) < 4 * few.std_error).all()
    assert (many.elbo < few.log_likelihood).all()
    assert few.log_likelihood.sum() < many.log_likelihood.sum() + 1


def test_explaining_takes_one_run_of_the_one_graph(model, monkeypatch):
    runs, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda *given: runs.append(1) or run(*given))
    model.elbo(GOOD[:2], explain=True)
    assert (len(runs), list(model._runtime.sessions)) == (1, ["elbo"])


def test_the_backbone_is_charged_for(model):
    runtime = model._runtime
    assert Encode().passes(runtime) > 1
    assert Elbo().passes(runtime) > runtime.default_samples.elbo
    assert runtime.batch_rows(Elbo().passes(runtime)) > 1


def test_the_bundle_holds_the_weights_once_and_no_path(backbone_bundle, backbone_file):
    bundle = read_bundle(backbone_bundle)
    whole = b"".join(bundle.files.values()) + json.dumps(bundle.stored).encode()
    assert whole.count(tiny_weights().tobytes()) == 1
    assert str(backbone_file.parent.parent).encode() not in whole
    graph = onnx.load(backbone_bundle / "elbo.onnx")
    onnx.checker.check_model(graph)
    assert list(bundle.manifest.verdicts) == ["alerts"]


def test_a_damaged_bundle_may_be_trained_over(model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "model" / "manifest.json").write_text("{")
    check_destination(tmp_path / "model")
    model.save(tmp_path / "model")
    assert read_bundle(tmp_path / "model").manifest.id == model.describe()["id"]


def test_arrays_files_and_uploads_of_any_shape_agree(model, backbone_bundle, http, run, tmp_path):
    pictures = [cloth(1, 100, 37)[0], cloth(1, 9, 300)[0, ..., 0], GOOD[0]]
    expected = model.elbo(pictures).anomaly_score
    files = sorted(saved(pictures, tmp_path / "mixed").iterdir())
    png = {"content-type": "image/png"}
    posted = [http.post("/elbo", content=f.read_bytes(), headers=png).json() for f in files]
    np.testing.assert_allclose([own["anomaly_score"][0] for own in posted], expected, rtol=1e-3)

    np.save("tall.npy", pictures[0][None])
    for given, own in (("mixed", expected), ("tall.npy", expected[:1])):
        code, output = run("score", backbone_bundle, given, "-o", "-")
        assert not code, output.err
        np.testing.assert_allclose(pd.read_csv(io.StringIO(output.out)).anomaly_score, own, 1e-3)


def test_floats_are_scaled_as_bytes_are(model):
    codec = model._runtime.rows
    for pictures in (GOOD[:2], GOOD[:2, ..., 0]):
        np.testing.assert_allclose(
            codec.fitted(pictures / 255), codec.fitted(pictures) / 255, atol=1.5 / 255
        )


@pytest.mark.parametrize(
    ("pictures", "said"),
    [(GOOD[0], "but got shape"), (GOOD[:2].astype(float), "divide 8-bit values by 255")],
)
def test_what_is_no_list_of_pictures_is_refused(model, pictures, said):
    with pytest.raises(InputError, match=said):
        model.elbo(pictures)


def test_the_client_gives_what_the_model_gives(model, http):
    with vaeserve.Client(str(http.base_url)) as client:
        for call in (lambda m: m.elbo(GOOD[:3], explain=True), lambda m: m.encode(GOOD[:3])):
            pd.testing.assert_frame_equal(
                call(client).to_frame(), call(model).to_frame(), rtol=1e-3, atol=1e-3
            )
        assert client.encode(GOOD[:3]).mean.shape == (3, model.describe()["latent_dim"])
        assert not client.validate(stained(GOOD[:30], 2, 2), level=0.05).passed
        assert client.drift(stained(GOOD[:30], 2, 2)).has_drifted
    assert model.elbo(GOOD[:0], explain=True).surprise.ndim == 3


def test_the_protocol_gives_the_map(model, http):
    pixels = np.asarray(Image.fromarray(GOOD[0]).resize((48, 32))) / 255
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, pixels.size]}
    body = {"inputs": [tensor | {"data": pixels.ravel().tolist()}], "parameters": {"explain": True}}
    outputs = http.post("/v2/models/elbo/infer", json=body).json()["outputs"]
    [surprise] = (own for own in outputs if own["name"] == "surprise")
    expected = model.elbo(pixels[None], explain=True).surprise
    np.testing.assert_allclose(np.reshape(surprise["data"], surprise["shape"]), expected, atol=1e-3)


def test_it_says_that_it_draws_no_pictures(model, http, backbone_bundle, run):
    assert model.describe()["operations"] == ["encode", "elbo", "drift", "validate"]
    for call in (model.sample, lambda: model.decode([[0.0]])):
        with pytest.raises(InputError, match="draws none"):
            call()
    z = [[0] * model.describe()["latent_dim"]]
    for reply in (http.get("/sample"), http.post("/decode", json={"z": z})):
        assert (reply.status_code, "draws none" in reply.text) == (422, True)
    code, output = run("sample", backbone_bundle, "-o", "new.png")
    assert code
    assert "draws none" in output.err + str(code)
    assert http.get("/v2/models/decode").status_code == 404

    document = http.get("/openapi.json")
    assert not [path for path in document.json()["paths"] if "sample" in path or "decode" in path]
    elbo = document.json()["paths"]["/elbo"]["post"]
    assert {own["name"] for own in elbo["parameters"]} == {"samples", "seed", "explain"}
    assert not any("example" in own for own in elbo["requestBody"]["content"].values())


@pytest.mark.parametrize("option", ["per_feature", "refine"])
def test_options_that_it_lacks_are_refused_by_name(model, option):
    with pytest.raises(InputError, match=f"option '{option}'"):
        model.elbo(GOOD[:1], **{option: 1})


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("inspect {}", "tiny.onnx: 8 × 12 patches of 8 features"),
        ("check {} --bind", "agree with torch"),
        ("evaluate {} good.npy", "elbo"),
        ("encode {} good.npy -o -", "\n"),
    ],
)
def test_commands_take_it(backbone_bundle, run, line, said):
    np.save("good.npy", GOOD[:5])
    code, output = run(*line.format(backbone_bundle).split())
    assert not code, output.err
    assert said in output.out
