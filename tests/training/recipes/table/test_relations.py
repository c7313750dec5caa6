"""The strength of relations, and the faults that are planted against them."""

import numpy as np
import pytest

from tests.support.fields import field
from vaeserve_training.recipes.table.faults import contradictions, wild_cells
from vaeserve_training.recipes.table.relations import groups_of, strengths

NUMBER = field(name="number", type="real")


def labels(count):
    return field(name="label", type="categorical", labels=[f"l{n:03}" for n in range(count)])


def measured(columns, *values):
    rows = np.column_stack(values).astype(float)
    return strengths(groups_of(columns, rows, rows))


def test_relations_are_measured_alike_for_numbers_and_labels():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    found = measured([NUMBER, NUMBER, labels(2), NUMBER], x, np.exp(x), x > np.median(x), noise)
    assert found[0, 1:] == pytest.approx([1, 1, 0], abs=0.03)


def test_a_label_among_many_that_settles_another_has_full_strength():
    street, unrelated = np.random.default_rng(0).zipf(1.3, (2, 2000)) % 150
    district = np.where(street < 10, 0, street % 5)  # the commonest all lie in one district
    found = measured([labels(150), labels(5), labels(150)], street, district, unrelated)
    assert found[0, 1:] == pytest.approx([1, 0], abs=0.08)


def test_a_label_that_is_copied_in_a_share_of_rows_has_that_strength():
    random = np.random.default_rng(0)
    first, other = random.choice(4, (2, 50_000), p=[0.7, 0.2, 0.099, 0.001])
    second = np.where(random.random(50_000) < 0.4, first, other)
    assert measured([labels(4)] * 2, first, second)[0, 1] == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_that_is_mostly_one_value_still_shows_its_relation(sign):
    x = np.random.default_rng(0).normal(size=1000).clip(min=1)
    assert measured([NUMBER, labels(2)], sign * x, x > 1)[0, 1] == pytest.approx(1, abs=0.01)


def test_a_contradiction_is_one_usual_value_that_breaks_the_relation():
    random = np.random.default_rng(0)
    street = random.integers(40, size=1200)
    real = np.c_[street, street % 4, random.normal(size=1200)]
    planted = contradictions([labels(40), labels(4), NUMBER], real[1000:], real[:1000]).rows
    assert len(planted) == 200
    assert (planted[:, 0] % 4 != planted[:, 1]).all()
    assert ((planted != real[1000:]).sum(1) == 1).all()
    assert np.isin(planted[:, :2], np.arange(40)).all()


def test_unrelated_columns_allow_no_contradiction():
    real = np.random.default_rng(0).normal(size=(600, 3))
    assert len(contradictions([NUMBER] * 3, real[500:], real[:500]).rows) == 0


def test_a_wild_cell_is_a_number_or_else_a_new_label():
    real = np.array([[10.0, 0], [30, 1], [np.nan, 2]])
    assert wild_cells([NUMBER, labels(3)], real, real).rows.tolist() == [[50, 0], [50, 1], [50, 2]]
    assert wild_cells([labels(3)], real[:, 1:], real[:, 1:]).rows.tolist() == [[-1]] * 3
