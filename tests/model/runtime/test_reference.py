"""The self-check starts from raw rows, so it also guards the code that makes their features."""

import copy

import pytest

from vaeserve_model.bundle.folder import read_bundle, unpacked
from vaeserve_model.errors import BundleError
from vaeserve_model.fields import LabelField
from vaeserve_model.kinds.series.timeline import Series, Timeline
from vaeserve_model.kinds.table import dates
from vaeserve_model.runtime.runtime import Runtime

CHANGED = "self-check failed: its own example no longer becomes the same features"


@pytest.mark.parametrize(
    ("bundle", "owner", "name", "change"),
    [
        ("table_bundle", LabelField, "read", lambda read: lambda *cell: 1 - read(*cell)),
        ("orders_bundle", dates, "split", lambda split: lambda seconds: split(seconds + 3600)),
        ("series_bundle", Timeline, "windows", lambda cut: lambda *rows: cut(*rows)[:, ::-1]),
    ],
    ids=["labels", "dates", "windows"],
)
def test_code_that_reads_rows_in_another_way_fails_it(
    request, monkeypatch, bundle, owner, name, change
):
    bundle = read_bundle(request.getfixturevalue(bundle))
    Runtime(bundle)
    monkeypatch.setattr(owner, name, change(getattr(owner, name)))
    with pytest.raises(BundleError, match=CHANGED):
        Runtime(bundle)


@pytest.mark.parametrize(
    "constant", [{"whole_steps": 3}, {"blocks": 2}, {"fewest_jitter_steps": 6}, {"stillness": 0.5}]
)
def test_a_series_goes_by_its_stored_constants_and_not_by_the_defaults(series_bundle, constant):
    bundle = read_bundle(series_bundle)
    stored = copy.deepcopy(bundle.stored)
    assert stored["data"]["series"].keys() == Series.model_fields.keys()
    stored["data"]["series"] |= constant
    with pytest.raises(BundleError, match=CHANGED):
        Runtime(unpacked(stored, bundle.files))
