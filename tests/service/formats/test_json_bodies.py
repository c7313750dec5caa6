"""The quick reader and the reader of large bodies both agree with the standard parser."""

import json
import os
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import data
from tests.support.fields import field
from tests.support.servers import serving
from tests.support.wire import NPY, NPZ, assert_same, npy, npz, refusal
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.rows import Numbers
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind, TableKind
from vaeserve_model.operations.limits import Limits
from vaeserve_service.errors import Unparseable
from vaeserve_service.formats import json_bodies, json_pieces

COLUMNS = field(name='a"]', type="categorical", labels=("[", "\\")), field(name="b", type="real")
LABELLED = TableKind(columns=COLUMNS).codec
PLAIN, IMAGES = Numbers(2), PictureKind(shape=(2, 2), likelihood="pixel").codec

numbers = st.floats(0, 1) | st.integers(0, 1)
labels = st.text('[]{}"\\, é', max_size=6) | st.none()
pairs = st.lists(numbers, min_size=2, max_size=2)
junk = st.recursive(numbers | labels | st.booleans(), lambda inner: st.lists(inner, max_size=4))
GOOD_ROWS = {
    PLAIN: pairs,
    IMAGES: st.lists(pairs, min_size=2, max_size=2) | st.lists(numbers, min_size=4, max_size=4),
    LABELLED: st.tuples(labels, numbers) | st.fixed_dictionaries({'a"]': labels, "b": numbers}),
}


@st.composite
def bodies(draw, damaged):
    codec = draw(st.sampled_from(list(GOOD_ROWS)))
    rows = draw(st.lists(GOOD_ROWS[codec], min_size=1, max_size=8))
    damage = draw(st.sampled_from(["row", "byte"])) if damaged else None
    if damage == "row":
        rows.insert(draw(st.integers(0, len(rows))), draw(junk))
    members = draw(st.permutations([("x", rows), ("seed", 3), ("explain", True)]))
    body = json.dumps(dict(members), indent=draw(st.none() | st.just(1)), ensure_ascii=False)
    body = body.encode()
    if damage == "byte":
        place = draw(st.integers(0, len(body) - 1))
        put = draw(st.sampled_from([b"", *(bytes([code]) for code in b'[]{},"\\1 \0\x0c')]))
        body = body[:place] + put + body[place + draw(st.integers(0, 1)) :]
    return codec, body


def read(codec, body, block=None):
    """What a body holds, or None if it is refused. With `block`, it is read in pieces."""
    notes = Notes(echo=True)
    with (
        mock.patch.object(json_bodies, "LARGEST_WHOLE", 0 if block else len(body)),
        mock.patch.object(json_pieces, "BLOCK", block),
    ):
        try:
            rows, options = json_bodies.read_json(body, "x", codec, Limits(), notes)
        except (InputError, Unparseable):
            return None
    return rows, options, notes.verbatim


@settings(max_examples=150)
@given(bodies(damaged=False), st.integers(1, 40))
def test_pieces_hold_what_the_whole_does(case, block):
    whole = read(*case)
    assert whole is not None
    np.testing.assert_equal(read(*case, block), whole)


@settings(max_examples=200)
@given(bodies(damaged=True), st.integers(1, 40))
@example((PLAIN, b'{"x": [[1, 2] [3, 4]]}'), 3)
@example((PLAIN, b'{"x": [[1, 2],, [3, 4]]}'), 3)
@example((PLAIN, b'{"x": [[1, 2], [3, 4],]}'), 3)
@example((PLAIN, b'{"x": [[1, 2], 5, [3, 4]]}'), 3)
def test_pieces_refuse_what_the_whole_does(case, block):
    np.testing.assert_equal(read(*case, block), read(*case))


@settings(max_examples=200)
@given(bodies(damaged=True) | bodies(damaged=False))
@example((PLAIN, b'{"x": [[1, 2]], "x": 5}'))
@example((PLAIN, b'{"x": [[1, 2]], "seed": 1, "seed": 2}'))
@example((PLAIN, b'{"x": [[1, 2], [[3, 4], []]]}'))
@example((IMAGES, b'{"x": [[[1, 1, 1], [1]]]}'))
def test_the_quick_reader_agrees_or_declines(case):
    codec, body = case
    try:
        plain = json_bodies.read_plain(body, "x", codec, Notes())
    except InputError:
        assert read(codec, body) is None
    else:
        if plain:
            np.testing.assert_equal((*plain, {}), read(codec, body))


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="pysimdjson has no wheel")
@pytest.mark.parametrize(
    ("codec", "rows"), [(PLAIN, [[1, 0.5]]), (IMAGES, [[0, 1, 0, 1]]), (IMAGES, [[[0, 1], [0, 1]]])]
)
def test_the_quick_reader_takes_regular_numbers(codec, rows):
    assert json_bodies.read_plain(json.dumps({"x": rows, "seed": 1}).encode(), "x", codec, Notes())


def test_a_large_body_gives_the_same_reply_and_its_faults_their_own_row(numeric):
    array = data.measurements(20_000)
    rows = array.tolist()
    response = numeric.post("/encode", json={"x": rows}, headers=NPZ)
    assert len(response.request.content) > json_bodies.LARGEST_WHOLE
    expected = numeric.post("/encode", content=npy(array), headers=NPY | NPZ)
    np.testing.assert_equal(npz(response), npz(expected))
    rows[19_000][4] = "oops"
    detail = refusal(numeric.post("/encode", json={"x": rows}), 422)
    assert detail.startswith("row 19000, column 'x4'")


@pytest.mark.parametrize("row", [b"1,", b"[],"])
def test_a_large_body_of_tiny_rows_meets_the_row_limit(image, row):
    body = b'{"x": [%b1]}' % (row * 1_200_000)
    assert "limit of 100,000 rows" in refusal(image.post("/encode", content=body), 422)


def test_bodies_are_read_alike_without_pysimdjson(numeric_bundle, numeric, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['simdjson'] = None")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    with serving(numeric_bundle, "--threads", 1, env={"PYTHONPATH": path}) as server:
        for count in (2, 20_000):  # whole, and in pieces
            call = {"json": {"x": data.measurements(count).tolist()}, "headers": NPZ}
            assert_same(*(npz(http.post("/encode", **call)) for http in (server.http, numeric)))
