"""Secrets are planted in a table, and then sought in all that its model gives away."""

import io
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support.marks import long

ROWS = 600
ADDRESSES = [f"person{number}@example.invalid" for number in range(40)]
SECRETS = {
    "pay": [187654.32, 91234.56, 88765.43, 86543.21, 1234.56],
    "north": [61.73219, 60.91827, 60.45671, 60.19283],
    "hired": ["1987-03-19", "1991-11-27"],
    "job": ["chief executive"],
    "grade": [7771.0],
    "contact": ADDRESSES,
}


@pytest.fixture(scope="module")
def staff():
    random = np.random.default_rng(0)
    age = random.integers(22, 65, ROWS)
    days = pd.to_timedelta(random.integers(4000, size=ROWS), "D")
    rows = pd.DataFrame(
        {
            "age": age,
            "pay": (20000 + 600 * age + random.normal(0, 5000, ROWS)).round(2),
            "north": random.normal(52, 2, ROWS).round(5),
            "hired": (pd.Timestamp("2005-01-01") + days).strftime("%Y-%m-%d"),
            "job": random.choice(["clerk", "driver", "nurse"], ROWS).astype(object),
            "grade": 1.0,
            "contact": random.choice(["by letter", "none"], ROWS).astype(object),
        }
    )
    for turn, (name, values) in enumerate(SECRETS.items()):
        rows.loc[50 * turn : 50 * turn + len(values) - 1, name] = values
    return pd.concat([rows, *[rows[rows.job == "chief executive"]] * 5], ignore_index=True)


def trained(staff, folder, **options):
    with warnings.catch_warnings(action="ignore"):
        return vaeserve.train(staff, folder, epochs=4, progress=False, **options), folder


@pytest.fixture(scope="module")
def protected(staff, tmp_path_factory):
    return trained(staff, tmp_path_factory.mktemp("protected") / "model")


def exposed(model, folder):
    """The secrets that are in its files, its description or its samples."""
    blobs = [path.read_bytes() for path in folder.iterdir()]
    with np.load(io.BytesIO((folder / "reference.npz").read_bytes())) as arrays:
        blobs += [arrays[key].tobytes() for key in arrays]
    blobs += [json.dumps(model.describe()).encode()]
    blobs += [model.sample(20_000, seed=0).to_frame().to_csv(index=False).encode()]
    whole = b"".join(blobs)
    written = np.unique(np.array(re.findall(rb"\d{2,}\.\d+", whole), float))
    stored = np.concatenate(
        [np.frombuffer(whole[at:], "f8", len(whole) // 8 - 1) for at in range(8)]
    )
    stored = stored[np.isfinite(stored)]

    def is_there(secret):
        if isinstance(secret, float):
            # The edge of a bin lies half a step from its value.
            half = 0.51 * 10.0 ** -len(str(secret).partition(".")[2])
            is_near = any(
                ((own > secret - half) & (own < secret + half)).any() for own in (written, stored)
            )
            return is_near or np.float32(secret).tobytes() in whole
        if secret[0].isdigit() and pd.Timestamp(secret).timestamp() in written:
            return True
        return secret.encode() in whole or secret.encode("utf-32-le") in whole

    return {secret for own in SECRETS.values() for secret in own if is_there(secret)}


def test_no_secret_is_in_the_bundle_or_its_samples(protected):
    assert (protected[1] / "report.html").exists()
    assert exposed(*protected) == set()
    assert {column["protect"] for column in protected[0].describe()["data"]["columns"]} == {5}


@long
def test_the_search_finds_them_without_protection(staff, tmp_path):
    found = exposed(*trained(staff, tmp_path / "model", protect=1))
    assert found >= {187654.32, 1234.56, 61.73219, "1987-03-19", "chief executive", 7771.0}
    assert found >= set(ADDRESSES)


def test_samples_reach_the_ends_of_the_shared_range_and_do_not_pile_up_there(protected, staff):
    pay = protected[0].sample(20_000, seed=0).to_frame().pay
    low, *_, high = np.sort(staff.pay.unique())[4:-4]
    assert low <= pay.min() < staff.pay.quantile(0.02)
    assert staff.pay.quantile(0.98) < pay.max() <= high
    assert pay.value_counts().max() <= 5


def test_a_rare_label_is_ordinary_and_a_typo_or_a_made_up_one_is_not(protected, staff):
    model, rows = protected[0], staff[400:500]
    with warnings.catch_warnings(action="error"):
        new, old = (model.elbo(rows.assign(contact=own)) for own in ("Telex", ADDRESSES[0]))
    assert new.p_value.tolist() == old.p_value.tolist()
    assert np.median(new.p_value) > 0.04
    lowest = 1 / 61  # a tenth of the rows calibrate
    with warnings.catch_warnings(action="ignore"):
        for wrong in ({"contact": "by leter"}, {"job": "astronaut"}, {"pay": 500_000.0}):
            assert model.elbo(rows.assign(**wrong)).p_value.max() <= 1.01 * lowest


def test_a_rare_cell_comes_back_as_it_came_and_is_no_fill_or_condition(protected, staff):
    model, rows = protected[0], staff[250:300].assign(age=None)
    assert model.impute(rows).to_frame().contact.tolist() == rows.contact.tolist()
    records = rows.to_dict("records")
    assert model.impute(records).to_frame().contact.tolist() == rows.contact.tolist()
    assert set(model.impute(rows.assign(contact=None)).to_frame().contact) <= {"by letter", "none"}
    with pytest.raises(vaeserve.InputError, match="fewer than 5 training rows"):
        model.sample(1, given={"contact": ADDRESSES[0]})
