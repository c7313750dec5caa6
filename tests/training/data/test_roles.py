import numpy as np
import pytest
from scipy import stats

from tests.support import data
from vaeserve_training.data.roles import places_in, role_table
from vaeserve_training.data.split import Split, row_hashes


def table_of(rows, secret=7):
    everything = np.arange(len(rows))
    split = Split.of(everything, seed=0)
    return split, role_table(row_hashes(rows), split, everything, secret)


def following(table, rows):
    everything = np.arange(len(rows))
    return Split.of(everything, seed=5, places=places_in(table, row_hashes(rows), everything, 5))


@pytest.mark.parametrize("count", [50, 3000])
def test_the_same_rows_in_any_order_keep_their_roles(count):
    rows, order = data.measurements(count), np.random.default_rng(0).permutation(count)
    before, table = table_of(rows)

    after = following(table, rows[order])

    assert not np.isin(order[after.calibration], before.training).any()
    assert np.isin(order[after.training], before.training).mean() > 0.99


def test_in_a_moving_window_new_rows_are_held_out_as_often_as_old_ones():
    rows = data.measurements(6000)
    before, table = table_of(rows[:4000])

    calibrating = 2000 + following(table, rows[2000:]).calibration

    assert not np.isin(calibrating, before.training).any()
    assert np.mean(calibrating >= 4000) == pytest.approx(0.5, abs=0.07)


def test_a_place_does_not_tell_whether_a_row_was_in_the_file():
    rows = data.measurements(10_000)
    _, table = table_of(rows[:5000])

    places = places_in(table, row_hashes(rows), np.arange(len(rows)), 0)

    assert stats.ks_2samp(places[:5000], places[5000:]).pvalue > 0.05
    assert stats.chisquare(np.bincount(np.frombuffer(table, np.uint8))).pvalue > 0.01


def test_rows_that_repeat_by_chance_fall_on_every_side():
    rows = np.random.default_rng(0).integers(2, size=(2000, 3)).astype(float)

    split = following(table_of(rows)[1], rows)

    assert len(np.unique(rows[split.calibration], axis=0)) == 8
    assert len(np.unique(rows[split.training], axis=0)) == 8
