"""Run against the stand-in: loads a bundle, runs one trial on it, and prints the counters."""

import ctypes
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.estimators.imputation import best_fills
from vaeserve_model.manifest import REFERENCE
from vaeserve_model.operations import Decode, Elbo, Encode, Impute, Sample
from vaeserve_model.runtime import devices, reference
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.runtime.sessions import BoundSession

COUNTERS = (
    "device_bytes",
    "device_allocations",
    "captures",
    "replays",
    "forbidden_in_capture",
    "stale_replays",
    "bad_launches",
    "uploaded_bytes",
    "downloaded_bytes",
)


def counters():
    cuda, cudnn = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcudnn.so.9")
    libraries = dict.fromkeys(COUNTERS, cuda) | {"convolution_plans": cudnn}
    return {name: ctypes.c_long.in_dll(library, name).value for name, library in libraries.items()}


def only_run(sessions, cases):
    """In place of the self-check, which no stand-in can pass."""
    for case in cases:
        sessions[case.graph].run(case.inputs)


def on_the_cpu(graph):
    """The operators that onnxruntime keeps off the device, and the copies that it adds."""
    options = devices.onnxruntime().SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.optimized_model_filepath, options.log_severity_level = "placed.onnx", 3
    session = devices.onnxruntime().InferenceSession(graph, options, [devices.CUDA, devices.CPU])
    parts = session.get_provider_graph_assignment_info()
    found = {
        node.op_type for part in parts if part.ep_name == devices.CPU for node in part.get_nodes()
    }
    return sorted(found | ({"Memcpy"} if b"Memcpy" in Path("placed.onnx").read_bytes() else set()))


def use(runtime, sizes, **options):
    for rows in sizes:
        x, sample = runtime.example[:1].repeat(rows, 0), Sample(n=rows, seed=0)
        calls = [(Elbo(**options), x), (Encode(), x)]
        if Decode.is_offered(runtime):
            z = np.zeros((rows, runtime.latent_dim), np.float32)
            calls += [(sample, sample.blank_rows()), (Decode(), z)]
        if options and runtime.schema.allows_gaps:
            calls.append(
                (Impute(), np.where(np.arange(x.shape[1]) == x.shape[1] - 1, np.nan, x[:40]))
            )
        for operation, given in calls:
            finish(operation.steps(runtime, given))
    return counters()


def default_elbo(runtime, rows):
    """The graphs that one request runs, and the bytes that it copies."""
    x, before = runtime.example[:1].repeat(rows, 0), counters()
    with mock.patch.object(BoundSession, "run", autospec=True, side_effect=BoundSession.run) as run:
        finish(Elbo().steps(runtime, x))
    names = {session: name for name, session in runtime.sessions.items()}
    calls = [call.args for call in run.call_args_list]
    spent = {name: count - before[name] for name, count in counters().items()}
    row_bytes = calls[0][1]["x"][0].nbytes
    return spent | {"runs": [names[session] for session, _ in calls], "row_bytes": row_bytes}


def full_chunks(runtime, folder):
    """Each graph at its largest, with buffers that grow a little each time: an arena's worst."""
    [case, *_] = reference.unpack((folder / REFERENCE).read_bytes())
    row = runtime.feature_map.rows(case.inputs["x"][:1])
    for samples in (1, *range(9, 33), 100, 1000):
        x = row.repeat(runtime._chunk_rows(samples), 0)
        refine = int("refine" in runtime.sessions)
        for options in ({}, {"per_feature": not runtime.has_one_graph}, {"refine": refine}):
            finish(Elbo(samples=samples, **options).answer(runtime, x))
    if runtime.schema.allows_gaps:
        x = row.repeat(runtime._chunk_rows(16), 0)
        x[:, -1] = np.nan
        fills = runtime.adapter.best_fills or best_fills
        finish(fills(runtime, x, runtime.default_samples.impute, 0))
    return counters()


def one_large_request(runtime, folder):
    return {"warm": counters(), "elbo": default_elbo(runtime, 1024)}


def many_requests(runtime, folder):
    seen = {"bound": runtime.bound, "warm": counters(), "plain": use(runtime, [1, 2, 7, 50, 900])}
    seen["alternating"] = use(runtime, [900, 1, 50, 2, 7, 1])
    seen["elbo"] = default_elbo(runtime, 16)
    for turn in ("varied", "varied", "again"):
        for samples in range(2, 22):
            refine = int(samples % 5 == 0 and "refine" in runtime.sessions)
            seen[turn] = use(runtime, [samples**2], samples=samples, refine=refine)
    seen["on_the_cpu"] = {path.name: on_the_cpu(path) for path in folder.glob("*.onnx")}
    return seen


@np.errstate(all="ignore")
def main(trial, folder, options):
    bundle = read_bundle(Path(folder))
    settings = devices.DeviceSettings(device="cuda", **json.loads(options))
    with mock.patch.object(reference, "disagreement", only_run):
        runtime = Runtime(bundle, settings)
    print(json.dumps(globals()[trial](runtime, Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
