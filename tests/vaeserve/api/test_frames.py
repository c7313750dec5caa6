"""Results as data frames, and a model that travels."""

import pickle
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vaeserve
from tests.support import data

ROWS = data.customers(40, seed=1).set_axis([f"r{n}" for n in range(40)])
GAPPY = ROWS.astype({"plan": "category", "age": "Int64", "active": "boolean", "balance": "float32"})
GAPPY = GAPPY[GAPPY.columns[::-1]].mask(np.eye(40, 10, dtype=bool))


@pytest.fixture(scope="module")
def model(table_bundle):
    return vaeserve.load(table_bundle)


def test_scores_and_encodings_keep_the_index(model):
    scores, encoding = model.elbo(ROWS, explain=True), model.encode(ROWS)
    frame = scores.to_frame()
    assert frame.index.equals(ROWS.index)
    np.testing.assert_equal(
        frame["surprise.age"].to_numpy(), scores.surprise[:, scores.columns.index("age")]
    )
    assert frame.p_value.tolist() == scores.p_value.tolist()
    assert encoding.to_frame().loc["r7", "mean.2"] == encoding.mean[7, 2]
    assert isinstance(model.elbo(pl.from_pandas(ROWS)).to_frame(), pl.DataFrame)
    assert pickle.loads(pickle.dumps(scores)).to_frame().equals(frame)
    assert "_origin" not in vars(scores)


def test_a_filled_frame_is_the_given_one_but_for_its_gaps(model):
    before, result = GAPPY.copy(), model.impute(GAPPY)
    filled = result.to_frame()
    pd.testing.assert_frame_equal(GAPPY, before)
    pd.testing.assert_frame_equal(filled.mask(GAPPY.isna()), GAPPY)
    assert filled.isna().sum().sum() == filled.customer_id.isna().sum() == 1
    assert filled.plan.tolist() == result.x[:, 0].tolist()
    assert filled.age.tolist() == result.x[:, 5].tolist()


def test_polars_gets_the_same_fills_in_its_own_types(model):
    given = pl.from_pandas(GAPPY)
    filled = model.impute(given).to_frame()
    assert filled.schema == given.schema
    assert filled.to_dicts() == pl.from_pandas(model.impute(GAPPY).to_frame()).to_dicts()


def test_draws_are_numbered(model):
    result = model.impute(GAPPY.assign(age=None), draws=3)
    frame = result.to_frame()
    assert frame.loc[("r5", 2), "age"] == result.x[5, 1, 5]
    assert result.to_polars()["draw"][:4].to_list() == [1, 2, 3, 1]


def test_made_up_rows_have_the_columns_types(orders_bundle):
    model = vaeserve.load(orders_bundle)
    samples = model.sample(50, seed=0, gaps=True)
    frame = samples.to_frame()
    assert [frame[name].dtype.kind for name in ("buyer", "placed", "units", "value")] == [*"OMif"]
    assert frame.placed.dt.strftime("%d/%m/%Y %H:%M").tolist() == samples.x[:, 3].tolist()
    assert samples.to_polars()["rating"].null_count() == frame.rating.isna().sum() > 0
    assert list(model.decode(samples.z).to_frame()) == samples.columns

    dated = frame.assign(placed=frame.placed.astype("M8[s]").mask(frame.index == 3))
    filled = model.impute(dated).to_frame()
    assert filled.placed.dtype == dated.placed.dtype
    assert abs(filled.placed[3] - frame.placed[3]) < pd.Timedelta(hours=2)


def test_an_unseen_label_in_a_list_of_rows_comes_back(model):
    with pytest.warns(vaeserve.DataWarning, match="moon"):
        result = model.impute([[None, "moon", *[None] * 7]])
    assert result.to_frame().region.tolist() == ["moon"]


def test_drift_has_a_row_for_each_column(model):
    report = model.drift(ROWS.assign(plan="pro"))
    assert report.to_frame().loc["plan", "shift"] == report.columns["plan"].shift


def test_rows_that_are_only_history_are_not_in_the_frame(series_bundle):
    rows, model = data.sensors(1), vaeserve.load(series_bundle)
    rows.loc[93, "flow"] = np.nan
    assert model.elbo(rows, context=90).to_frame().index.tolist() == list(range(90, 96))
    filled = model.impute(rows, context=90).to_frame()
    pd.testing.assert_frame_equal(filled, model.impute(rows).to_frame()[90:])


def test_a_pickled_model_needs_no_folder(table_bundle, model, tmp_path):
    pickled = pickle.dumps(vaeserve.load(shutil.copytree(table_bundle, tmp_path / "gone")))
    shutil.rmtree(tmp_path / "gone")
    again = pickle.loads(pickled)
    np.testing.assert_equal(again.elbo(ROWS).elbo, model.elbo(ROWS).elbo)
    again.save(tmp_path / "saved")
    assert vaeserve.load(tmp_path / "saved").describe()["id"] == model.describe()["id"]
