import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import vaeserve
from tests.support.exports import only_the_model
from vaeserve._files import ReadOptions, data_from_array, read_data, stream_rows
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import decode_picture

SHADES = np.random.default_rng(0).integers(0, 256, (12, 8, 8)).astype(np.uint16)
FAINT = 41_000 + SHADES
STRETCHING = PictureKind(shape=(8, 8), likelihood="pixel", grey_range=(41_000, 41_255))
PLAIN = ReadOptions()


def grey(folder, pictures):
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number:02}.png")
    return folder


def rgb_png(picture):
    """Pillow cannot write 16-bit colour."""
    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in picture)
    header = struct.pack(">2I5B", *picture.shape, 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def test_the_bundle_records_the_range_and_scoring_applies_it(tmp_path, capsys):
    with only_the_model():
        model = vaeserve.train(grey(tmp_path, FAINT), tmp_path / "model", epochs=1, hidden=[4])
    assert "41,000 and below is black, and 41,255" in capsys.readouterr().err
    assert model.describe()["grey_range"] == [41_000, 41_255]
    chunks = stream_rows(tmp_path, read_bundle(tmp_path / "model").manifest.data, PLAIN, 1)
    np.testing.assert_array_equal([chunk.data.pixels[0] for chunk in chunks], SHADES)


def test_dead_and_stuck_pixels_do_not_set_the_range(tmp_path):
    pictures, expected = FAINT.copy(), SHADES.copy()
    pictures[0, 0, :2], expected[0, 0, :2] = (0, 65_535), (0, 255)
    np.testing.assert_array_equal(read_data(grey(tmp_path, pictures), PLAIN).pixels, expected)


@pytest.mark.parametrize("pictures", [SHADES * 200, np.full_like(SHADES, 900)])
def test_wide_or_flat_values_are_not_stretched(tmp_path, pictures):
    images = read_data(grey(tmp_path, pictures), PLAIN)
    assert images.grey_range is None
    np.testing.assert_array_equal(images.pixels, (pictures / 257).round())


def test_mixed_depths_are_refused_only_where_contrast_is_lost(tmp_path):
    shallow = SHADES[0].astype(np.uint8)
    assert read_data(grey(tmp_path, [shallow, SHADES[1] * 50]), PLAIN).grey_range is None
    with pytest.raises(InputError, match=r"16-bit.*'00\.png' is not"):
        read_data(grey(tmp_path, [shallow, FAINT[1]]), PLAIN)


def test_16_bit_colour_is_refused_only_where_contrast_is_lost(tmp_path):
    (tmp_path / "a.png").write_bytes(rgb_png(SHADES[0] * 257))
    np.testing.assert_array_equal(read_data(tmp_path, PLAIN).pixels, SHADES[:1])
    (tmp_path / "a.png").write_bytes(rgb_png(FAINT[0]))
    with pytest.raises(InputError, match=r"16-bit.*'a\.png' is not"):
        read_data(tmp_path, PLAIN)
    with pytest.raises(InputError, match="save it as 16-bit grey"):
        decode_picture(rgb_png(FAINT[0]), STRETCHING)


def test_an_8_bit_picture_counts_as_already_stretched(tmp_path):
    png = (grey(tmp_path, SHADES[:1].astype(np.uint8)) / "00.png").read_bytes()
    np.testing.assert_array_equal(decode_picture(png, STRETCHING), SHADES[0])


def test_a_16_bit_array_is_refused_by_its_depth(tmp_path):
    with pytest.raises(InputError, match=r"16-bit pixel.*rescale"):
        data_from_array(FAINT, PLAIN)
    np.save(tmp_path / "a.npy", SHADES)
    with pytest.raises(InputError, match=r"16-bit.*41,000 is 0"):
        next(stream_rows(tmp_path / "a.npy", STRETCHING, PLAIN, 5))
