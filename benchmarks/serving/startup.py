"""How soon the service is ready and what it holds; and what the command line and client cost."""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import vaeserve
from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.models import IMAGE, TABLE
from benchmarks.serving.servers import move_to_load_core, serving


def start(bundle: Path) -> tuple[float, float, float]:
    """Seconds from the command to a 200 from /readyz, and the memory then and after some use."""
    with serving(bundle) as server:
        at_first = server.megabytes()
        x = server.http.get("/sample?n=64&seed=0").json()["x"]
        for route in ("/encode", "/elbo") * 5:
            server.http.post(route, json={"x": x}).raise_for_status()
        return server.seconds_to_ready, at_first, server.megabytes()


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("bundle", nargs="?", type=Path, help="default: the image model")
    parser.add_argument("--repeats", type=int, default=5, help="the median counts")
    parser.add_argument("--rows", type=int, default=100_000, help="of the table model, to score")
    options = parser.parse_args()
    bundle = options.bundle.resolve() if options.bundle else IMAGE.bundle(options.work)
    move_to_load_core()

    def seconds(call: Callable[[], object]) -> float:
        return statistics.median(timeit.repeat(call, number=1, repeat=options.repeats))

    ready, at_first, after_use = np.median([start(bundle) for _ in range(options.repeats)], axis=0)
    command = [sys.executable, "-m", "vaeserve", "--help"]
    help_seconds = seconds(lambda: subprocess.run(command, capture_output=True, check=True))

    table, x = TABLE.bundle(options.work), TABLE.rows(options.rows)
    model = vaeserve.load(table, threads=1)
    with serving(table) as server, vaeserve.Client(server.url, trust_env=False) as client:
        np.testing.assert_allclose(client.elbo(x).elbo, model.elbo(x).elbo, 1e-4, 1e-4)
        local, remote = seconds(lambda: model.elbo(x)), seconds(lambda: client.elbo(x))

    figures.table(
        ["Measure", "Median"],
        [
            (f"Ready, with the bundle `{bundle.name}`", f"{ready:.2f} s"),
            ("Resident memory when ready", f"{at_first:.0f} MB"),
            ("Resident memory after ten requests of 64 rows", f"{after_use:.0f} MB"),
            ("`vaeserve --help`", f"{help_seconds:.2f} s"),
            (f"`elbo` of {options.rows:,} table rows in process", f"{local:.2f} s"),
            ("The same through `Client`", f"{remote:.2f} s ({remote / local:.2f} ×)"),
        ],
    )


if __name__ == "__main__":
    main()
