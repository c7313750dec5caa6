import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fields import field, learnt
from vaeserve._files.arrow_cells import ArrowCells
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.errors import RowError
from vaeserve_model.fields.category import UNSEEN, LevelField

PLAIN = Conventions()
NUMBER = field(name="v", type="real")


def labelled(*labels):
    return field(name="v", type="categorical", labels=labels)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "2.5", "NA", "-", "#REF!"], ()),
        (["02134", "94110"], ("02134", "94110")),
        (["red", "nan", "n/a", "None", "Na"], ("Na", "None", "red")),
        (["Red", "red", "red", "Aa", "AA"], ("AA", "Aa", "red")),
        (["'+ve", "+ve", "'tis"], ("'tis", "+ve")),
        ([True, False, None], ("false", "true")),
        ([2**53 + 1, 1], ("1", "9007199254740993")),
    ],
)
def test_what_is_learnt(cells, labels):
    assert learnt("v", ArrowCells(pa.array(cells)), PLAIN).labels == labels


def test_kept_spelling_is_a_label_among_labels_and_a_gap_among_numbers():
    keeping = Conventions(keep=("NA",))
    assert learnt("v", ArrowCells(pa.array(["NA", "EU"])), keeping).labels == ("EU", "NA")
    assert np.isnan(NUMBER.read("NA", keeping))


@pytest.mark.parametrize(
    ("labels", "cell"),
    [(("007", "7"), 7), (("007", "07"), "7"), (("1", "true"), True), (("Aa", "AA"), "aa")],
)
def test_collision_is_refused_and_exact_text_is_not(labels, cell):
    column = labelled(*labels)
    with pytest.raises(BadCell, match=f"could be the label '{labels[0]}' or '{labels[1]}'"):
        column.read(cell, PLAIN)
    assert [column.read(label, PLAIN) for label in labels] == [0, 1]


@pytest.mark.parametrize("cell", ["female.", "2135", 2134.5, "yes", "2,134"])
def test_other_labels_are_unseen(cell):
    assert labelled("female", "02134", "true").read(cell, PLAIN) == UNSEEN


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("39.1 mm", "unit"),
        ("<0.5", "limit"),
        ("$5", "the unit '\\$'"),
        ("1,234", "could mean"),
        ("1,5", "--decimal ,"),
        ("inf", "finite"),
        (True, "not a number"),
    ],
)
def test_cell_that_is_no_number_names_its_cause(cell, cause):
    with pytest.raises(BadCell, match=cause):
        NUMBER.read(cell, PLAIN)


@given(
    st.text("0129.,-+e ", max_size=7) | st.sampled_from(["1" * 17, "1e39", "NA", "-9.0"]),
    st.sampled_from([{}, {"mark": "."}, {"mark": ","}, {"wary": True}, {"missing": ("-9",)}]),
)
def test_short_cut_for_plain_numbers_agrees_with_the_rule(text, options):
    conventions, cells = Conventions(**options), ArrowCells(pa.array([text]))
    try:
        expected = NUMBER.read(text, conventions)
    except BadCell:
        with pytest.raises(RowError):
            NUMBER.read_all(cells, conventions)
    else:
        np.testing.assert_array_equal(NUMBER.read_all(cells, conventions), [expected])


@pytest.mark.parametrize(
    "names",
    [("1000001", "1000002"), ("0.12341", "0.12342"), ("4111111111111111", "4111111111111112")],
)
def test_close_levels_have_two_names_and_a_third_is_unseen(names):
    low, high = map(float, names)
    column = field(name="v", type="binary", levels=(low, high))
    assert column.category_names == (column.shown(low, 4), column.shown(high, 4)) == names
    assert column.unseen(np.array([low, high, 2 * high - low, np.nan])).tolist() == [2]


def test_fill_of_ordered_levels_is_the_middle_one_only_if_that_is_likely():
    rank = LevelField(name="rank", type="ordinal", levels=(1, 2, 3))
    candidates, chances = np.array([[1.0, 2.0, 3.0]] * 2), np.array([[8, 3, 9], [7, 6, 7]]) / 20
    assert rank.best_fill(candidates, chances).tolist() == [3, 2]


def test_label_of_several_lines_is_known_whatever_ends_them():
    assert labelled("a\nb", "c").read("a\r\nb", Conventions()) == 0
