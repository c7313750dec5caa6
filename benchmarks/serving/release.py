"""Today's code beside an earlier commit's, in turns, each on a model that it trained itself.

The workloads are those of `peers`, and `elbo` of 100,000 table rows in process, on one core.
"""

import json
import signal
import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.checkouts import checked_out, python, served_by, trained
from benchmarks.serving.load import measure
from benchmarks.serving.models import IMAGE, TABLE
from benchmarks.serving.servers import ROOT
from benchmarks.serving.workloads import WORKLOADS
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.runtime.sessions import Session

TIME = """
import time, numpy, vaeserve
model, x = vaeserve.load({folder!r}, threads=1), numpy.load({rows!r})
started = time.perf_counter()
model.elbo(x)
print(time.perf_counter() - started)
"""


def share_of_products(folder: Path, x: np.ndarray) -> float:
    """Of the time that onnxruntime's profiler gives to the operators of `elbo`."""
    bundle, sessions = read_bundle(folder), {}
    runtime, options = Runtime(bundle, DeviceSettings(threads=1)), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    for graph in runtime.sessions.keys() & {"score", "anomaly"}:
        options.profile_file_prefix = f"{folder}-{graph}"
        sessions[graph] = onnxruntime.InferenceSession(bundle.files[f"{graph}.onnx"], options)
        runtime.sessions[graph] = Session(sessions[graph])
    Elbo().run(runtime, x)
    spent = defaultdict(float)
    for session in sessions.values():
        for event in json.loads(Path(session.end_profiling()).read_text()):
            if event["name"].endswith("kernel_time"):
                spent[any(name in event["args"]["op_name"] for name in ("Gemm", "MatMul"))] += (
                    event["dur"]
                )
    return spent[True] / sum(spent.values())


def in_process(work: Path, earlier: Path, repeats: int) -> None:
    np.save(rows := str(work / "rows.npy"), TABLE.rows(100_000))
    data, options = TABLE.training_data(), TABLE.options()
    models = [
        (name, checkout, trained(checkout, work / name, data, options | {"likelihood": likelihood}))
        for name, checkout, likelihood in (
            ("earlier", earlier, "auto"),
            ("simple", ROOT, "simple"),
            ("default", ROOT, "auto"),
        )
    ]
    runs = [
        [
            float(python(checkout, TIME.format(folder=str(folder), rows=rows)))
            for _, checkout, folder in models
        ]
        for _ in range(repeats)
    ]
    seconds = np.median(runs, 0)
    figures.table(
        ["Model", "Seconds", "Speed over the earlier", "Matrix products"],
        (
            [name, own, seconds[0] / own, share_of_products(folder, TABLE.rows(1000))]
            for (name, _, folder), own in zip(models, seconds, strict=True)
        ),
    )


def served(work: Path, earlier: Path, repeats: int, seconds: int) -> None:
    figures.table(["Workload", "Earlier", "Today", "Today over earlier"], [])
    for recipe in (TABLE, IMAGE):
        with ExitStack() as stack:
            servers = []
            for place, checkout in enumerate((earlier, ROOT)):
                folder = work / f"{recipe.name}{place}"
                trained(checkout, folder, recipe.training_data(), recipe.options())
                servers.append(stack.enter_context(served_by(checkout, folder)))
            for workload in (workload for workload in WORKLOADS if workload.model is recipe):
                request, runs = workload.request(for_peer=False), ([], [])
                for server, own in [*zip(servers, runs, strict=True)] * repeats:
                    server.signal_all(signal.SIGCONT)
                    outcome = measure(server, request, workload.connections, seconds)
                    assert not outcome.failed
                    own.append(workload.figure(outcome))
                    server.signal_all(signal.SIGSTOP)
                before, now = map(statistics.median, runs)
                figures.line([f"{workload.name}: {workload.title}", before, now, now / before])


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("commit")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each timed run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        earlier = checked_out(options.commit, Path(scratch, "checkout"))
        in_process(Path(scratch), earlier, min(3, options.repeats))
        served(Path(scratch), earlier, options.repeats, options.seconds)


if __name__ == "__main__":
    main()
