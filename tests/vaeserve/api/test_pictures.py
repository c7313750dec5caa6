"""Pictures as files, for a `Model` and for a client."""

import pandas as pd
import pytest

import vaeserve
from tests.support import photographs
from tests.support.servers import serving_in_thread
from tests.support.wire import answer


@pytest.fixture(scope="module")
def http(backbone_bundle):
    with serving_in_thread(backbone_bundle, max_body_bytes=40_000) as (http, _):
        yield http


@pytest.fixture
def files(tmp_path):
    photographs.saved(photographs.cloth(2, 50, 70), tmp_path / "a")
    photographs.saved(photographs.stained(photographs.cloth(2, 90, 30), 0, 0), tmp_path / "b")
    return sorted(tmp_path.glob("*/*"))


def test_files_of_any_size_score_as_their_uploads_do(http, backbone_bundle, files, tmp_path):
    png = {"Content-Type": "image/png"}
    uploads = (http.post("/elbo", content=file.read_bytes(), headers=png) for file in files)
    expected = [answer(reply)["anomaly_score"][0] for reply in uploads]
    mixed = [files[0].read_bytes(), str(files[1]), *files[2:]]
    with vaeserve.Client(str(http.base_url)) as client:
        for model in (vaeserve.load(backbone_bundle), client):
            for given in (mixed, tmp_path):
                assert model.elbo(given).anomaly_score == pytest.approx(expected, rel=1e-4)
            assert model.elbo(files[3], explain=True).surprise.ndim == 3
            assert model.elbo(tmp_path).to_frame().index.tolist() == list(map(str, files))


def test_a_folder_is_decoded_a_few_pictures_at_a_time(http, backbone_bundle, files, monkeypatch):
    whole = vaeserve.load(backbone_bundle)
    scores, verdict = whole.elbo(files, explain=True), whole.validate(files)
    monkeypatch.setattr("vaeserve._api.pictures.LOT_VALUES", 1)
    with vaeserve.Client(str(http.base_url)) as client:
        for model in (whole, client):
            found = model.elbo(files, explain=True)
            assert found.anomaly_score == pytest.approx(scores.anomaly_score, rel=1e-4)
            assert list(found.reason) == list(scores.reason)
            assert model.validate(files).alerts == verdict.alerts
            with pytest.raises(vaeserve.InputError, match="picture 4: not a PNG"):
                model.elbo([*files, b"text"])


def test_a_picture_of_something_else_has_no_one_place_blamed(backbone_bundle):
    [reason] = vaeserve.load(backbone_bundle).elbo(255 - photographs.cloth(1), explain=True).reason
    assert reason == "most of it is unlike the training pictures"


def test_paths_may_come_as_a_column_or_an_iterator_and_name_the_answers(backbone_bundle, files):
    model, names = vaeserve.load(backbone_bundle), list(map(str, files))
    for given in (iter(files), pd.Series(names)):
        assert model.elbo(given).to_polars()["file"].to_list() == names
    assert model.validate(files).to_frame().file.tolist()[-2:] == names[2:]


def test_a_file_that_cannot_be_read_is_named(backbone_bundle, files):
    model = vaeserve.load(backbone_bundle)
    with pytest.raises(vaeserve.InputError, match="picture 1: not a PNG"):
        model.elbo([files[0], b"text"])
    with pytest.raises(vaeserve.InputError, match="absent: No such file"):
        model.elbo("absent")
