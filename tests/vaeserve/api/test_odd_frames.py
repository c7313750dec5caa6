"""Frames with no rows, or with columns of types that no model uses; errors that travel."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vaeserve
from tests.release.observations import FIXTURES
from tests.support.servers import serving_in_thread
from vaeserve._files import ReadOptions
from vaeserve._files.frames import read_frame
from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.errors import RowError

ROWS = pd.read_csv(FIXTURES / "table.csv")[:4]
ODD = {
    "list": [["a", "b"], [], None, ["c"]],
    "binary": [b"\xff\x00", b"a", None, b""],
    "struct": [{"town": "Hull", "codes": [b"\xfe"]}] * 4,
}
POLARS = pl.from_pandas(ROWS).with_columns(
    *(pl.Series(name, cells) for name, cells in ODD.items()),
    pl.Series("huge", [2**100, 1, None, -5], pl.Int128),
    pl.Series("huge list", [[2**100]] * 4, pl.List(pl.Int128)),
    pl.Series("array", [["a", "b"]] * 4, pl.Array(pl.String, 2)),
)
PANDAS = ROWS.assign(**ODD, huge=[2**100, 1, None, -5], complex=1j, mixed=[[1], "a", {2}, None])


@pytest.fixture(scope="module")
def model():
    return vaeserve.load(FIXTURES / "format2/table")


@pytest.mark.parametrize(
    "frame",
    [POLARS, PANDAS, pa.table(POLARS.drop("huge", "huge list"))],
    ids=["polars", "pandas", "arrow"],
)
def test_an_unused_column_of_any_type_is_ignored_and_carried_along(model, frame):
    np.testing.assert_array_equal(model.elbo(frame).elbo, model.elbo(ROWS).elbo)
    result = model.impute(frame)
    for filled in (result.to_polars(), result.to_pandas()):
        assert list(filled["age"]) == model.impute(ROWS).to_frame().age.tolist()
        assert filled["struct"][0]["town"] == "Hull"
    assert model.impute(frame, draws=2).to_polars()["binary"][:2].to_list() == [b"\xff\x00"] * 2
    for cells in read_frame(frame, ReadOptions()).columns.values():  # as training looks at them
        assert len(cells.take(np.arange(3)).distinct()[1]) == 3


def test_carried_columns_keep_their_types(model):
    assert model.impute(POLARS).to_frame().drop("age").equals(POLARS.drop("age"))
    assert model.impute(POLARS).to_frame().schema == POLARS.schema
    filled = model.impute(PANDAS).to_frame()
    pd.testing.assert_frame_equal(filled.drop(columns="age"), PANDAS.drop(columns="age"))


CALLS = {
    "elbo": lambda model, rows: model.elbo(rows, explain=True, per_feature=True),
    "encode": lambda model, rows: model.encode(rows),
    "impute": lambda model, rows: model.impute(rows),
    "draws": lambda model, rows: model.impute(rows, draws=2),
}


def layout(result):
    fields = vars(result) | (vars(result).get("parameters") or {})
    return {k: (v.shape[1:], v.dtype.char) for k, v in fields.items() if isinstance(v, np.ndarray)}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("kind", ["table", "series"])
def test_no_rows_get_a_result_like_any_other_but_empty(name, kind):
    model, call = vaeserve.load(FIXTURES / "format2" / kind), CALLS[name]
    rows = pd.read_csv(FIXTURES / f"{kind}.csv")[:4]
    some = call(model, rows)
    pd.testing.assert_frame_equal(call(model, rows[:0]).to_frame(), some.to_frame()[:0])
    polars = pl.from_pandas(rows)
    assert call(model, polars[:0]).to_frame().schema == call(model, polars).to_frame().schema
    for none in (rows[:0], pa.table(polars[:0]), [], np.empty((0, 2))):
        result = call(model, none)
        assert (layout(result), len(result.to_frame())) == (layout(some), 0)


def test_no_latents_decode_to_no_rows(model):
    z = model.encode(ROWS).mean
    none, some = (layout(model.decode(own, parameters=True)) for own in (z[:0], z))
    assert {k: v[0] for k, v in none.items()} == {k: v[0] for k, v in some.items()}


def test_a_client_answers_for_no_rows_too_and_drift_cannot():
    with (
        serving_in_thread(FIXTURES / "format2/table") as (http, _),
        vaeserve.Client(str(http.base_url), trust_env=False) as client,
    ):
        assert layout(client.elbo(ROWS[:0])) == layout(client.elbo(ROWS))
        with pytest.raises(vaeserve.InputError, match="no rows"):
            client.drift(ROWS[:0])


PUBLIC = [getattr(vaeserve, name) for name in vaeserve.__all__ if name.endswith(("Error", "ning"))]


@pytest.mark.parametrize(
    "error",
    [
        *(kind("a cause") for kind in PUBLIC),
        RowError(3, "too large", "age"),
        BadCell("x", "is no number"),
        vaeserve.RejectedError("too large", 422),
    ],
    ids=lambda error: type(error).__name__,
)
def test_every_error_can_be_pickled(error):
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))
