"""Ordinary requests beside a hog, and the memory of many models in one process."""

import contextlib
import io
import shutil
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import Request
from benchmarks.serving.models import IMAGE, TABLE
from benchmarks.serving.servers import Server, move_to_load_core, serving

MODELS = 20


@contextlib.contextmanager
def sent(server: Server, messages: list[bytes]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for message in messages:
            address = "127.0.0.1", server.http.base_url.port
            stack.enter_context(socket.create_connection(address)).sendall(message)
        yield


def beside(server: Server, hogs: list[bytes], seconds: int) -> list:
    one, eight = (Request.json("/elbo", x=IMAGE.rows(rows)) for rows in (1, 8))
    many, statuses, times = Request.npy("/elbo", IMAGE.rows(256)), Counter(), []
    with sent(server, hogs):
        time.sleep(0.5)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            replies = [request.send(server) for request in (*[one] * 20, eight, many)]
            statuses.update(reply.status_code for reply in replies)
            times += [1000 * reply.elapsed.total_seconds() for reply in replies[:20]]
    return [dict(statuses), float(np.quantile(times, 0.99))]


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
    parser.add_argument("--seconds", type=int, default=8, help="beside each hog")
    parser.add_argument("--table", type=Path, help="the bundle to serve many times")
    parser.add_argument("--pictures", type=Path, help="a bundle that resizes pictures")
    options = parser.parse_args()
    move_to_load_core()
    upload = bytes(Request("/elbo", bytes(2**26)))[:-1000]
    long = bytes(Request.npy("/elbo?refine=10000", IMAGE.rows(31)))
    with serving(IMAGE.bundle(options.work)) as server:
        cases = {
            "Nothing": [],
            "31 images with refine=10000": [long],
            "Four stalled uploads": [upload] * 4,
        }
        figures.table(
            ["Beside", "Statuses", "p99 of one image, ms"],
            ([name, *beside(server, hogs, options.seconds)] for name, hogs in cases.items()),
        )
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
