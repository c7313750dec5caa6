"""What one picture costs to serve on one core, with today's default model and an earlier commit's.

Each commit trains for one epoch, since only the network's size matters. It needs wrk.
"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import figures
from benchmarks.serving.checkouts import checked_out, served_by, trained
from benchmarks.serving.load import NPZ, Request, measure
from benchmarks.serving.servers import ROOT
from vaeserve._files import ReadOptions, read_data

PICTURES, TURNS, SECONDS = 2500, 3, 1


def requests(picture):
    for path in ("/encode", "/elbo", "/elbo?samples=1"):
        yield Request.npy(path, picture)
    yield Request("/sample", headers={"Accept": NPZ})


def medians(servers, request):
    turns = [[measure(server, request, 1, SECONDS) for server in servers] for _ in range(TURNS)]
    assert not any(outcome.failed for turn in turns for outcome in turn)
    return [statistics.median(run.p50_ms for run in own) for own in zip(*turns, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("images", type=Path)
    given = parser.parse_args()
    pixels = np.array(read_data(given.images, ReadOptions()).pixels[:PICTURES])
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        servers = []
        for place, checkout in enumerate((checked_out(given.commit, Path(scratch, "old")), ROOT)):
            bundle = trained(checkout, Path(scratch, f"model{place}"), pixels, {"epochs": 1})
            servers.append(stack.enter_context(served_by(checkout, bundle)))
        figures.table(
            ["One picture, median ms", "Earlier", "Today"],
            ([request.path, *medians(servers, request)] for request in requests(pixels[:1])),
        )
        figures.line(["Resident MB", *(round(server.megabytes()) for server in servers)])


if __name__ == "__main__":
    main()
