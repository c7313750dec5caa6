"""Folders of good and defective pictures, as people lay them out."""

import pytest

from vaeserve._files.sorted_folders import defective_or_not, training_pictures
from vaeserve_model.errors import DataWarning, InputError


@pytest.mark.parametrize(
    ("kept", "left_out"),
    [
        ("Good/a.png Good/b/c.png", "crack/a.png not_good/b.png"),
        ("line1/OK/a.png line2/ok/a.png line2/ok_2/a.png", "line1/NG/a.png"),
        ("train/0.jpg", "test/good/0.jpg test/defective/0.jpg masks/0.png"),
        ("train/good/0.png", "test/good/0.png test/cut/0.png ground_truth/cut/0_mask.png"),
        ("nut/train/good/0.png", "nut/test/good/0.png nut/test/cut/0.png"),
        ("train/good/0.png", "test/cut/0.png"),
        ("train/0.png", "test/defective/0.png"),
        ("a.jpg b_mask.png", "a_mask.png"),
    ],
)
def test_training_leaves_out_defects_and_masks_and_says_so(kept, left_out):
    with pytest.warns(DataWarning, match=f"The other {len(left_out.split())}, in"):
        assert training_pictures(f"{left_out} {kept}".split()) == kept.split()


@pytest.mark.parametrize(
    "names",
    [
        "cat/0.png dog/0.png",
        "good/a.png b.png",
        "masks/a.png hats/b.png",
        "train/a test/a",
        "bad/a",
        "2024-05-01/ok/a 2024-05-02/a",
        "train/a truck/a",
    ],
)
def test_other_folders_train_whole(names, recwarn):
    assert training_pictures(names.split()) == names.split()
    assert not recwarn


def test_any_subfolder_beside_the_good_ones_is_defective():
    expected = {"OK/a": False, "normal/b/c": False, "crack/a": True, "not ok/deep/a": True}
    assert defective_or_not(expected) == expected
    assert defective_or_not(["cat/a", "dog/a"]) is defective_or_not(["good/a", "b"]) is None


@pytest.mark.parametrize("stray", ["b.png", "good_2/b.png", "train/b.png", "later/good/b.png"])
def test_a_picture_that_could_be_either_is_named(stray):
    with pytest.raises(InputError, match=stray.rpartition("/")[0] or stray):
        defective_or_not(["good/a.png", "cut/a.png", stray])
