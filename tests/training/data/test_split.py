import numpy as np
import pytest

from tests.support import data
from vaeserve_training.data.split import Split, originals_of, row_hashes


def split_of(rows):
    return Split.of(originals_of(row_hashes(rows), rows.__getitem__, chunk_rows=300), seed=1)


@pytest.mark.parametrize("count", [10, 30, 1234, 200_000])
def test_split_is_a_partition(count):
    split = Split.of(np.arange(count), seed=1)
    parts = [split.training, split.validation, split.calibration]
    assert all(map(len, parts))
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(count))


def test_copies_train_together_and_are_held_out_once():
    rows = data.measurements(1000).round(1)
    rows[::7, 2] = np.nan
    split = split_of(np.tile(rows, (5, 1)))

    parts = [split.training % 1000, split.validation % 1000, split.calibration % 1000]
    assert [len(part) for part in parts] == [5 * 800, 100, 100]
    assert len(set(np.concatenate(parts))) == 1000 == sum(len(set(part)) for part in parts)


def test_repeats_that_fresh_rows_would_have_too_fall_on_every_side():
    rows = np.random.default_rng(0).integers(2, size=(2000, 6)).astype(float)
    split = split_of(rows)

    assert [len(part) for part in (split.training, split.calibration)] == [1600, 200]
    assert {*map(tuple, rows[split.calibration])} <= {*map(tuple, rows[split.training])}


def test_one_very_common_row_is_no_copy():
    rows = data.measurements(2000, width=30)
    rows[:100] = rows[0]
    split = split_of(rows)

    assert 0 < (split.calibration < 100).sum() < (split.training < 100).sum()
