import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from vaeserve._api.training import read_for_training
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind
from vaeserve_training.fields.choosing import decide, table_of

TIMES = pd.date_range("2021-03-01 08:30", periods=60, freq="61h")


def learnt(cells, name="when", **options):
    """The schema of a table of one column, and its matrix."""
    settings, table = read_for_training(pd.DataFrame({name: cells}), {"protect": 1} | options)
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
    with pytest.raises(InputError, match=r"'01/02/2024' .* --date-order dmy or mdy"):
        learnt(cells)
    for order, first in (("dmy", "2024-02-01"), ("mdy", "2024-01-02")):
        assert learnt(cells, date_order=order)[1][0, 0] == pd.Timestamp(first).timestamp()
    with pytest.raises(
        InputError, match="'13/02/2024' has its day first and '02/14/2024' its month"
    ):
        learnt([*cells, "13/02/2024", "02/14/2024"])


@pytest.mark.parametrize("cell", ["2021-02-30", "soon", "1614587400"])
def test_a_cell_that_is_no_date_is_named(cell):
    with pytest.raises(InputError, match=f"row 60, column 'when': '{cell}' is not a date"):
        learnt([*TIMES.astype(str), cell])
    assert np.isnan(learnt([*TIMES.astype(str), cell], missing=[cell])[1][-1, 0])


def test_a_word_in_many_cells_does_not_make_dates_free_text():
    with pytest.raises(InputError, match=r"'pending' is not a date.*--missing"):
        learnt([*TIMES.astype(str), *["pending"] * 30])


def test_dates_with_points_have_their_day_first():
    schema, x = learnt([f"0{day}.03.2019" for day in range(4, 9)])
    assert x[0, 0] == pd.Timestamp("2019-03-04").timestamp()
    assert schema.columns[0].write(x[:1, 0]) == "04.03.2019"
    assert learnt(TIMES)[0].codec.from_records([["04.03.2019"]]) == x[0]


THIS_YEAR = pd.Timestamp.now().year


def years_from_now(first, last):
    return pd.date_range(f"{THIS_YEAR + first}-01-20", f"{THIS_YEAR + last}-12-20", freq="97D")


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%d-%b-%y"])
@pytest.mark.parametrize(
    ("first", "last", "name"),
    [(-80, -27, "when"), (-70, 0, "when"), (-3, 9, "when"), (-98, -88, "date_of_birth")],
)
def test_years_of_two_digits_get_the_century_that_fits(spelling, first, last, name):
    days = years_from_now(first, last)
    assert_array_equal(learnt(days.strftime(spelling), name)[1][:, 0], seconds(days))


@pytest.mark.parametrize("ahead", [2, 20])
def test_years_that_fit_two_centuries_are_asked_about(ahead):
    cells = years_from_now(ahead, 30).strftime("%d/%m/%y")
    with pytest.raises(InputError, match="--two-digit-years past or future"):
        learnt(cells)
    for answer, year in (("past", THIS_YEAR + ahead - 100), ("future", THIS_YEAR + ahead)):
        first = learnt(cells, two_digit_years=answer)[1][0, 0]
        assert first == pd.Timestamp(f"{year}-01-20").timestamp()


def test_a_later_file_may_shorten_the_years():
    schema, _ = learnt(pd.date_range("1950-06-20", "1990", freq="YS-JUN").strftime("20/%m/%Y"))
    assert schema.codec.from_records([["20/06/51"]]) == pd.Timestamp("1951-06-20").timestamp()


def test_a_month_and_a_short_year_is_no_day_and_a_year_that_may_be_first_is_refused():
    months = pd.date_range("2019-01-01", periods=30, freq="MS")
    assert_array_equal(learnt(months.strftime("%b-%y"))[1][:, 0], seconds(months))
    with pytest.raises(InputError, match="may have their year first"):
        learnt(TIMES.strftime("%y-%m-%d"))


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


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize(
    ("spelling", "times"),
    [
        ("%Y%m%d", TIMES.normalize()),
        ("%Y%m%d%H%M%S", TIMES),
        ("%Y%m", pd.date_range("2021-03-01", periods=20, freq="MS")),
    ],
)
def test_digits_are_dates_however_they_arrive(spelling, times, kind):
    written = times.strftime(spelling)
    schema, x = learnt(written.astype(kind))
    assert_array_equal(x[:, 0], seconds(times))
    assert list(schema.columns[0].write(x[:, 0])) == list(written)
    assert_array_equal(schema.codec.from_records([[kind(cell)] for cell in written]), x)
    for array in (np.array(written, int)[:, None], x):
        assert_array_equal(schema.codec.from_array(array), x)


def test_digits_that_are_no_date_are_refused_among_dates_and_else_are_numbers():
    days = [*TIMES.strftime("%Y%m%d").astype(int)]
    with pytest.raises(InputError, match="row 60, column 'when': '20211345' is not a date"):
        learnt([*days, 20211345])
    with pytest.raises(InputError, match="row 0, column 'when': '20211345' is not a date"):
        learnt(days)[0].codec.from_array(np.array([[20211345]]))
    assert learnt(days, column={"when": "integer"})[1][0, 0] == 20210301
    numbers = np.random.default_rng(0).integers(20_210_000, 20_211_300, 300)
    assert learnt(numbers)[0].columns[0].type == "integer"


def test_the_simple_likelihood_leaves_dates_out():
    with pytest.raises(InputError, match="dates or times"):
        learnt(TIMES, likelihood="simple")


def test_a_month_and_a_day_is_no_month_and_year():
    with pytest.raises(InputError, match="a month and a day, with no year"):
        learnt(pd.date_range("2024-01-01", periods=80).strftime("%b-%d"))


def test_durations_are_no_times_of_day():
    cells = [f"{minutes}:30" for minutes in range(10, 50)] * 3
    assert learnt(cells)[0].columns[0].type == "categorical"


def test_digits_with_a_time_are_never_taken_for_seconds():
    times = pd.date_range("2024-01-01", periods=300, freq="h")
    digits = times.strftime("%Y%m%d%H%M%S").astype(int).to_numpy()
    assert (digits % 86_400 == 0).any()
    assert_array_equal(learnt(digits)[0].codec.from_array(digits[:, None])[:, 0], seconds(times))


@pytest.mark.parametrize(
    ("spelling", "step", "finer", "reason"),
    [
        ("%Y-%m-%d", "3D", 13.5 * 3600, "whole days"),
        ("%Y%m%d", "3D", 60, "whole days"),
        ("%d/%m/%y", "3D", 60, "whole days"),
        ("%Y-%m-%d %H:%M:%S", "3D", 60, "whole days"),
        ("%Y-%m", "MS", 14 * 86400, "would become 2022-11"),
        ("%b-%y", "MS", 86400, "would become Nov-22"),
        ("%m/%d/%y %I:%M %p", "61h", 30, "would become 04/20/21 08:00 PM"),
    ],
)
def test_a_date_that_is_finer_than_its_column_is_in_no_sample(spelling, step, finer, reason):
    schema, x = learnt(pd.date_range("2021-03-01", periods=60, freq=step).strftime(spelling))
    [field] = schema.columns
    assert not any(map(field.why_never, x[:, 0]))
    assert reason in field.why_never(x[20, 0] + finer)
