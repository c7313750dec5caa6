"""Chunks, bound buffers and the self-check: all that stands between a graph and an answer."""

import gc
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import BundleError, DeviceError, RowError
from vaeserve_model.manifest import REFERENCE
from vaeserve_model.operations import Decode, Diagnose, Elbo, Encode, Impute, Sample
from vaeserve_model.operations.evaluation import Evaluation, Moments
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.devices import DeviceSettings, open_session, usable_cpus
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.runtime.sessions import BoundSession, Session, bucket

OPERATIONS = [
    Encode(),
    Encode(refine=2),
    Decode(parameters=True),
    Sample(n=21, seed=1),
    Sample(n=21, seed=1, mean=True),
    Elbo(per_feature=True),
    Diagnose(samples=50, explain=True, refine=1),
    Impute(samples=50),
]


def open_on(bundle, device="cpu", **settings):
    return Runtime(bundle, DeviceSettings(device=device, threads=1, **settings))


@pytest.fixture(scope="module")
def bundle(table_bundle):
    return read_bundle(table_bundle)


@pytest.fixture(scope="module")
def plain(bundle):
    return open_on(bundle)


@pytest.fixture(scope="module")
def rows(plain):
    drawn = Sample(seed=0).run(plain, np.empty((21, 0)))
    drawn["x"][np.random.default_rng(0).random(drawn["x"].shape) < 0.15] = np.nan
    return {**drawn, None: np.empty((21, 0))}


@pytest.fixture(scope="module", params=["chunked", "bound", "cuda", "cuda-plain", "cuda-graphs"])
def other(request, bundle):
    if request.param == "chunked":
        runtime = open_on(bundle)
        runtime.chunk_draws = 7  # 50 draws end in a chunk of one
        return runtime
    if request.param == "bound":
        return open_on(bundle, bind=True)
    if (probe := open_on(bundle, "auto")).device != "cuda":
        pytest.skip(probe.device_reason)
    flavour = request.param.removeprefix("cuda")
    return open_on(bundle, "cuda", bind=flavour != "-plain", cuda_graphs=flavour == "-graphs")


def test_every_way_to_run_gives_the_same_answers(plain, other, rows):
    for operation in OPERATIONS:
        # Shapes come back with other rows, as a buffer or a captured graph meets them.
        for part in (slice(None), slice(1), slice(1, 2), slice(3), slice(3, 7)):
            x = rows[operation.takes][part]
            expected, fields = operation.run(plain, x), operation.run(other, x)
            assert fields.keys() == expected.keys()
            for name in expected.keys() - {"p_value", "cell_p_value", "reason"}:
                assert fields[name].dtype == expected[name].dtype
                assert_allclose(fields[name], expected[name], 2e-3, 2e-3, err_msg=name)


def test_no_run_of_a_graph_exceeds_the_chunk(plain, rows, monkeypatch):
    draws = []
    for session in plain.sessions.values():

        def counted(inputs, run=session.run):
            draws.append(len(next(iter(inputs.values()))) * len(inputs.get("eps", [0])))
            return run(inputs)

        monkeypatch.setattr(session, "run", counted)
    monkeypatch.setattr(plain, "chunk_draws", 20)
    for operation in OPERATIONS:
        operation.run(plain, rows[operation.takes])
    assert max(draws) == 20


def test_bindings_stay_few_and_results_are_not_overwritten(bundle, plain, rows):
    runtime, x = open_on(bundle, bind=True), rows["x"]
    session = runtime.sessions["elbo"]
    checked = set(session._spare)
    warmed, first = set(session._warmed), Elbo().run(runtime, x[:1])
    Elbo().run(runtime, x[1:2])
    assert session._spare.keys() == checked
    for samples in range(1, 40):
        Elbo(samples=samples).run(runtime, x)

    assert set(session._warmed) == warmed
    assert len(session._spare) == BoundSession.MOST_SPARE_BINDINGS
    assert_allclose(first["kl"], Elbo().run(plain, x[:1])["kl"], rtol=1e-5)


def test_a_full_chunk_on_bound_buffers_needs_no_padding(bundle, rows, monkeypatch):
    runtime, sizes = open_on(bundle, bind=True), []
    runtime.chunk_draws, run = 15, runtime.sessions["encode"].run
    monkeypatch.setattr(
        runtime.sessions["encode"], "run", lambda given: sizes.append(len(given["x"])) or run(given)
    )
    Encode().run(runtime, rows["x"])
    assert sizes == [4] * 5 + [1]


