"""Which numbers are a flaw of their column."""

import numpy as np
import pytest

from tests.support.fields import schema_of


def drawn(name, *parameters, rows=300, seed=0):
    return getattr(np.random.default_rng(seed), name)(*parameters, rows).round(2).astype(float)


def flawed(cells, new):
    schema, _ = schema_of({"c": cells}, protect=5)
    return schema.flaws(np.array(new, float)[:, None])[:, 0]


@pytest.mark.parametrize(
    ("cells", "sound", "wrong"),
    [
        (drawn("integers", 18, 66), [0, 17, 80, np.nan], [-1, 999]),
        (drawn("poisson", 1.5), [0, 9], [-3, 9999]),
        (drawn("lognormal", 3, 1), [0, 500], [-0.01, 1e6]),
        (drawn("uniform", 1, 30), [-5, 40], [-999, 999]),
        (drawn("normal", 15, 5), [-5, 40], [-999, 999]),
        (drawn("integers", 1, 6), [1, 5, np.nan], [0, 2.5, 7]),
        (np.float64([0.1, 0.7] * 50), np.float32([0.1, 0.7]), [0.4]),
        (np.r_[drawn("normal", 70, 10), [9999] * 2], [100], [9999]),
    ],
    ids=["age", "count", "amount", "warmth", "bell", "rating", "float32", "dirty training"],
)
def test_only_an_absurd_number_is_a_flaw(cells, sound, wrong):
    assert not flawed(cells, sound).any()
    assert flawed(cells, wrong).all()


def test_a_new_level_is_no_flaw_where_rare_ones_came():
    schema, _ = schema_of({"c": [1, 2, 3] * 30 + [4, 5, 6]}, column={"c": "categorical"})
    assert not schema.flaws(np.array([[7.0]])).any()


@pytest.mark.parametrize("tail", [("lognormal", 3, 2), ("pareto", 1), ("standard_t", 1)])
def test_ordinary_rows_of_a_heavy_tail_pass_a_bound_less_often_than_once_a_file(tail):
    assert flawed(drawn(*tail), drawn(*tail, rows=30_000, seed=1)).mean() < 1 / 300


def test_the_bounds_tell_nothing_of_the_extremes_and_count_the_outliers():
    cells = np.sort(drawn("lognormal", 3, 1, rows=1000))
    other = np.r_[cells[:-4], cells[-4:] + 9]
    plain, moved, dirty = (
        schema_of({"c": own}, protect=5)[0].columns[0] for own in (cells, other, np.r_[cells, 1e9])
    )
    assert plain.bounds
    assert plain.bounds == moved.bounds
    assert (plain.flawed, dirty.flawed) == (0, 1 / 1001)
