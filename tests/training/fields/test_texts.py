import random
import string
import uuid

import numpy as np
import pytest

from tests.support.fields import schema_of
from vaeserve_model.cells.conventions import Conventions, NumberCells

ROWS = 400
rng = random.Random(0)


def drawn(count, characters=string.digits):
    return "".join(rng.choices(characters, k=count))


def word():
    return drawn(rng.randint(3, 9), string.ascii_lowercase)


def invoices(count=ROWS):
    return [f"INV-2024-{row + 1:05}" for row in range(count)]


def learnt(cells, name="code", others=None):
    others = np.random.default_rng(0).random(len(cells)) if others is None else others
    [field] = schema_of({name: cells, "amount": others})[0].texts
    return field


def fault(field, cell):
    return field.fault(field.read(cell, Conventions()))


# How a row's value is made; values that are new but ordinary; wrong ones; whether it is a key.
COLUMNS = {
    "invoice": (
        lambda row: f"INV-2024-{row + 1:05}",
        ["INV-2025-00001"],
        ["INV-2024-001", "INW-2024-00123", "INV-2024-0O123"],
        True,
    ),
    "counter": (lambda row: 9500 + row, [10_000, 10_001.0, "10002.0"], [950, -9600, 95.5], True),
    "monthly": (lambda row: f"JAN-{row + 100}", ["FEB-100"], ["JAN100"], True),
    "uuid": (
        lambda _: str(uuid.UUID(int=rng.getrandbits(128))),
        [],
        [str(uuid.UUID(int=1))[:-1], "g" + str(uuid.UUID(int=1))[1:]],
        True,
    ),
    "postcode": (lambda _: drawn(5), [2134, 2134.0], ["2134", "021345"], False),
    "phone": (
        lambda _: rng.choice(["({}) {}-{}", "{}.{}.{}"]).format(drawn(3), drawn(3), drawn(4)),
        [],
        ["(555) 123-45"],
        False,
    ),
    "email": (lambda _: f"{word()}@{word()}.com", ["o'b+x@é.co.uk"], ["ann@", "ann.com"], False),
    "name": (lambda _: f"{word()} {word()}".title(), ["Zoë O'Neil-Ng", "李明"], ["12345"], False),
    "remark": (
        lambda _: " ".join(word() for _ in range(rng.randint(1, 30))),
        ["ok", "10", "50% off! 👍 " * 99],
        [],
        False,
    ),
}


@pytest.mark.parametrize(("make", "ordinary", "wrong", "is_key"), COLUMNS.values(), ids=COLUMNS)
def test_new_values_fit_and_wrong_ones_do_not(make, ordinary, wrong, is_key):
    rng.seed(0)
    cells = [make(row) for row in range(ROWS)]
    field = learnt(cells)
    fresh = [make(row) for row in range(ROWS, ROWS + 1000)]
    assert [cell for cell in fresh + ordinary if fault(field, cell)] == []
    assert [cell for cell in [*wrong, "@@#!"] if not fault(field, cell)] == []
    assert field.is_unique == is_key
    stored = field.model_dump_json()
    assert not [cell for cell in cells if isinstance(cell, str) and f'"{cell}"' in stored]


def test_it_says_what_the_column_is_and_what_is_wrong():
    field = learnt(invoices())
    assert (field.role, field.is_numeric, field.gaps) == ("identifier", False, 0)
    assert field.checks == ["shape (INV-0000-00000)", "repeats", "gaps"]
    assert fault(field, "@@#!") == "does not have the usual shape (INV-0000-00000)"
    assert learnt([f"{word()} {word()}" for _ in range(ROWS)]).role == "text"


def test_bad_cells_and_copied_rows_hide_neither_shape_nor_key():
    cells = [*invoices(), "@@#!", "@@#!", "INV-2024-1", None, "N/A"]
    amounts = np.random.default_rng(0).random(len(cells)).tolist()
    field = learnt(cells + cells[:15], others=amounts + amounts[:15])
    assert field.is_unique
    assert fault(field, "@@#!")
    assert fault(field, "INV-2024-1")
    assert field.gaps == pytest.approx(2 / 420)
    assert field.misfit_chance == pytest.approx((3 + 1) / (418 + 1))
    assert field.repeat_chance == pytest.approx((15 + 1) / (418 + 1))


def test_an_invoice_with_several_lines_is_no_key():
    assert not learnt(sorted(invoices() + invoices(20))).is_unique


def test_text_that_few_values_share_is_not_stored():
    cells = [*invoices(2000), *[f"SECRET_{n}" for n in range(4)], *["Ann Lee"] * 30]
    stored = learnt(cells).model_dump_json()
    assert "SECRET" not in stored
    assert "Ann" not in stored


def test_an_odd_symbol_stands_out_only_among_many_values():
    names = [f"{word()} {word()}" for _ in range(1500)]
    assert fault(learnt(names), "ann l$e") == "has '$', which this column does not use"
    assert not fault(learnt(names[:ROWS]), "ann l$e")


def test_what_training_shows_to_be_ordinary_is_not_checked():
    remarks = [" ".join(word() for _ in range(12)) for _ in range(ROWS)]
    assert not fault(learnt([*remarks, "...", "👍"]), "!!")
    assert learnt([f"[{row},2]" for row in range(ROWS)]).checks == ["gaps"]


def test_a_whole_column_is_checked_at_once():
    field = learnt(list(range(480_001, 480_001 + ROWS)))
    cells = NumberCells(np.array([480_900, np.nan, 48, 480_900]))
    texts, faults = field.check(cells, Conventions())
    assert field.is_numeric
    assert texts.tolist() == ["480900", None, "48", "480900"]
    assert faults.tolist() == [None, None, "does not have the usual shape (6 to 7 digits)", None]


def test_of_an_empty_or_ignored_column_only_the_gaps_are_recorded():
    columns = {"empty": [""] * ROWS, "code": invoices(), "amount": np.linspace(0, 1, ROWS)}
    schema, _ = schema_of(columns, ignore=["code"])
    assert schema.ignored == ("empty", "code")
    assert [(field.name, field.gaps) for field in schema.texts] == [("empty", 1), ("code", 0)]
    assert (schema.texts[1].role, schema.texts[1].patterns) == ("ignored", ())
