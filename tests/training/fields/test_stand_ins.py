import random
import re
import string
import uuid

import numpy as np
import pytest
from scipy import stats

from tests.support.fields import schema_of
from vaeserve_model.cells.conventions import Conventions
from vaeserve_model.fields.shuffling import shuffled
from vaeserve_model.fields.stand_ins import Slot, StandIn, Template
from vaeserve_model.fields.text import TextField

ROWS = 1200
rng = random.Random(0)


def drawn(count, characters=string.digits):
    return "".join(rng.choices(characters, k=count))


def word():
    return drawn(rng.randint(4, 9), string.ascii_lowercase)


def learnt(cells, name="ref_id"):
    amounts = np.random.default_rng(0).random(len(cells))
    [field] = schema_of({"amount": amounts, name: cells})[0].texts
    return TextField.model_validate_json(field.model_dump_json())


# How a real row's value is made, and what every stand-in must look like.
COLUMNS = {
    "invoice": (lambda row: f"INV-2024-{row + 1:05}", r"INV-2024-\d{5}"),
    "two years": (lambda row: f"INV-{2023 + row // 500}-{row + 1:05}", r"INV-202[34]-\d{5}"),
    "counter": (lambda row: 480_001 + row, r"[4-9]\d{5}"),
    "counter with no room": (lambda row: 8700 + row, r"\d{5}"),
    "row number": (lambda row: 5 * row + 101, r"\d{5}"),
    "long number": (lambda row: rng.randrange(10**16, 10**17), r"[1-9]\d{16}"),
    "uuid": (
        lambda _: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}",
    ),
    "hash": (lambda _: drawn(64, "0123456789abcdef"), "[0-9a-f]{64}"),
    "two shapes": (
        lambda row: f"AB-{drawn(8)}" if row % 3 else f"{drawn(9)}/X",
        r"AB-\d{8}|\d{9}/X",
    ),
    "token": (lambda _: drawn(20, string.ascii_letters + string.digits * 2 + "_-"), r"\w{20}"),
    "e-mail": (lambda row: f"user{row}@example.com", r"sample-\w{10}@example\.com"),
    "name": (lambda _: f"{word()} {word()}".title(), r"ref_id \d+"),
    "sentence": (lambda _: " ".join(word() for _ in range(12)), r"ref_id \d+"),
}


@pytest.mark.parametrize(("make", "shape"), COLUMNS.values(), ids=COLUMNS)
def test_stand_ins_have_the_shape_and_are_unique_valid_and_not_real(make, shape):
    real = [make(row) for row in range(ROWS)]
    field = learnt(real)
    cells = field.stand_in.cells(range(5000), 1, field.gaps).tolist()
    assert {type(cell) for cell in cells} == {type(real[0])}
    assert all(re.fullmatch(shape, str(cell)) for cell in cells), cells[:5]
    assert len({*cells, *real}) == 5000 + len(set(real))
    assert not any(field.fault(field.read(cell, Conventions())) for cell in cells)
    assert not {*re.findall(r"[^\",:]+", field.model_dump_json())} & {*map(str, real)}


def test_a_stand_in_depends_on_the_seed_and_the_place_alone():
    cells = learnt([COLUMNS["two shapes"][0](row) for row in range(ROWS)]).stand_in.cells
    whole = cells(range(3000), 7, 0.2)
    pieces = [cells(range(*ends), 7, 0.2) for ends in [(0, 1), (1, 1234), (1234, 3000)]]
    assert np.concatenate(pieces).tolist() == whole.tolist()
    assert set(cells(range(3000), 8, 0)).isdisjoint(whole)
    kept = [cell for cell in whole if cell]
    assert len(kept) / 3000 == pytest.approx(0.8, abs=0.025)
    assert np.mean([cell.startswith("AB") for cell in kept]) == pytest.approx(2 / 3, abs=0.03)
    assert len(set(cells(range(2**53, 2**53 + 100), 7, 0))) == 100


def test_a_shape_widens_when_it_is_used_up_unless_real_values_repeat():
    slots = [Slot(characters="AB"), Slot(characters=string.digits, width=2, start=70)]
    stand_in = StandIn(place=0, templates=[Template(slots=slots, growing=1)])
    cells = stand_in.cells(range(1861), 0, 0).tolist()
    assert set(cells[:60]) == {f"{letter}{n}" for letter in "AB" for n in range(70, 100)}
    assert set(cells[60:-1]) == {f"{letter}{n}" for letter in "AB" for n in range(100, 1000)}
    assert len(cells[-1]) == 5
    assert set(stand_in.changed(may_repeat=True).cells(range(500), 0, 0)) == set(cells[:60])


def test_text_stands_in_under_other_words_if_real_values_look_so():
    field = learnt([f"{word()} {word()}" if row else "Note 17" for row in range(ROWS)], "note")
    assert field.stand_in.cells(range(16, 17), 0, 0).tolist() == ["made-up note 17"]


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000, 4097])
def test_a_shuffle_is_a_permutation(size):
    assert sorted(shuffled(np.arange(size), size, 2**64 - 2).tolist()) == list(range(size))


def test_a_shuffle_leaves_no_order():
    values = shuffled(np.arange(5000), 10**12, 5) / 10**12
    assert stats.kstest(values, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.05
