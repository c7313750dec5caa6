"""The service at ten times its capacity, and under each of the largest requests that it permits.

Capacity is the rate of 200s over 8 connections that each wait for their reply. The overload is
sent by the clock at a multiple of that rate, whatever comes back, on as many connections as it
takes. All the while, wrk asks /healthz every 20 ms.
"""

import asyncio
import resource
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import Outcome, Request, loading, measure
from benchmarks.serving.models import IMAGE, TABLE, Recipe
from benchmarks.serving.servers import Server, move_to_load_core, serving
from vaeserve_model.operations.limits import Limits

LIMITS = Limits()
MOST_CONNECTIONS = 4096


def costly_requests() -> Iterator[tuple[str, Recipe, Request]]:
    """Costly enough that one core can send ten times what another can serve."""
    rows = TABLE.rows(16)
    yield "table /elbo, 16 rows, 1,024 draws", TABLE, Request.json("/elbo?samples=1024", x=rows)
    gappy = np.where(np.eye(*rows.shape), np.nan, rows)
    yield "table /impute, 16 rows, 16 draws", TABLE, Request.json("/impute?draws=16", x=gappy)
    yield "image /elbo, 64 rows of .npy", IMAGE, Request.npy("/elbo", IMAGE.rows(64))


def largest_requests(work: Path) -> Iterator[tuple[str, Recipe, Request]]:
    room, row = LIMITS.max_body_bytes - 128, IMAGE.rows(1)
    for name, pixels in (("JSON", row), ("JSON, one digit a value", row.round().astype(np.uint8))):
        row_bytes = len(Request.json("", x=pixels).body) - len('{"x":[]}') + len(",")
        x = pixels.repeat(room // row_bytes, 0)
        yield f"64 MiB of {name}", IMAGE, Request.json("/encode", x=x)
    yield "64 MiB of .npy", IMAGE, Request.npy("/encode", row.repeat(room // row.nbytes, 0))
    keyed = {f"x{place}": value for place, value in enumerate(TABLE.rows(1)[0].tolist())}
    yield "100,000 rows as objects", TABLE, Request.json("/elbo", x=[keyed] * LIMITS.max_rows)
    rows = TABLE.rows(TABLE.most_passes(work) // LIMITS.max_samples)
    yield "The most work", TABLE, Request.json(f"/elbo?samples={LIMITS.max_samples}", x=rows)
    count = LIMITS.max_reply_values // (row.size + IMAGE.latent_dim)
    yield "20,000,000 values in the reply", IMAGE, Request(f"/sample?n={count}&seed=0&mean=true")


def probing(server: Server) -> AbstractContextManager[Callable[..., Outcome]]:
    return loading(server, [Request("/healthz")], connections=1, pause_ms=20)


async def offer(
    server: Server, request: Request, rate: float, seconds: int
) -> tuple[Counter, float, list[float]]:
    """The outcomes, the rate really offered, and the memory at the end of each quarter."""
    outcomes, memory, count = Counter(), [], 4 * round(rate * seconds / 4)
    connector = aiohttp.TCPConnector(limit=MOST_CONNECTIONS)
    async with aiohttp.ClientSession(server.url, connector=connector) as session:

        async def send() -> None:
            try:
                async with session.post(
                    request.path, data=request.body, headers=request.headers
                ) as reply:
                    await reply.read()
                outcomes[reply.status] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                outcomes[type(error).__name__] += 1

        async with asyncio.TaskGroup() as tasks:
            started = time.perf_counter()
            for sent in range(1, count + 1):
                await asyncio.sleep(started + sent / rate - time.perf_counter())
                tasks.create_task(send())
                if sent % (count // 4) == 0:
                    memory.append(server.megabytes())
            offered = count / (time.perf_counter() - started)
    return outcomes, offered, memory


def overload(name: str, model: Recipe, request: Request, options: Namespace) -> list:
    with serving(model.bundle(options.work)) as server:
        capacity = measure(server, request, 8, max(1, options.seconds // 6)).rate
        before = server.megabytes()
        with probing(server) as probes:
            load = offer(server, request, options.factor * capacity, options.seconds)
            outcomes, offered, memory = asyncio.run(load)
            health = probes(now=True)
    served, refused = outcomes.pop(200, 0), outcomes.pop(503, 0)
    return [
        name,
        f"{capacity:,.0f}",
        f"{offered:,.0f} ({offered / capacity:.1f} ×)",
        f"{served:,}",
        f"{refused:,}",
        dict(outcomes) or 0,
        ", ".join(f"{megabytes:.0f}" for megabytes in (before, *memory)),
        _worst(health),
    ]


def largest(name: str, model: Recipe, request: Request, work: Path) -> list:
    with serving(model.bundle(work)) as server, probing(server) as probes:
        time.sleep(0.5)  # wrk is probing before the request starts, and after it ends
        reply = request.send(server)
        time.sleep(0.5)
        sizes = np.array([len(request.body), len(reply.content)]) / 2**20
        return [
            name,
            "{:.1f}, {:.1f}".format(*sizes),
            reply.status_code,
            f"{reply.elapsed.total_seconds():.1f}",
            f"{server.megabytes('VmHWM'):.0f}",
            _worst(probes(now=True)),
        ]


def _worst(health: Outcome) -> str:
    return f"{health.worst_ms:.0f}" + f" ({health.failed} failed)" * bool(health.failed)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--only", choices=("overload", "largest"))
    parser.add_argument("--seconds", type=int, default=30, help="of each overload")
    parser.add_argument("--factor", type=float, default=10, help="times the capacity")
    options = parser.parse_args()
    move_to_load_core()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    if options.only != "largest":
        header = ["Request", "Capacity, requests/s", "Offered, requests/s", "200", "503", "Other"]
        figures.table(
            [*header, "MB before, and after each quarter", "Worst /healthz, ms"],
            (overload(*case, options) for case in costly_requests()),
        )
    if options.only != "overload":
        header = ["Largest request", "MiB in, out", "Status", "Seconds", "Peak MB"]
        figures.table(
            [*header, "Worst /healthz, ms"],
            (largest(*case, options.work) for case in largest_requests(options.work)),
        )


if __name__ == "__main__":
    main()
