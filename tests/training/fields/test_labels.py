"""Words that could be a gap or a label."""

import numpy as np
import pytest

from tests.support.fields import schema_of
from vaeserve_model.errors import InputError
from vaeserve_model.fields.category import UNSEEN

REGIONS = ["EU", "NA", "APAC", ""] * 10
NUMBERS = [f"{number / 7:.2f}" for number in range(39)]


def test_na_among_codes_is_a_label_and_never_a_gap_to_fill():
    schema, x = schema_of({"region": REGIONS})
    assert schema.columns[0].labels == ("APAC", "EU", "NA")
    assert np.isnan(x[:, 0]).tolist() == [not cell for cell in REGIONS]
    assert schema_of({"region": REGIONS}, missing=["NA"])[0].columns[0].labels == ("APAC", "EU")


def test_na_that_joins_codes_after_training_is_a_new_label():
    codes, words = ["EU", "APAC"] * 20, ["red", "blue"] * 20
    rows = schema_of({"a": codes, "b": words})[0].codec.from_records([["NA", "NA"]])
    np.testing.assert_array_equal(rows, [[UNSEEN, np.nan]])


@pytest.mark.parametrize("word", ["NA", "N/A", "null"])
def test_a_frequent_word_is_a_gap_only_if_the_numbers_have_it_too(word):
    answers = ["yes", "no", word, "yes"] * 10
    with pytest.raises(InputError, match=f"in 10 of its cells.*--missing {word} or --keep {word}"):
        schema_of({"v": answers, "n": [*NUMBERS, ""]})
    assert word in schema_of({"v": answers}, keep=[word])[0].columns[0].labels
    assert schema_of({"v": answers}, missing=[word])[0].columns[0].gaps == 0.25
    assert schema_of({"v": answers, "n": [*NUMBERS, word]})[0].columns[0].gaps == 0.25


def test_na_among_codes_is_asked_about_if_the_numbers_have_it_too():
    with pytest.raises(InputError, match=r"column 'region'.*--keep NA"):
        schema_of({"region": REGIONS, "n": [*NUMBERS, "NA"]})


def test_what_only_programs_write_is_a_gap_and_none_is_a_label():
    schema, _ = schema_of({"v": ["NULL", "nan", "None", "some"] * 10})
    assert (schema.columns[0].labels, schema.columns[0].gaps) == (("None", "some"), 0.5)
