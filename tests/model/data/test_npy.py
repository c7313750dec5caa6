import io
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.support.wire import npy
from vaeserve_model.data.npy import PIECE, read_npy, write_npy, write_npz

numeric_arrays = arrays.arrays(
    arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes(),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)


def forged(shape, descr="'<f4'", data=bytes(8)):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data


@given(numeric_arrays, st.sampled_from([(1, 0), (2, 0), (3, 0)]), st.booleans())
def test_it_reads_what_numpy_writes_and_numpy_reads_it(array, version, transposed):
    array = array.T if transposed else array
    np.testing.assert_array_equal(read_npy(npy(array, version=version)), array, strict=True)
    np.testing.assert_array_equal(np.load(io.BytesIO(write_npy(array))), array, strict=True)


def test_an_archive_is_a_sound_zip_that_numpy_reads():
    large = np.arange(PIECE // 2 + 1, dtype=np.float64)
    fields = {"large": large, "a.b": np.eye(3, 2).T, "seed": np.array(7), "none": large[:0]}
    pieces = list(write_npz(fields))
    assert max(map(len, pieces)) == PIECE
    with zipfile.ZipFile(io.BytesIO(b"".join(pieces))) as archive:
        assert archive.testzip() is None
    with np.load(io.BytesIO(b"".join(pieces))) as loaded:
        np.testing.assert_equal(dict(loaded), fields)


def test_values_are_aligned_wherever_the_header_ends():
    for spaces in range(4):
        array = read_npy(forged("(2,)" + " " * spaces, data=np.float32([1, 2]).tobytes()))
        assert array.flags.aligned
        assert array.tolist() == [1, 2]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"\x93NUMPY", id="only the magic"),
        pytest.param(b"\x93NUMPY\2\0\xff\xff\xff\xff", id="endless header"),
        pytest.param(b"\x93NUMPY\x09" + npy([1.0], version=(2, 0))[7:], id="unknown version"),
        pytest.param(pickle.dumps(np.zeros(2)), id="pickle"),
        pytest.param(npy(np.array([None]), allow_pickle=True), id="objects"),
        pytest.param(npy(np.array(["ab"])), id="text"),
        pytest.param(npy(np.zeros(2, complex)), id="complex"),
        pytest.param(npy(np.zeros(2, "f4,f4")), id="records"),
        pytest.param(npy([1.0]) + b"\0", id="trailing byte"),
        pytest.param(forged((10**12, 10**6)), id="claims too much"),
        pytest.param(forged((-1, -2)), id="negative"),
        pytest.param(forged((True, 2)), id="boolean size"),
        pytest.param(forged((0, 10**30), data=b""), id="huge and empty"),
        pytest.param(forged((0, 2**62, 2**62), data=b""), id="overflowing and empty"),
        pytest.param(forged((1,) * 100 + (2,)), id="too many axes"),
        pytest.param(forged("(" * 1000 + ")" * 1000), id="deep"),
        pytest.param(forged("(len('ab'),)"), id="code"),
        pytest.param(forged((1,), "('<f4', (2,))"), id="subarray"),
    ],
)
def test_anything_else_is_a_value_error(data):
    with pytest.raises(ValueError, match=r"header|plain numbers|dimension|too big|reshape"):
        read_npy(data)
