import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data


@pytest.fixture(scope="module")
def model(table_bundle):
    return vaeserve.load(table_bundle)


def test_every_public_name_loads_without_torch(table_bundle):
    script = (
        "import sys; from vaeserve import *; load(sys.argv[1]).sample(2);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, table_bundle], check=True)


def test_every_form_of_the_same_rows_scores_the_same(model):
    frame = data.customers(60, seed=3)
    expected, columns = model.elbo(frame).elbo, model.describe()["columns"]
    forms = [
        frame[frame.columns[::-1]],
        frame.rename(columns=str.upper),
        frame.astype({"plan": "category", "age": "Int64"}),
        frame.to_dict("records"),
        frame[columns].to_numpy(),
        list(frame[columns].itertuples(index=False)),
    ]
    assert frame.age.isna().any()
    for form in forms:
        assert model.elbo(form).elbo == pytest.approx(expected, rel=1e-5)


def test_images_are_taken_in_any_form(image_bundle):
    model, pictures = vaeserve.load(image_bundle), data.blobs(3)
    for form in (
        pictures / 255,
        pictures.reshape(3, -1),
        list(pictures),
        (pictures / 255).tolist(),
    ):
        assert model.encode(form).mean == pytest.approx(model.encode(pictures).mean, abs=1e-5)


def test_results_hold_the_users_labels(model):
    row = data.customers(1).assign(region="Atlantis", plan="PRO", age=np.nan)
    for given in (row, row.to_dict("records")):
        with pytest.warns(vaeserve.DataWarning, match="'region' .*'Atlantis'"):
            result = model.impute(given)
        filled = dict(zip(result.columns, result.x[0], strict=True))
        assert (filled["region"], filled["plan"]) == ("Atlantis", "PRO")
        assert isinstance(filled["age"], int)


def test_parameters_are_laid_out_as_described(model):
    decoded = model.decode(np.zeros((2, model.describe()["latent_dim"])), parameters=True)
    layout = model.describe()["parameters"]
    chances = pd.DataFrame(decoded.parameters["probability"], columns=layout["probability"])
    plans = chances.filter(like="plan=")
    assert plans.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    assert plans.idxmax(axis=1)[0] == f"plan={decoded.x[0, decoded.columns.index('plan')]}"


def test_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "copy")
    assert vaeserve.load(tmp_path / "copy").describe()["id"] == model.describe()["id"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.drift([]), "no rows"),
        (lambda m: m.elbo("rows.csv"), "not str"),
        (lambda m: m.elbo([1.0] * 9), "also for one row"),
        (lambda m: m.elbo(np.zeros((2, 4))), "9 values"),
        (lambda m: m.elbo(data.customers(3).drop(columns="age")), "age"),
        (lambda m: m.elbo(data.customers(3), samples=0), "samples"),
        (lambda m: m.sample(1, temperature=-1), "temperature"),
    ],
)
def test_mistakes_are_input_errors(model, call, message):
    with pytest.raises(vaeserve.InputError, match=message):
        call(model)
