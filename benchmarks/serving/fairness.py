"""Ordinary requests beside a hog, long requests, and the memory of many models in one process.

Every caller has the same address, as they would behind a proxy.
"""

import contextlib
import io
import shutil
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import FRESH, Request, loading
from benchmarks.serving.models import IMAGE, TABLE, Recipe
from benchmarks.serving.servers import Server, move_to_load_core, serving

MODELS = 20
SAMPLES = 1000  # for each row of a large job

# A hog is at work within its block, and gives a function that counts the replies that it got.
Hog = contextlib.AbstractContextManager[Callable[[], dict]]


@contextlib.contextmanager
def sent(server: Server, messages: list[bytes]) -> Iterator[Callable[[], dict]]:
    """Each on a connection of its own, whose reply nobody reads."""
    with contextlib.ExitStack() as stack:
        for message in messages:
            address = "127.0.0.1", server.http.base_url.port
            stack.enter_context(socket.create_connection(address)).sendall(message)
        yield dict


@contextlib.contextmanager
def repeated(server: Server, request: Request, connections: int) -> Iterator[Callable[[], dict]]:
    """Each connection sends it again as soon as it is answered or refused."""
    with loading(server, [request], connections, tally=True) as outcome:
        yield lambda: dict(outcome(now=True).statuses)


def beside(server: Server, hog: Hog, seconds: int) -> list:
    one, eight = (Request.json("/elbo", x=IMAGE.rows(rows)) for rows in (1, 8))
    many, statuses, times = Request.npy("/elbo", IMAGE.rows(256)), Counter(), []
    with hog as replies_to_hog:
        time.sleep(0.5)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            replies = [request.send(server) for request in (*[one] * 20, eight, many)]
            statuses.update(reply.status_code for reply in replies)
            times += [1000 * reply.elapsed.total_seconds() for reply in replies[:20]]
        return [dict(statuses), *np.quantile(times, [0.5, 0.99]).tolist(), replies_to_hog() or ""]


def hogs(server: Server, most_passes: int) -> dict[str, Hog]:
    def one_image(query: str) -> Request:
        return Request.json(f"/elbo?{query}", x=IMAGE.rows(1))

    longest = large_job(IMAGE, most_passes)
    return {
        "Nothing": sent(server, []),
        "64 connections repeat one image with refine=80": repeated(
            server, one_image("refine=80"), 64
        ),
        "600 connections repeat one image with samples=64 and a new seed": repeated(
            server, one_image(f"samples=64&seed={FRESH}"), 600
        ),
        "Four requests of the most work": sent(server, [bytes(longest)] * 4),
        "Four stalled uploads": sent(server, [bytes(Request("/elbo", bytes(2**26)))[:-1000]] * 4),
    }


def large_job(model: Recipe, passes: int) -> Request:
    return Request.npy(f"/elbo?samples={SAMPLES}", model.rows(passes // SAMPLES))


def refused(server: Server, name: str, request: Request) -> list:
    reply = request.send(server)
    detail = reply.json()["detail"] if reply.is_error else ""
    return [name, reply.status_code, 1000 * reply.elapsed.total_seconds(), detail]


def taking_turns(server: Server, most_passes: int) -> Iterator[list]:
    """Two large jobs alone, and then with the shorter one sent half a second after the longer."""
    jobs = {
        "A quarter of the most work": large_job(IMAGE, most_passes // 4),
        "A sixteenth of it": large_job(IMAGE, most_passes // 16),
    }
    alone = [job.send(server) for job in jobs.values()]
    with ThreadPoolExecutor(len(jobs)) as pool:
        calls = []
        for job in jobs.values():
            calls.append(pool.submit(job.send, server))
            time.sleep(0.5)
    for name, *replies in zip(jobs, alone, (call.result() for call in calls), strict=True):
        statuses = [reply.status_code for reply in replies]
        yield [name, statuses, *(reply.elapsed.total_seconds() for reply in replies)]


def large_pictures(server: Server) -> list:
    Image.new("RGBA", (7900, 7900)).save(file := io.BytesIO(), "PNG")
    request = Request("/elbo", file.getvalue(), {"Content-Type": "image/png"})
    with ThreadPoolExecutor(6) as pool:
        statuses = Counter(reply.status_code for reply in pool.map(request.send, [server] * 6))
    return [dict(statuses), round(server.megabytes("VmHWM"))]


def memory(bundle: Path, count: int) -> list:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [shutil.copytree(bundle, Path(scratch, f"m{place}")) for place in range(count)]
        with serving(*folders) as server:
            used = [server.megabytes()]
            for routes in (["elbo"], ["encode", "impute", "elbo?refine=1"]):
                for folder in folders:
                    x = server.http.get(f"/models/{folder.name}/sample?n=64").json()["x"]
                    x[0][0] = None
                    for route in routes:
                        server.http.post(
                            f"/models/{folder.name}/{route}", json={"x": x}
                        ).raise_for_status()
                used.append(server.megabytes())
    return [count, *map(round, used)]


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--seconds", type=int, default=6, help="beside each hog")
    parser.add_argument("--table", type=Path, help="the bundle to serve many times")
    parser.add_argument("--pictures", type=Path, help="a bundle that resizes pictures")
    options = parser.parse_args()
    move_to_load_core()
    most_passes = IMAGE.most_passes(options.work)
    with serving(IMAGE.bundle(options.work)) as server:
        figures.table(
            ["Beside", "Statuses", "One image: p50, ms", "p99, ms", "The hog's statuses"],
            (
                [name, *beside(server, hog, options.seconds)]
                for name, hog in hogs(server, most_passes).items()
            ),
        )
        figures.table(
            ["Large job", "Statuses", "Seconds alone", "Seconds beside the other"],
            taking_turns(server, most_passes),
        )
        refining = Request.npy("/elbo?refine=10000", IMAGE.rows(31))
        long_requests = [refused(server, "31 images with refine=10000", refining)]
    with serving(TABLE.bundle(options.work)) as server:
        drawing = Request.json("/impute?draws=156250", x=[[None, *TABLE.rows(1)[0, 1:].tolist()]])
        long_requests.append(refused(server, "One row to /impute?draws=156250", drawing))
    figures.table(["Long request", "Status", "ms", "Detail"], long_requests)
    if options.pictures:
        with serving(options.pictures) as server:
            figures.table(["Six PNGs of 7,900 × 7,900", "Peak MB"], [large_pictures(server)])
    table = options.table or TABLE.bundle(options.work)
    figures.table(
        ["Models", "MB when ready", "After /sample and /elbo", "After three more operations"],
        (memory(table, count) for count in (1, MODELS)),
    )


if __name__ == "__main__":
    main()
