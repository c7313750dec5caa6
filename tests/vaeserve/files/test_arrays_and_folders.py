import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from vaeserve._files import ReadOptions, data_from_array, read_data, storage, stream_rows
from vaeserve._files.folders import picture_names
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), np.uint8)
GREY = PIXELS[..., 0]
IDX = struct.pack(">4i", 0x803, *GREY.shape) + GREY.tobytes()
PLAIN = ReadOptions()


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (PIXELS, PIXELS),
        (PIXELS.transpose(0, 3, 1, 2), PIXELS),
        (GREY[:, None], GREY),
        (GREY[..., None], GREY),
        (GREY / 255, GREY / 255),
    ],
)
def test_npy_images_are_mapped_with_channels_last(tmp_path, saved, expected):
    np.save(path := tmp_path / "a.npy", saved)
    pixels = read_data(path, PLAIN).pixels
    assert isinstance(pixels, np.memmap)
    np.testing.assert_array_equal(pixels, expected, strict=True)


def test_wide_integers_are_8_bit_pixels():
    pixels = data_from_array(GREY.astype(np.int64), PLAIN).pixels
    np.testing.assert_array_equal(pixels, GREY, strict=True)


def test_an_array_of_rows_is_a_table_and_is_left_untouched(cells):
    array = np.array([[1, -99.9], [3, 4]], np.float32)
    table = data_from_array(array, ReadOptions(missing=("-99.9",)))
    assert cells(table) == {"x0": [1, 3], "x1": [None, 4]}
    assert np.isfinite(array).all()
    assert cells(data_from_array(np.array([True, False]), PLAIN)) == {"x0": ["true", "false"]}


def test_an_infinity_in_an_array_is_named_by_row_and_column(cells):
    with pytest.raises(InputError, match="row 1, column 'x1': inf is not a finite number"):
        cells(data_from_array(np.array([[1, 2], [3, np.inf]]), PLAIN))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (GREY.astype(float), "image 0 .*from 0 to 1"),
        (np.full((2, 3, 3), np.nan), "nan"),
        (GREY // 128, "all 0 or 1"),
        (np.zeros((2, 5, 5, 5)), "channels"),
        (np.zeros((0, 3)), "shape"),
        (np.array([{}], object), "never unpickled"),
    ],
)
def test_a_bad_array_is_a_message(tmp_path, array, message):
    np.save(path := tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        read_data(path, PLAIN)


def test_npy_does_not_load_arrow(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones((2, 2)))
    code = (
        "import pathlib, sys, vaeserve._files as f;"
        "f.read_data(pathlib.Path(sys.argv[1]), f.ReadOptions());"
        "assert not {'pyarrow', 'torch', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx(save, pack):
    np.testing.assert_array_equal(read_data(save(pack(IDX), "any"), PLAIN).pixels, GREY)
    with pytest.raises(InputError, match="cut short"):
        read_data(save(pack(IDX[:-1]), "short"), PLAIN)
    with pytest.raises(InputError, match="holds labels"):
        read_data(save(pack(struct.pack(">2i", 0x801, 1) + b"\1"), "other"), PLAIN)


def npy_header(text):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + bytes(64)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x93NUMPY\2\0\xf0\xff\xff\xff{", "limit is 10,000"),
        (npy_header(str({"descr": "<f8", "fortran_order": False, "shape": (2**62, 9)})), "the 64"),
        (npy_header("{'descr': ("), "damaged"),
        (gzip.compress(struct.pack(">4i", 0x803, 10**6, 28, 28), mtime=0), "256 MiB or 100 times"),
    ],
    ids=["long header", "vast shape", "open header", "gzip bomb"],
)
def test_a_header_is_not_believed(tmp_path, content, message):
    (tmp_path / "array").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / "array", PLAIN)


def test_a_vast_picture_file_is_not_read(tmp_path):
    with (tmp_path / "a.png").open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(InputError, match=r"'a\.png'.*256 MiB"):
        read_data(tmp_path, PLAIN)


@pytest.mark.parametrize("saved", [GREY, GREY.reshape(5, -1), GREY[:, None]])
def test_arrays_stream_in_the_shape_of_the_model(tmp_path, saved):
    np.save(path := tmp_path / "a.npy", saved)
    chunks = list(stream_rows(path, PictureKind(shape=(6, 7), likelihood="b"), PLAIN, 2))
    np.testing.assert_array_equal(np.concatenate([c.data.pixels for c in chunks]), GREY)
    with pytest.raises(InputError, match=r"takes \(8, 8\)"):
        next(stream_rows(path, PictureKind(shape=(8, 8), likelihood="b"), PLAIN, 2))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "b").mkdir()
    Image.new("L", (400, 200), 10).save(tmp_path / "a.png")
    Image.new("RGB", (400, 200), (20, 20, 20)).save(tmp_path / "b" / "c.PNG")
    Image.new("L", (9, 9), 30).save(tmp_path / "d.jpg")
    (tmp_path / "._a.png").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("not a picture")
    return tmp_path


def test_a_folder_takes_its_commonest_size_and_streams_alike(folder, monkeypatch):
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    images = read_data(folder, PLAIN)
    assert isinstance(images.pixels, np.memmap)
    assert (images.pixels.shape, images.resize) == ((3, 64, 128), "stretch")
    assert images.pixels[:, 0, 0].tolist() == [10, 20, 30]
    schema = PictureKind(shape=(64, 128), likelihood="b", resize="stretch")
    (chunk,) = stream_rows(folder, schema, PLAIN, 9)
    assert chunk.carried["file"].tolist() == ["a.png", "b/c.PNG", "d.jpg"]
    np.testing.assert_array_equal(chunk.data.pixels, images.pixels)


def test_one_colour_picture_makes_the_folder_colour(folder):
    Image.new("RGB", (4, 4), "red").convert("P").save(folder / "b.png")
    pixels = read_data(folder, ReadOptions(image_size=(2, 3))).pixels
    assert pixels.shape == (4, 2, 3, 3)
    assert pixels[1, 0, 0].tolist() == [255, 0, 0]


def test_unreadable_pictures_are_named(folder):
    (folder / "e.png").write_text("no")
    (folder / "f.webp").write_text("no")
    with pytest.raises(InputError, match=r"'e\.png': not a PNG.*'f\.webp'"):
        read_data(folder, PLAIN)


def test_linked_subfolders_are_read_and_no_file_twice(tmp_path):
    for name in ("all/good/a.png", "all/.cache/b.png", "elsewhere/c.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    links = {"cut": "../elsewhere", "cut_again": "../elsewhere", "latest": "good", "up": ".."}
    for name, target in links.items():
        (tmp_path / "all" / name).symlink_to(target)
    assert picture_names(tmp_path / "all") == ["cut/c.png", "good/a.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_the_results_cannot_hold_is_refused(tmp_path):
    Image.fromarray(GREY[0]).save(tmp_path / "caf\udce9.png")
    with pytest.raises(InputError, match=r"caf.*not in UTF-8"):
        next(stream_rows(tmp_path, PictureKind(shape=GREY.shape[1:], likelihood=""), PLAIN, 1))
