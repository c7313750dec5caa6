"""The speed of today's code beside an earlier commit's, in turns, on one core.

Each trains its own model of the 32-column table with no flag, and then answers in process. Times
are CPU time. With --http, each also trains and serves the models of W1 to W4, which needs wrk.
"""

import json
import resource
import signal
import tempfile
import time
import timeit
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnxruntime
from sklearn.ensemble import IsolationForest

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.checkouts import checked_out, python, served_by, trained
from benchmarks.serving.load import measure
from benchmarks.serving.models import DEFAULT_TABLE, IMAGE, TABLE
from benchmarks.serving.servers import ROOT, Server
from benchmarks.serving.workloads import WORKLOADS, Workload
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.runtime.sessions import Session

RELEASE = "2d25618"
FOREST, ELBO = "IsolationForest.score_samples, rows/s", "elbo, rows/s"

T = TypeVar("T")
Figures = dict[str, float]


def compare(sides: Collection[T], take: Callable[[T], Figures], repeats: int = 1) -> None:
    """Take the figures of the earlier side and of today's in turns, and print their medians."""
    turns = [[take(side) for side in sides] for _ in range(repeats)]
    for name in turns[0][0]:
        earlier, today = np.median([[side[name] for side in turn] for turn in turns], 0)
        figures.line([name, script.text(earlier), script.text(today), f"{today / earlier:.2f}"])


def training(name: str, checkout: Path, *arguments: object) -> Figures:
    """The whole command, with its imports and the export."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    python(checkout, "-m", "vaeserve", "train", *arguments)
    return {name: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before}


def in_process(checkout: Path, bundle: Path, rows: Path, forest: IsolationForest) -> Figures:
    found = json.loads(python(checkout, Path(__file__).with_name("in_process.py"), bundle, rows))
    x = np.load(rows)
    seconds = timeit.timeit(lambda: forest.score_samples(x), timer=time.process_time, number=5) / 5
    rate = len(x) / seconds
    return {FOREST: rate, "elbo over the forest": found[ELBO] / rate, **found}


def share_of_products(folder: Path, x: np.ndarray) -> Figures:
    """Of the time that onnxruntime's profiler gives to the operators that `elbo` runs."""
    bundle, sessions, spent = read_bundle(folder), [], Counter()
    runtime, options = Runtime(bundle, DeviceSettings(threads=1)), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    for graph in runtime.sessions.keys() & {"elbo", "score", "anomaly"}:
        options.profile_file_prefix = f"{folder}-{graph}"
        sessions.append(onnxruntime.InferenceSession(folder / f"{graph}.onnx", options))
        runtime.sessions[graph] = Session(sessions[-1])
    Elbo().run(runtime, x)
    for session in sessions:
        for event in json.loads(Path(session.end_profiling()).read_text()):
            if event["name"].endswith("kernel_time"):
                spent[event["args"]["op_name"]] += event["dur"]
    products = sum(spent[name] for name in spent if name.endswith(("Gemm", "MatMul")))
    return {"elbo, share of matrix products": products / spent.total()}


def default_model(checkouts: list[Path], scratch: Path, options: Namespace) -> None:
    data, x = DEFAULT_TABLE.training_data(), DEFAULT_TABLE.rows(options.rows)
    np.save(table := scratch / "table.npy", data)
    np.save(rows := scratch / "rows.npy", x)
    bundles = {checkout: scratch / f"default{place}" for place, checkout in enumerate(checkouts)}

    def one_epoch(checkout: Path) -> Figures:
        output = tempfile.mkdtemp(dir=scratch)
        return training("A run of one epoch, s", checkout, table, "-o", output, "--epochs", 1)

    def whole_run(checkout: Path) -> Figures:
        limit = ("--epochs", options.epochs) if options.epochs else ()
        return training("Training, s", checkout, table, "-o", bundles[checkout], *limit)

    forest = IsolationForest(random_state=0).fit(data)
    compare(checkouts, one_epoch, options.repeats)
    compare(checkouts, whole_run)
    compare(checkouts, lambda own: in_process(own, bundles[own], rows, forest), options.repeats)
    compare(bundles.values(), partial(share_of_products, x=x[:2000]))


def loaded(server: Server, workload: Workload, seconds: int) -> Figures:
    """The server is frozen between its turns."""
    server.signal_all(signal.SIGCONT)
    outcome = measure(server, workload.request(for_peer=False), workload.connections, seconds)
    server.signal_all(signal.SIGSTOP)
    assert not outcome.failed
    return {f"{workload.name}: {workload.title}": workload.figure(outcome)}


def over_http(checkouts: list[Path], scratch: Path, options: Namespace) -> None:
    for recipe in (TABLE, IMAGE):
        with ExitStack() as stack:
            servers = []
            for place, checkout in enumerate(checkouts):
                folder = scratch / f"{recipe.name}{place}"
                trained(checkout, folder, recipe.training_data(), recipe.flags)
                servers.append(stack.enter_context(served_by(checkout, folder)))
            for workload in (workload for workload in WORKLOADS if workload.model is recipe):
                turn = partial(loaded, workload=workload, seconds=options.seconds)
                compare(servers, turn, options.repeats)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default=RELEASE)
    parser.add_argument("--http", action="store_true", help="also compare W1 to W4")
    parser.add_argument("--repeats", type=int, default=3, help="turns; the median counts")
    parser.add_argument("--rows", type=int, default=20_000, help="that `elbo` scores")
    parser.add_argument("--seconds", type=int, default=3, help="of each turn over HTTP")
    parser.add_argument("--epochs", type=int, help="cut the training short, to try this script")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = [checked_out(options.commit, Path(scratch, "checkout")), ROOT]
        figures.table(["Measure", options.commit, "Today", f"Today over {options.commit}"], [])
        default_model(checkouts, Path(scratch), options)
        if options.http:
            over_http(checkouts, Path(scratch), options)


if __name__ == "__main__":
    main()
