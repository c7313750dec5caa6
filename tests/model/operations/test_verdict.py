"""The verdict's tests, on made-up counts."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from vaeserve_model.data.signature import Estimation
from vaeserve_model.estimators.drift import counts_of
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.fields.number import NumberField
from vaeserve_model.kinds.table.kind import TableKind
from vaeserve_model.operations.validation.keys import SeenKeys
from vaeserve_model.operations.validation.tally import Tally
from vaeserve_model.operations.validation.verdict import Verdict


def model_of(columns, p_values):
    fields = [
        NumberField(name=f"x{place}", type="real", gaps=np.isnan(own).mean())
        for place, own in enumerate(columns)
    ]
    bins = list(map(Bins.by_quantile, columns))
    baseline = Baseline(columns=bins, overall=Bins.by_quantile(p_values))
    schema = TableKind(columns=fields)
    return SimpleNamespace(schema=schema, baseline=baseline, estimation=Estimation())


def passes(rows, held_out=1000, gaps=0, usual_gaps=0.0, **counts):
    training = np.where(np.arange(10_000) < usual_gaps * 10_000, np.nan, 1.0)
    model = model_of([training], np.ones(held_out))
    tally = Tally(model, 0.01, lowest=1 / (held_out + 1), rows=rows, present={"x0"}, **counts)
    tally.gaps["x0"] = gaps
    return Verdict(tally).result([]).passed


@pytest.mark.parametrize("rows", [1, 30, 3000])
def test_ordinary_batches_pass_99_times_in_100(rows):
    """Each has a training file of its own, since the promise is over those too."""
    random, failed = np.random.default_rng(rows), 0

    def drawn(count):
        values = random.normal(size=(3, count))
        return np.where(random.random((3, count)) < [[0], [0.001], [0.2]], np.nan, values)

    for _ in range(400):
        model, batch = model_of(drawn(1500), np.arange(2, 152) / 151), drawn(rows)
        p = (1 + np.sort(random.random(150)).searchsorted(random.random(rows))) / 151
        places = [
            bins.place(own) for bins, own in zip(model.baseline.parts, [*batch, p], strict=True)
        ]
        tally = Tally(model, 0.02, lowest=1 / 151, rows=rows)
        tally.within_level, tally.at_lowest = np.sum(p <= 0.02), np.sum(p <= 1 / 151)
        tally.present = set(model.schema.names)
        tally.gaps = Counter(dict(zip(model.schema.names, np.isnan(batch).sum(1), strict=True)))
        tally.bins = counts_of(model.baseline, np.transpose(places))
        failed += not Verdict(tally).result([]).passed
    assert failed <= 5


def test_a_rate_is_weighed_by_how_well_the_model_knows_its_own():
    assert not passes(10**6, within_level=30_000)
    assert passes(10**6, held_out=100, within_level=30_000, at_lowest=30_000)
    assert passes(1, within_level=1)
    assert not passes(1000, within_level=20, at_lowest=18)


def test_a_huge_batch_passes_a_negligible_rise():
    assert passes(10**8, held_out=10_000, within_level=16 * 10**5, at_lowest=10**5)
    assert passes(10**8, gaps=23 * 10**6, usual_gaps=0.2)
    assert not passes(10**8, gaps=26 * 10**6, usual_gaps=0.2)


def test_gaps_that_training_never_had_fail_once_its_size_makes_them_implausible():
    assert passes(1000, gaps=1)  # one time in eleven
    assert not passes(1000, gaps=3)
    assert not passes(1, gaps=1)


def test_keys_repeat_across_pieces():
    random, seen, known = np.random.default_rng(0), SeenKeys(), set()
    for size in random.integers(0, 200, 40):
        keys = list(map(str, random.integers(5000, size=size)))
        assert seen.repeats(keys).tolist() == [key in known or bool(known.add(key)) for key in keys]
