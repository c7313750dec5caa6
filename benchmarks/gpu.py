"""Whether vaeserve trains, answers correctly and is quick on a device. It writes one report.

It exits with 1 if a step fails, an answer differs from the CPU's, or the device's memory grows.
"""

import argparse
import contextlib
import io
import itertools
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

import vaeserve
from benchmarks import figures
from benchmarks.images.boards import board
from benchmarks.serving.inference import eager, milliseconds
from benchmarks.serving.load import Request
from benchmarks.serving.models import IMAGE, TABLE, measurements, pictures
from benchmarks.serving.servers import serving
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations import AnyOperation, Decode, Drift, Elbo, Encode, Impute, Sample
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.settings import BACKBONES

TOLERANCE = 2e-3  # of a value's size, or of 1
MOST_TIPPED = 0.02  # the share of values that may differ outright, as a draw or a rank can
MOST_GROWTH = 1.05
UPLOADS = 64


def training_sets(backbones: Sequence[str]) -> Iterator[tuple[str, object, dict]]:
    x = measurements(3000)[:, :6]
    columns = {f"x{place}": values for place, values in enumerate(x.T)}
    columns |= {
        "label": np.where(x[:, 0] > 0, "high", "low"),
        "x1": np.where(x[:, 2] > 4, np.nan, x[:, 1]),
    }
    yield "table", pa.table(columns), {"prior": "mixture", "posterior": "full"}
    yield "series", pa.table(columns | {"step": np.arange(len(x))}), {"time": "step", "window": 16}
    yield "pictures", pictures(1000), {}
    for backbone in backbones:
        yield Path(backbone).stem, boards(50), {"backbone": backbone}


def boards(count: int, defect: str = "") -> np.ndarray:
    random = np.random.default_rng(count)
    return np.stack([board(random, defect)[0] for _ in range(count)])


def board_rows(runtime: Runtime, count: int) -> np.ndarray:
    """With a defect, as a model with a backbone takes them."""
    return runtime.rows.from_array(runtime.rows.fitted(boards(count, "scratch")))


def trained(work: Path, device: str, seconds: float, backbones: Sequence[str]) -> Iterator[list]:
    for name, rows, options in training_sets(backbones):
        started = time.perf_counter()
        model = vaeserve.train(
            rows, work / name, progress=False, device=device, time_limit=seconds, **options
        )
        elbo = model.describe()["held_out"]["elbo"]
        yield [name, round(time.perf_counter() - started), elbo, bool(np.isfinite(elbo))]


def trials(cpu: Runtime) -> tuple[list[AnyOperation], dict]:
    """The operations that a model offers, and rows for them by the name that each `takes`."""
    if not Sample.is_offered(cpu):
        return [Encode(), Elbo(), Drift(), Elbo(explain=True)], {"x": board_rows(cpu, 10)}
    sample = Sample(n=70, seed=0)
    given = sample.run(cpu, sample.blank_rows()) | {None: sample.blank_rows()}
    operations = [sample, Encode(), Decode(parameters=True), Elbo(), Elbo(per_feature=True)]
    operations += [Drift(), Elbo(explain=True), *[Elbo(refine=2)] * ("refine" in cpu.sessions)]
    if cpu.schema.allows_gaps:
        given["x"][::3, -2] = np.nan
        operations += [Impute(), Impute(draws=2)]
    return operations, given


def compared(cpu: Runtime, other: Runtime) -> Iterator[list]:
    """For each operation: the share of its values that differ, and whether that is few enough."""
    operations, given = trials(cpu)
    for operation in operations:
        wrong = total = 0
        for rows in (given[operation.takes][part] for part in (np.s_[:], np.s_[:1], np.s_[3:7])):
            found = operation.run(other, rows)
            for name, expected in operation.run(cpu, rows).items():
                if name == "reason":  # text, which follows from the numbers
                    continue
                agrees = np.isclose(found[name], expected, TOLERANCE, TOLERANCE, equal_nan=True)
                wrong, total = wrong + (~agrees).sum(), total + agrees.size
        options = operation.model_dump(exclude_defaults=True, exclude={"n", "seed"})
        yield [" ".join([operation.route, *options]), wrong / total, wrong <= MOST_TIPPED * total]


def megabytes_in_use(device: str) -> float:
    if device == "cuda":
        free, total = torch.cuda.mem_get_info()
        return (total - free) / 1e6
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def watched(runtime: Runtime) -> list:
    """The memory after each of four rounds of the same many shapes. It must have stopped rising."""
    used = []
    for _ in range(4):
        for size in range(2, 14):
            rows = size if runtime.has_one_graph else size**2
            Elbo(samples=size).run(runtime, runtime.example[:1].repeat(rows, 0))
        used.append(round(megabytes_in_use(runtime.device)))
    return [used, used[-1] <= MOST_GROWTH * used[1]]