def test_a_bucket_is_the_least_size_that_holds_the_rows():
    assert [bucket(n) for n in (1, 2, 4, 5, 16, 17, 64, 65)] == [1, 4, 4, 16, 16, 64, 64, 128]


def test_noise_that_changes_reaches_a_bound_buffer_even_in_the_same_array(bundle, plain, rows):
    bound, x = open_on(bundle, bind=True), rows["x"][:4]
    eps = plain.draws(4, 0).copy()
    for seed in (0, 0, 1, 0):
        eps[:] = plain.draws(4, seed)
        found, expected = (runtime.run("elbo", x=x, eps=eps) for runtime in (bound, plain))
        assert_allclose(found["reconstruction"], expected["reconstruction"], 1e-5)


def test_a_chunk_of_one_draw_a_row_leaves_room_for_the_anomaly_score(plain, rows, monkeypatch):
    sizes, run = [], plain.sessions["elbo"].run
    monkeypatch.setattr(
        plain.sessions["elbo"], "run", lambda given: sizes.append(len(given["x"])) or run(given)
    )
    monkeypatch.setattr(plain, "draws_per_alarm", 5)
    monkeypatch.setattr(plain, "chunk_draws", 50)
    Elbo(samples=1).run(plain, rows["x"])
    assert sizes == [10, 10, 1]


def test_a_row_too_extreme_for_a_bell_curve_scores_lowest_and_is_not_filled(numeric_bundle):
    runtime, x = open_on(read_bundle(numeric_bundle)), np.zeros((3, 6))
    x[2, :2] = 1e38, np.nan
    for operation in (Elbo(), Elbo(refine=2)):
        assert_allclose(operation.run(runtime, x)["elbo"][2], -1e38)
    with pytest.raises(RowError, match=r"row 2: .* extreme"):
        Impute().run(runtime, x)


def test_the_flexible_likelihood_gives_any_number_a_score(plain, rows):
    x = rows["x"][:3].copy()
    x[2, plain.schema.names.index("balance")] = 1e38
    assert Elbo().run(plain, x)["p_value"][2] == 1 / (plain.manifest.held_out.rows + 1)


@pytest.mark.parametrize("spend", [1e4, 1234567.89, 1e12])
def test_a_merely_large_cell_does_not_stop_imputation(plain, spend):
    row = ["plus", "north", 1, 0.3, spend, None, 2, 0, 3.5]
    assert Impute().run(plain, plain.rows.from_records([row]))["x"][0, 4] == spend


def test_a_p_value_is_the_conformal_rank(plain):
    scores = np.array(plain.manifest.calibration.anomaly_scores, np.float32)
    asked = np.r_[scores[-1] + 1, scores[-1], scores[0] - 1]
    assert_allclose(plain.p_values.of(asked) * (len(scores) + 1), [1, 2, len(scores) + 1])


def test_a_data_sets_means_do_not_depend_on_how_it_is_cut(plain, rows):
    x, whole, cut = np.tile(rows["x"], (5, 1)), Evaluation(plain, 4), Evaluation(plain, 4)
    whole.add(x)
    for piece in np.split(x, [1, 40, 64]):
        cut.add(piece)
    for name, estimate in whole.estimates.items():
        assert vars(cut.estimates[name]) == pytest.approx(vars(estimate), rel=1e-4)


def test_running_moments_are_those_of_all_the_values():
    values, moments = np.random.default_rng(0).normal(1e6, 1, (50, 2)), Moments()
    for piece in np.split(values, [1, 20]):
        moments.add(piece)
    assert_allclose([moments.mean, moments.variance], [values.mean(0), values.var(0, ddof=1)])


def test_a_dropped_runtime_is_freed_at_once(bundle):
    gc.disable()
    try:
        dropped = weakref.ref(open_on(bundle))
        assert dropped() is None
    finally:
        gc.enable()


def with_file(bundle, name, content):
    return replace(bundle, files={**bundle.files, name: content})


@pytest.mark.parametrize(
    "graph", ["encode", "decode", "sample", "score", "elbo", "impute", "rescore", "refine"]
)
def test_the_self_check_finds_a_layer_that_is_five_percent_off(bundle, plain, graph):
    sound = bundle.graph(graph)
    model = onnx.load_from_string(sound.model)
    layer = [node for node in model.graph.node if node.op_type == "Gemm"][-1]
    factor = next((a for a in layer.attribute if a.name == "alpha"), None) or layer.attribute.add()
    factor.CopyFrom(onnx.helper.make_attribute("alpha", 1.05))
    spoilt = sound._replace(model=model.SerializeToString())
    wrong = Session(open_session(spoilt, False, DeviceSettings(threads=1)))

    cases = reference.unpack(bundle.files[REFERENCE])
    assert f"of the {graph} graph" in reference.disagreement(
        {**plain.sessions, graph: wrong}, cases
    )


