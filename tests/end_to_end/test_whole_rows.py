"""A sample is the file's table again, however it is asked for, and goes back in as it came."""

import io

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support.servers import serving_in_thread

ROWS = 800
COLUMNS = ["order", "units", "email", "line", "price", "buyer", "note", "secret", "empty"]


def orders(rows=ROWS, first=1):
    random = np.random.default_rng(first)
    numbers, letters = range(first, first + rows), list("abcdefghijklmnopqrstuvwxyz")

    def words():
        return ["".join(random.choice(letters, random.integers(4, 9))) for _ in numbers]

    return pd.DataFrame(
        {
            "order": [f"INV-2024-{number:05}" for number in numbers],
            "units": random.poisson(3, rows),
            "email": [f"{word}@shop.org" for word in words()],
            "line": [480_000 + number for number in numbers],
            "price": random.lognormal(3, 0.3, rows).round(2),
            "buyer": random.choice(["trade", "private"], rows),
            "note": pd.Series(words()).mask(random.random(rows) < 0.3),
            "secret": random.normal(size=rows),
            "empty": None,
        }
    )


@pytest.fixture(scope="module")
def bundle(trained, tmp_path_factory):
    orders().to_csv(file := tmp_path_factory.mktemp("orders") / "orders.csv")  # with its index
    return trained("keys", file, ignore=["secret"], epochs=30, hidden=[16])


@pytest.fixture(scope="module")
def model(bundle):
    return vaeserve.load(bundle)


@pytest.fixture(scope="module")
def http(bundle):
    with serving_in_thread(bundle, max_rows=6000) as (http, _):
        yield http


@pytest.fixture(scope="module")
def client(http):
    with vaeserve.Client(str(http.base_url), trust_env=False) as client:
        yield client


def test_a_sample_has_the_files_columns(model):
    samples = model.sample(2000, seed=1)
    made, real = samples.to_frame(), orders()
    assert samples.columns == list(made) == samples.to_polars().columns == COLUMNS
    assert samples.x[:, 0].tolist() == made.order.tolist()
    for name in ("order", "email", "line"):
        assert made[name].is_unique
        assert not made[name].isin(real[name]).any()
    assert made.line.dtype == np.int64
    assert made.secret[16] == "secret 17"
    assert made["empty"].isna().all()
    assert made.note.isna().mean() == pytest.approx(real.note.isna().mean(), abs=0.03)
    full = model.sample(100, gaps=False, given={"buyer": "trade"}).to_frame()
    assert list(full.columns[full.isna().any()]) == ["empty"]
    assert set(full.buyer) == {"trade"}
    with pytest.raises(vaeserve.InputError, match="training left it out"):
        model.sample(given={"order": "INV-2024-00001"})


def test_every_way_gives_the_same_stand_ins(bundle, model, http, client, run, monkeypatch):
    left_out, count = ["order", "email", "line", "note", "secret"], 7000
    expected = model.sample(count, seed=2).to_frame()[left_out].fillna("")
    monkeypatch.setattr("vaeserve._cli.making.chunk_rows", lambda *_: 3000)
    for name in ("made.csv", "made.parquet"):
        assert not run("sample", bundle, "-n", count, "--seed", 2, "-o", name)[0]
    parts = [
        http.get("/sample", params={"n": n, "seed": 2, "offset": offset}).json()
        for offset, n in [(0, 10), (10, 6000), (6010, 990)]
    ]
    for made in (
        pd.read_csv("made.csv"),
        pd.read_parquet("made.parquet"),
        client.sample(count, seed=2).to_frame(),
        pd.DataFrame([row for part in parts for row in part["x"]], columns=parts[0]["columns"]),
    ):
        assert list(made) == COLUMNS
        assert made[left_out].fillna("").values.tolist() == expected.values.tolist()
    arrays = np.load(
        io.BytesIO(http.get("/sample", headers={"Accept": "application/x-npz"}).read())
    )
    assert arrays["x"].shape == (1, 3)


def test_a_sample_goes_back_in_as_it_came(model, http, client):
    samples = model.sample(60, seed=3)
    expected = model.elbo(samples.to_frame()[["units", "price", "buyer"]]).elbo
    for rows in (samples.x, samples.x.tolist(), samples.to_frame()):
        for each in (model, client):
            assert each.elbo(rows).elbo == pytest.approx(expected, abs=1e-3)
            result = each.validate(rows)
            assert {alert.kind for alert in result.alerts} <= {"unusual"}
            assert list(result.columns)[3:] == ["order", "email", "line", "note", "empty"]
    body = {"x": http.get("/sample?n=60&seed=3").json()["x"]}
    assert http.post("/elbo", json=body).json()["elbo"] == pytest.approx(expected, abs=1e-3)
    for route in ("/encode", "/impute", "/validate"):
        assert http.post(route, json=body).status_code == 200


@pytest.mark.parametrize(
    ("key", "problem"),
    [
        ("INV-2025-00001", None),
        ("@@#!", "'order' does not have its usual shape in 1 of 200"),
        ("INV-2024-00801", "'order' repeats an earlier key in 1 of 200"),
    ],
)
def test_one_bad_key_fails_a_batch(bundle, model, http, client, run, key, problem):
    rows = orders(200, first=ROWS + 1)
    rows.loc[50, "order"] = key
    rows.to_csv("next.csv", index=False)
    status, output = run("validate", bundle, "next.csv")
    assert (status or 0) == (3 if problem else 0), output
    lists = rows.astype(object).where(rows.notna(), None).values.tolist()
    for problems in (
        model.validate(rows).problems,
        client.validate(rows).problems,
        http.post("/validate", json={"x": lists}).json()["problems"],
    ):
        assert [problem in own for own in problems] == [True] * bool(problem)