def timed(work: Path, device: str) -> Iterator[list]:
    """The service does more than torch here: HTTP, the anomaly score and p_value."""
    for recipe in (TABLE, IMAGE):
        folder, times = recipe.bundle(work), {rows: [] for rows in (1, 64, 1024)}
        for graphs in ("--no-cuda-graphs", "--cuda-graphs"):
            with serving(folder, "--device", device, graphs) as server:
                for rows, own in times.items():
                    send = Request.npy("/elbo", recipe.rows(rows)).send
                    own.append(milliseconds(lambda send=send: send(server).raise_for_status(), 0.5))
        run = eager(recipe, read_bundle(folder), "score", device)
        eps = np.random.default_rng(0).standard_normal((4, recipe.latent_dim), "f4")
        for rows, own in times.items():
            torch_ms = milliseconds(partial(run, {"x": recipe.rows(rows), "eps": eps}), 0.5)
            yield [recipe.name, rows, *own, torch_ms, True]


def timed_uploads(folders: list[Path], device: str) -> Iterator[list]:
    """JPEG files from many callers at once, so that the service decodes them and makes batches."""
    Image.fromarray(boards(1)[0]).save(file := io.BytesIO(), "JPEG")
    request = Request("/elbo", file.getvalue(), {"Content-Type": "image/jpeg"})
    for folder, callers in itertools.product(folders, (1, 8)):
        with serving(folder, "--device", device) as server, ThreadPoolExecutor(callers) as pool:
            started = time.perf_counter()
            replies = list(pool.map(request.send, [server] * UPLOADS))
            rate = UPLOADS / (time.perf_counter() - started)
        yield [folder.name, callers, rate, all(reply.is_success for reply in replies)]


def opened(folders: list[Path], device: str) -> Iterator[tuple[list, Runtime, Runtime]]:
    for folder in folders:
        bundle = read_bundle(folder)
        cpu = Runtime(bundle, DeviceSettings(device="cpu"))
        for graphs in (False, True) if device == "cuda" else (False,):
            settings = DeviceSettings(device=device, bind=True, cuda_graphs=graphs)
            yield [folder.name, graphs], cpu, Runtime(bundle, settings)


def section(title: str, header: list[str], rows: Iterator[list]) -> bool:
    """Whether every row ended in True. One step's failure does not stop the others."""
    print(f"\n## {title}")
    try:
        lines = figures.table([*header, "Fine"], rows)
    except Exception as error:  # whatever it is, it belongs in the report
        print(f"\nFailed: {type(error).__name__}: {error}")
        return False
    return bool(lines) and all(line[-1] for line in lines)


def check(work: Path, device: str, seconds: float, backbones: Sequence[str]) -> bool:
    name = (
        torch.cuda.get_device_name() if device == "cuda" and torch.cuda.is_available() else device
    )
    print(f"# vaeserve on {name}, with torch {torch.__version__}")
    folders = [work / kind for kind, *_ in training_sets(backbones)]
    runtimes = partial(opened, folders, device)
    which = ["Model", "CUDA graphs"]
    verdicts = [
        section(
            "Training",
            ["Model", "Seconds", "Held-out ELBO"],
            trained(work, device, seconds, backbones),
        ),
        section(
            "Answers, beside the CPU's",
            [*which, "Operation", "Share that differs"],
            ([*own, *line] for own, cpu, other in runtimes() for line in compared(cpu, other)),
        ),
        section(
            "Memory over many shapes",
            [*which, "MB after each round"],
            ([*own, *watched(other)] for own, _, other in runtimes()),
        ),
        section(
            "Milliseconds for one /elbo",
            ["Model", "Rows", "The service", "With CUDA graphs", "Eager torch"],
            timed(work, device),
        ),
    ]
    if backbones:
        uploads = timed_uploads(folders[-len(backbones) :], device)
        verdicts.append(section("Uploads", ["Backbone", "Callers", "Pictures a second"], uploads))
    print("\nAll is well." if all(verdicts) else "\nSomething above is not fine.")
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--seconds", type=float, default=15, help="of training for each model")
    parser.add_argument("--backbones", nargs="*", default=BACKBONES, help="names or ONNX files")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    options = parser.parse_args()
    print("This takes a few minutes.", flush=True)
    with tempfile.TemporaryDirectory() as work, contextlib.redirect_stdout(io.StringIO()) as report:
        fine = check(Path(work), options.device, options.seconds, options.backbones)
    options.report.write_text(report.getvalue())
    print(f"{report.getvalue()}\nWrote {options.report}")
    sys.exit(not fine)


if __name__ == "__main__":
    main()
