import numpy as np
import pytest

from tests.support.fields import schema_of
from vaeserve_training.fields.identifiers import doubt_about, why_identifier

RANDOM = np.random.default_rng(0)
ROWS = 600
COUNTER = 7000 + RANDOM.integers(1, 9, ROWS).cumsum()
SPARSE = RANDOM.geometric(0.002, ROWS).cumsum()  # as irregular as sorted draws are
LINES = (RANDOM.random(ROWS) < 0.4).cumsum()


def is_left_out(name, cells, **options):
    return (
        name in schema_of({name: cells, "other": RANDOM.random(len(cells))}, **options)[0].ignored
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("v", COUNTER),
        ("v", COUNTER[::-1]),
        ("v", RANDOM.permutation(COUNTER)),
        ("v", np.r_[COUNTER, COUNTER[:5]]),
        ("v", COUNTER + 50_000 * (np.arange(ROWS) > 200)),
        ("v", 90_000_000 + SPARSE),
        ("Invoice No.", SPARSE),
        ("orderNumber", RANDOM.permutation(SPARSE)),
        ("v", 310_000 + LINES),
        ("v", [f"{number}A" for number in COUNTER]),
        ("v", [f"INV-{number:04}" for number in LINES]),
    ],
)
def test_a_counter_is_left_out(name, cells):
    assert is_left_out(name, cells)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("v", RANDOM.lognormal(12, 0.5, ROWS).round()),
        ("v", np.unique(RANDOM.lognormal(7, 0.6, ROWS).round())),
        ("v", RANDOM.integers(50_000, 900_000, ROWS)),
        ("v", RANDOM.integers(100, 3000, ROWS)),
        ("v", RANDOM.normal(101_300, 800, ROWS).round()),
        ("v", RANDOM.integers(18, 90, ROWS)),
        ("v", RANDOM.integers(1950, 2021, ROWS)),
        ("week_no", RANDOM.integers(1, 53, 400)),
        ("price", COUNTER),
        ("revenue_per_order", SPARSE),
        ("v", np.array([f"${number}" for number in COUNTER])),
    ],
)
def test_a_measurement_by_which_the_file_is_sorted_is_kept(name, values):
    assert not is_left_out(name, np.sort(values))


def test_its_user_has_the_last_word_and_hears_of_a_doubt():
    assert not is_left_out("invoice", COUNTER, column={"invoice": "integer"})
    assert not is_left_out("v", SPARSE)
    assert "only rises" in doubt_about("v", SPARSE)
    assert doubt_about("price", SPARSE) is doubt_about("v", RANDOM.permutation(SPARSE)) is None


def test_a_meter_in_a_series_is_no_identifier():
    assert why_identifier("v", COUNTER, is_series=True) is None
