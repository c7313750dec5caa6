import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import (
    UnreadablePicture,
    appearance_of,
    decode_picture,
    decoded_bytes,
    draw_grid,
)

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def schema(*shape, resize="none"):
    return PictureKind(shape=shape, likelihood="bernoulli", resize=resize)


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (saved(Image.new("RGBA", (2, 2), (0, 0, 0, 0))), [255, 255, 255]),
        (saved(Image.new("LA", (2, 2), (0, 128))), [127, 127, 127]),
        (saved(Image.new("RGB", (2, 2), "red").convert("P")), [255, 0, 0]),
        (saved(Image.new("P", (2, 2), 0), transparency=0), [255, 255, 255]),
        (saved(Image.new("I;16", (2, 2), 100 * 257)), [100, 100, 100]),
        (saved(Image.new("1", (2, 2), 1)), [255, 255, 255]),
        (saved(Image.new("CMYK", (2, 2), (255, 0, 0, 0)), "JPEG"), [0, 255, 255]),
    ],
    ids=["rgba", "la", "palette", "clear palette", "16 bits", "1 bit", "cmyk"],
)
def test_every_mode_gives_the_colour_that_a_viewer_shows(data, expected):
    assert decode_picture(data, schema(2, 2, 3))[0, 0].tolist() == expected


def test_exif_turns_the_picture_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(Image.fromarray(PIXELS), exif=exif)
    assert appearance_of(data).size == (6, 4)
    np.testing.assert_array_equal(decode_picture(data, schema(6, 4, 3)), np.rot90(PIXELS, -1))


def exif_of(orientation, resolution):
    """With its resolution as text, where the standard has a fraction."""
    tags = [(0x0112, 3, 1, bytes([orientation])), (0x011A, 2, len(resolution), resolution)]
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in [*tags, (0x0128, 3, 1, b"\2")])
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, 3) + entries + bytes(4)


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("exif", "turns"),
    [(exif_of(6, b"72\0"), -1), (exif_of(8, b"7\0"), 1), (b"Exif\0\0no TIFF header", 0)],
)
def test_faulty_exif_does_not_make_a_picture_damaged(form, exif, turns):
    plain = decode_picture(saved(Image.fromarray(PIXELS), form), schema(4, 6, 3))
    data, expected = saved(Image.fromarray(PIXELS), form, exif=exif), np.rot90(plain, turns)
    assert appearance_of(data).size == expected.shape[:2]
    np.testing.assert_array_equal(decode_picture(data, schema(*expected.shape)), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    data = saved(Image.fromarray(PIXELS), "JPEG", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    np.testing.assert_array_equal(decode_picture(data, schema(*expected.shape)), expected)


def test_cover_keeps_the_centre_and_none_refuses():
    data = saved(Image.fromarray(PIXELS))
    covered = decode_picture(data, schema(4, 4, 3, resize="cover"))
    np.testing.assert_array_equal(covered, PIXELS[:, 1:5])
    with pytest.raises(InputError, match=r"4 × 6.*4 × 4") as caught:
        decode_picture(data, schema(4, 4, 3))
    assert not isinstance(caught.value, UnreadablePicture)


@pytest.mark.parametrize(
    "data",
    [b"", saved(Image.fromarray(PIXELS), "GIF"), saved(Image.fromarray(PIXELS))[:60]],
    ids=["empty", "gif", "cut short"],
)
def test_other_bytes_are_unreadable(data):
    with pytest.raises(UnreadablePicture):
        decode_picture(data, schema(4, 6, 3))


def test_a_bomb_is_refused_from_its_header():
    data = saved(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">2I", 50_000, 50_000) + data[24:29]
    bomb = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    with pytest.raises(InputError, match="limit is 64,000,000"):
        decode_picture(bomb, schema(4, 4, resize="cover"))


def test_one_row_draws_exactly_the_picture():
    png = draw_grid(PIXELS.reshape(1, -1) / 255, schema(4, 6, 3))
    np.testing.assert_array_equal(decode_picture(png, schema(4, 6, 3)), PIXELS)


def test_a_grid_fills_row_by_row():
    rows = np.linspace(0, 1, 6)[:5, None].repeat(2, axis=1)
    grid = np.asarray(Image.open(io.BytesIO(draw_grid(rows, schema(1, 2), zoom=2))))
    assert grid.shape == (6, 16)
    assert grid[::4, ::6].tolist() == [[0, 51, 102], [153, 204, 128]]


@pytest.mark.parametrize("size", [(300, 170), (41, 333), (12, 10), (5, 4)])
@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize(
    ("resize", "fit"), [("cover", ImageOps.fit), ("stretch", Image.Image.resize)]
)
def test_whole_or_in_strips_the_pixels_are_pillows(size, mode, resize, fit, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    data = saved(picture := Image.fromarray(noise).convert(mode))
    kind = schema(10, 12, 3, resize=resize)
    expected = np.array(fit(picture.convert("RGB"), (12, 10), Image.Resampling.LANCZOS), int)
    np.testing.assert_array_equal(decode_picture(data, kind), expected)
    monkeypatch.setattr("vaeserve_model.kinds.picture.files._STRIP_PIXELS", 1000)
    monkeypatch.setattr("vaeserve_model.kinds.picture.files._MOST_WHOLE_PIXELS", 0)
    np.testing.assert_allclose(decode_picture(data, kind), expected, atol=1)


def test_a_mark_at_the_edge_of_a_wider_picture_is_kept():
    plate = np.full((8, 24), 140, np.uint8)
    plate[:, :3] = 0
    pixels = decode_picture(saved(Image.fromarray(plate)), schema(8, 8, resize="stretch"))
    assert pixels[:, 0].max() < 30
    assert pixels[:, 2:].min() > 130


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_a_large_jpeg_is_stretched_as_if_it_had_been_decoded_whole(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    data = saved(Image.fromarray(PIXELS).resize((1001, 603)), "JPEG", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    expected = np.array(upright.resize((16, 24), Image.Resampling.LANCZOS), int)
    pixels = decode_picture(data, schema(24, 16, 3, resize="stretch"))
    assert np.abs(pixels - expected).mean() < 1


def test_a_large_jpeg_is_charged_for_the_memory_of_its_draft():
    data = saved(Image.new("RGB", (800, 800)), "JPEG")
    drafted, whole = (decoded_bytes(data, schema(8, 8, resize=r)) for r in ("stretch", "cover"))
    assert drafted == whole / 64
