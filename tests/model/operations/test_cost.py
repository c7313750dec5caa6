"""What a request is charged, against what its graphs really do."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import InputError
from vaeserve_model.fields.allowances import Allowances, WiderRange
from vaeserve_model.operations import Drift, Elbo, Encode, Impute, Sample, SampleGiven
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.cost import work_per_pass
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime

PINNED = Path(__file__).parents[2] / "release/fixtures/format2"


@pytest.fixture(scope="module")
def runtime():
    """Of a table with dates, which takes 16 draws by default."""
    return Runtime(read_bundle(PINNED / "table"), DeviceSettings(device="cpu", threads=1))


def draws_made(runtime, operation, rows, monkeypatch):
    """Through the decoder. A gradient goes through it forwards and backwards."""
    made, run = [], type(runtime.sessions["score"]).run

    def counted(session, inputs):
        if "normals" in inputs:
            made.append(np.prod(inputs["normals"].shape[:2]))
        elif "eps" in inputs:
            made.append(len(inputs["x"]) * len(inputs["eps"]) * (2 if "cooling" in inputs else 1))
        elif "normal" in inputs:
            made.append(len(inputs["normal"]))
        return run(session, inputs)

    monkeypatch.setattr(type(runtime.sessions["score"]), "run", counted)
    operation.run(runtime, rows)
    return sum(made)


@pytest.mark.parametrize(
    "operation",
    [
        Elbo(),
        Elbo(samples=100, per_feature=True),
        Elbo(refine=5),
        Encode(refine=5),
        Drift(),
        Impute(samples=33),
        Impute(draws=3),
        Sample(n=3, seed=0),
        SampleGiven(n=3, seed=0),
    ],
    ids=repr,
)
def test_every_draw_is_charged_and_little_more(runtime, operation, monkeypatch):
    rows = Sample(seed=1).run(runtime, np.empty((3, 0)))["x"]
    rows[:, 1:] = np.nan
    if type(operation) is Sample:
        rows = operation.blank_rows()
    charged = operation.fixed_passes(runtime) + 3 * operation.passes(runtime)
    made = draws_made(runtime, operation, rows, monkeypatch)
    assert made <= charged <= 2.5 * made


def test_explain_is_charged_for_the_row_that_takes_longest(runtime, monkeypatch):
    # So low a bar has one more cell blamed and redrawn in every round.
    monkeypatch.setattr(runtime, "estimation", runtime.estimation.changed(notable=1e-9, tie=0))
    row = Sample(seed=1, temperature=30).run(runtime, np.empty((1, 0)))["x"]
    operation, columns = Elbo(explain=True), runtime.schema.width
    made = draws_made(runtime, operation, row, monkeypatch)
    assert made == 2 * 16 + 4 * 16 * (1 + columns) + 3 * 32 + 256
    # Each made-up row, of the redraws and of the reason, is charged two passes.
    assert made + 3 * 32 + 256 == operation.passes(runtime)


def test_a_row_that_calibration_excuses_is_charged_for_its_second_scoring(runtime, monkeypatch):
    wider = WiderRange(place=runtime.schema.names.index("spend"), trained=(-1, 1), now=(-1e6, 1e6))
    runtime = runtime.allowing(Allowances(ranges=[wider]))
    row = Sample(seed=1).run(runtime, np.empty((1, 0)))["x"]
    assert draws_made(runtime, Elbo(), row, monkeypatch) == Elbo().passes(runtime) == 3 * 16


def test_only_rows_with_gaps_are_charged_for_their_fills():
    rows = np.zeros((1000, 4))
    rows[:50, 2] = np.nan
    assert 50 < Impute().rows_charged(rows) < 65
    assert Impute().rows_charged(rows[:50]) == 50


def test_a_larger_network_is_more_work_however_few_its_activations(runtime):
    small = runtime.manifest.changed(values_per_draw=100, draws_per_alarm=1, products_per_draw=0)
    assert work_per_pass(small) == 1
    assert work_per_pass(small.changed(products_per_draw=10**8)) > 100
    assert work_per_pass(small.changed(values_per_draw=10**6)) > 100


@pytest.mark.parametrize(
    ("operation", "rows", "remedy"),
    [
        (Elbo(seed=3), 1000, "keep to 31 rows a request"),
        (Elbo(samples=400), 2, "keep to 1 row a request, or lower 'samples'"),
        (Elbo(refine=10_000), 31, "lower 'refine'"),
        (Elbo(samples=64, explain=True), 1, "lower 'samples', or leave out 'explain'"),
        (Impute(draws=156_250), 1, "lower 'draws'"),
        (SampleGiven(), 1, "the service needs a higher --max-work"),
    ],
)
def test_a_refusal_says_what_to_lower(runtime, monkeypatch, operation, rows, remedy):
    monkeypatch.setattr(runtime, "work_per_pass", 7)
    with pytest.raises(InputError, match=f"past the work limit of 7,000; {remedy}$"):
        Limits(max_work=7000).check_work(operation, runtime, rows, rows)


def test_a_bundle_records_a_multiply_add_for_each_weight_of_a_dense_decoder(numeric_bundle):
    manifest = read_bundle(numeric_bundle).manifest
    weights = load_file(numeric_bundle / "weights.safetensors")
    dense = [own for name, own in weights.items() if "decoder" in name and own.ndim == 2]
    assert manifest.products_per_draw == sum(own.size for own in dense) > 0
