import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from vaeserve._api.training import read_for_training
from vaeserve_model.errors import DataWarning, InputError
from vaeserve_model.kinds import TableKind
from vaeserve_training.fields.choosing import decide, table_of

TIMES = pd.date_range("2021-03-01 08:30", periods=60, freq="61h")


def learnt(cells, **options):
    """The schema of a table of one column, and its matrix."""
    settings, table = read_for_training(pd.DataFrame({"when": cells}), options)
    schema = TableKind(**table_of(decide(table, settings), settings))
    return schema, schema.codec.from_data(table)


def seconds(times):
    return (times - pd.Timestamp(0, tz=times.tz)).total_seconds()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%b %d, %Y %H:%M",
    ],
)
def test_a_usual_spelling_is_read_and_written(spelling):
    schema, x = learnt(TIMES.strftime(spelling))
    assert_array_equal(x[:, 0], seconds(TIMES))
    assert list(schema.columns[0].write(x[:, 0])) == list(TIMES.strftime(spelling))


def test_times_with_zones_count_in_utc_and_do_not_mix_with_others():
    times = TIMES.tz_localize("UTC").tz_convert("Europe/Berlin")
    for cells in (times, times.astype(str)):
        schema, x = learnt(cells)
        assert_array_equal(x[:, 0], seconds(TIMES))
    assert schema.columns[0].write(x[:1, 0]) == "2021-03-01T08:30:00Z"
    with pytest.raises(InputError, match="no time zone"):
        schema.codec.from_records([["2021-03-01 08:30"]])
    with pytest.raises(InputError, match="write its offset"):
        schema.codec.from_records([["2021-03-01 08:30 CST"]])


def test_an_ambiguous_day_and_month_is_asked_about():
    cells = [f"{day:02}/{month:02}/2024" for day in range(1, 9) for month in (2, 3)]
    with pytest.raises(InputError, match="--date-order dmy or mdy"):
        learnt(cells, column={"when": "date"})
    settings, table = read_for_training(pd.DataFrame({"when": cells}), {})
    with pytest.warns(DataWarning, match="--date-order dmy or mdy; .* left out"):
        assert decide(table, settings)[0].column is None
    for order, first in (("dmy", "2024-02-01"), ("mdy", "2024-01-02")):
        assert learnt(cells, date_order=order)[1][0, 0] == pd.Timestamp(first).timestamp()
    with pytest.raises(
        InputError, match="'13/02/2024' has its day first and '02/14/2024' its month"
    ):
        learnt([*cells, "13/02/2024", "02/14/2024"], column={"when": "date"})


@pytest.mark.parametrize("cell", ["2021-02-30", "soon", "1614587400"])
def test_a_cell_that_is_no_date_is_named(cell):
    with pytest.raises(InputError, match=f"row 60, column 'when': '{cell}' is not a date"):
        learnt([*TIMES.astype(str), cell], column={"when": "date"})


@pytest.mark.parametrize(
    ("times", "parts"),
    [
        (TIMES, ["week", "weekday", "time of day"]),
        (pd.date_range("1965-01-01", "1975-01-01", freq="5D"), ["year", "week of year", "weekday"]),
        (pd.date_range("2015-01-01", "2021-01-01", freq="ME"), ["year", "month", "day"]),
    ],
)
def test_a_date_is_its_parts(times, parts):
    schema, x = learnt([*times, None])
    assert list(schema.columns[0].calendar.parts) == parts
    features = schema.feature_map.features(x)
    assert np.isnan(features[-1]).all()
    assert_array_equal(schema.feature_map.rows(features[:-1]), x[:-1])


def test_digits_are_dates_on_request_and_the_simple_likelihood_leaves_dates_out():
    days = TIMES.normalize()
    assert_array_equal(
        learnt(days.strftime("%Y%m%d").astype(int), column={"when": "date"})[1][:, 0], seconds(days)
    )
    with pytest.raises(InputError, match="dates or times"):
        learnt(days, likelihood="simple")
