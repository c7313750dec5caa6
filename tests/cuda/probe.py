"""Run against the stand-in: loads a bundle, uses it, and prints the counters."""

import ctypes
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.inference.operations import Decode, Elbo, Encode, Impute, Sample
from vaeserve_model.runtime import devices, reference
from vaeserve_model.runtime.runtime import Runtime, finish

COUNTERS = (
    "device_bytes",
    "device_allocations",
    "captures",
    "replays",
    "forbidden_in_capture",
    "stale_replays",
    "bad_launches",
)


def counters():
    library = ctypes.CDLL("libcudart.so.13")
    return {name: ctypes.c_long.in_dll(library, name).value for name in COUNTERS}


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
        calls = [(Elbo(**options), x), (Encode(), x), (sample, sample.blank_rows())]
        calls.append((Decode(), np.zeros((rows, runtime.latent_dim), np.float32)))
        if options and runtime.schema.has_gaps:
            calls.append(
                (Impute(), np.where(np.arange(x.shape[1]) == x.shape[1] - 1, np.nan, x[:40]))
            )
        for operation, given in calls:
            finish(operation.steps(runtime, given))
    return counters()


@np.errstate(all="ignore")
def main(folder, options):
    bundle = read_bundle(Path(folder))
    settings = devices.DeviceSettings(device="cuda", **json.loads(options))
    with mock.patch.object(reference, "disagreement", only_run):
        runtime = Runtime(bundle, settings)
    seen = {"bound": runtime.bound, "warm": counters(), "plain": use(runtime, [1, 2, 7, 50, 900])}
    for turn in ("varied", "varied", "again"):
        for samples in range(2, 22):
            refine = int(samples % 5 == 0 and "refine" in runtime.sessions)
            seen[turn] = use(runtime, [samples**2], samples=samples, refine=refine)
    graphs = {name: graph for name, graph in bundle.files.items() if name.endswith(".onnx")}
    seen["on_the_cpu"] = {name: on_the_cpu(graph) for name, graph in graphs.items()}
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