def scores_of(cells):
    """What a score graph makes of `cells` [rows, draws, features], summed in their order."""
    elbo = cells.cumsum(2)[..., -1]
    return {
        "reconstruction": elbo.mean(1),
        "kl": np.zeros(len(cells)),
        "variance": elbo.var(1),
        "log_weight_sum": np.logaddexp.reduce(elbo, 1),
    }


def picture_cells(features, spread):
    """About three nats a value, in draws whose ELBOs lie about `spread` nats apart."""
    random = np.random.default_rng(0)
    noise = random.normal(0, spread / features**0.5, (20, 3, features))
    return (noise - random.gamma(9, 1 / 3, (20, 1, features))).astype(np.float32)


def judged(cells, outputs):
    """The self-check's verdict on `outputs`, against the sums in float64."""
    case = reference.Case("score", {"x": cells[:, 0]}, scores_of(cells.astype(np.float64)))
    return reference.disagreement({"score": SimpleNamespace(run=lambda _: outputs)}, [case])


@pytest.mark.parametrize("spread", [0.1, 2, 20])
@pytest.mark.parametrize("features", [10, 32 * 32 * 3, 128 * 128 * 3])
def test_the_self_check_allows_float32_sums_in_any_order(features, spread):
    cells = picture_cells(features, spread)
    for ordered in (cells, cells[..., ::-1], np.sort(cells)):
        assert judged(cells, scores_of(ordered)) is None


@pytest.mark.parametrize(
    ("features", "spread", "name", "factor"),
    [
        (10, 2, "variance", 1.05),
        (32 * 32 * 3, 20, "variance", 1.1),
        (32 * 32 * 3, 20, "reconstruction", 1.003),
    ],
)
def test_the_self_check_still_finds_a_small_fault(features, spread, name, factor):
    cells = picture_cells(features, spread)
    outputs = scores_of(cells)
    outputs[name] *= factor
    assert judged(cells, outputs).startswith(name)


@pytest.mark.parametrize(("variance", "agrees"), [(395.536, True), (350, False)])
def test_the_self_check_judges_a_colour_pictures_variance_by_its_rounding(variance, agrees):
    """The first is what onnxruntime gave for a sound model."""
    terms = {"reconstruction": np.array([-6000.0]), "kl": np.array([1300.0])}
    case = reference.Case(
        "score", {"x": np.zeros((1, 32 * 32 * 3))}, terms | {"variance": np.array([396.745])}
    )
    session = SimpleNamespace(run=lambda _: terms | {"variance": np.array([variance])})
    assert (reference.disagreement({"score": session}, [case]) is None) == agrees


def test_the_self_check_lets_one_moment_tip_and_not_all(bundle, plain):
    case = [c for c in reference.unpack(bundle.files[REFERENCE]) if c.graph == "decode"][-1]
    case.outputs["parameters.scale"][0, 0] *= 1.1
    assert reference.disagreement(plain.sessions, [case]) is None
    case.outputs["parameters.scale"][1:] *= 1.1
    assert "parameters.scale" in reference.disagreement(plain.sessions, [case])


def test_a_bundle_that_fails_its_self_check_is_not_served(bundle, plain):
    cases = reference.unpack(bundle.files[REFERENCE])
    next(case for case in cases if case.graph == "score").outputs["kl"][0] += 0.5
    spoilt = reference.pack(cases, plain.schema, plain.example)
    with pytest.raises(DeviceError, match="self-check failed on cpu: kl of the score graph"):
        open_on(with_file(bundle, REFERENCE, spoilt))


def test_a_graph_that_cannot_run_fails_the_self_check(bundle):
    with pytest.raises(DeviceError, match="self-check failed on cpu: the score graph does not run"):
        open_on(with_file(bundle, "score.onnx", bundle.files["decode.onnx"]))


def test_a_graph_that_cannot_load_is_named(bundle):
    with pytest.raises(BundleError, match=r"cannot load decode\.onnx"):
        open_on(with_file(bundle, "decode.onnx", b"not a graph"))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_usable_cpus_heeds_affinity_and_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cpus(tmp_path) == expected
