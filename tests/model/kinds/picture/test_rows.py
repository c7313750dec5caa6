import numpy as np
import pytest
from numpy.testing import assert_array_equal

from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.kinds import PictureKind


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 3)])
def test_an_image_is_the_same_flat_nested_or_in_eight_bits(shape):
    rows = PictureKind(shape=shape, likelihood="pixel").codec
    pixels = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    flat = (pixels / 255).reshape(2, -1)

    for read in (
        rows.from_records(flat.tolist()),
        rows.from_records((pixels / 255).tolist()),
        rows.from_array(pixels),
        rows.from_data(Images(pixels / 255)),
    ):
        assert_array_equal(read, flat.astype(np.float32))
    with pytest.raises(RowError, match="divide 8-bit values by 255"):
        rows.from_records(pixels.tolist())
    with pytest.raises(InputError, match="but got shape"):
        rows.from_array(pixels.swapaxes(1, 2))
    with pytest.raises(RowError, match="row 0: expected"):
        rows.from_records((pixels / 255).swapaxes(1, 2).tolist())
