import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from tests.support.fields import schema_of
from vaeserve_model.cells.conventions import Conventions
from vaeserve_model.fields.bins import Bins
from vaeserve_model.fields.category import UNSEEN
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.nn.histogram import adaptive_histogram
from vaeserve_model.nn.row import RowLikelihood

NAMES = [f"{first} {last}" for first in ("Ann", "Boris", "Cleo") for last in ("Day", "Eden", "Fox")]


def learnt(cells, **options):
    schema, x = schema_of({"v": cells}, **{"protect": 5} | options)
    return schema.columns[0], x[:, 0]


def test_rare_labels_share_a_stand_in_that_no_real_label_has():
    field, x = learnt(["(Rare)"] * 50 + ["often"] * 5 + NAMES[:1] * 4 + NAMES[1:])
    assert (field.labels, field.withheld) == (("(Rare)", "often", "((rare))"), 9)
    assert_array_equal(x, [0] * 50 + [1] * 5 + [2] * 12)


def test_too_few_rare_rows_get_no_stand_in():
    field, x = learnt(["often"] * 60 + ["always"] * 60 + NAMES[:4])
    assert field.labels == ("always", "often")
    assert_array_equal(x[-4:], UNSEEN)


def test_a_rare_label_that_two_known_ones_could_be_is_still_read():
    field, x = learnt(["AA"] * 20 + ["aa"] * 20 + ["Aa"])
    assert (field.labels, x[-1]) == (("AA", "aa"), UNSEEN)


def test_a_new_label_of_the_wrong_shape_is_not_pooled():
    codes = [f"SKU-{number}" for number in range(100, 400, 3)]
    field, _ = learnt(codes[:80] * 20 + codes[80:], column={"v": "categorical"})
    words, _ = learnt(["often"] * 50 + NAMES)

    def is_wrong(own, cells):
        return own.impossible(np.array([own.read(cell, Conventions()) for cell in cells])).tolist()

    assert is_wrong(field, ["SKU-999", "@@#!", "SKU-", "lamp"]) == [False, True, True, True]
    assert is_wrong(words, ["R2 D2", "@@#!"]) == [False, True]


def test_a_column_of_rare_labels_alone_is_one_stand_in():
    field, _ = learnt(NAMES[:4] * 3)
    assert (field.labels, field.type) == (("(rare)",), "constant")


def test_a_rare_level_is_in_no_list():
    field, x = learnt([1.0] * 40 + [2.0] * 40 + [9.0] * 12, column={"v": "ordinal"}, protect=13)
    assert field.levels == field.bins(x).categories == (1, 2)


@pytest.mark.parametrize(
    ("values", "ends"),
    [
        (range(10), (2, 7)),
        ([0, 0, 0, 0, 9], (0, 0)),
        (range(5), (2, 2)),
        (range(4), None),
        ([], None),
    ],
)
def test_three_values_share_or_pass_each_end(values, ends):
    assert shared_range(np.array([np.nan, *values]), 3) == ends


def test_a_column_with_too_few_values_is_left_out():
    sparse = [1.5, 2.5, 4.5, 8.5, 9.5, 11.5] + [None] * 14
    schema, _ = schema_of({"few": sparse, "many": np.arange(20.0) ** 0.5}, protect=5)
    assert (schema.names, schema.ignored) == (("many",), ("few",))


def test_a_simple_likelihood_keeps_no_extreme_either():
    values = np.exp(np.random.default_rng(0).normal(size=50))
    field, x = learnt(values, likelihood="simple", protect=20)
    ordered = np.sort(values)
    assert field.minimum == ordered[19] / 2
    assert ordered[19] <= min(field.bins(x).edges) <= max(field.bins(x).edges) < ordered[-20]
    assert min(Bins.by_quantile(x).edges) < ordered[19]


@pytest.mark.parametrize("likelihood", ["auto", "simple"])
@pytest.mark.parametrize("secrets", [[512.34], [512.34, 734.56, 901.23]])
def test_a_few_amounts_among_zeros_are_in_no_weight(likelihood, secrets):
    options = {"likelihood": likelihood, "column": {"v": "zero-inflated"}}

    def exposed(protect):
        schema, x = schema_of({"v": [0.0] * 50 + secrets}, protect=protect, **options)
        weights = RowLikelihood(schema, torch.from_numpy(x)).state_dict().values()
        return any(
            (abs(own.double() - secret) < 0.01).any() for own in weights for secret in secrets
        )

    assert (exposed(1), exposed(5)) == (True, False)


def test_a_value_that_few_rows_share_gets_no_bin_of_its_own():
    values = np.r_[np.random.default_rng(0).random(200).round(6), [0.5] * 4]
    assert np.diff(adaptive_histogram(values, 1e-6).edges).min() < 2e-6
    assert np.diff(adaptive_histogram(values, 1e-6, protect=5).edges).min() > 1e-5
