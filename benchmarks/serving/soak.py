"""A million mixed requests: does memory stay flat, and does company change any reply?

wrk cycles through 2,000 requests of every route, with several sizes, bodies and options. Some are
bad, and some take a new seed each time. Meanwhile requests from the same mix are sent one by one,
and each reply is compared with the one that the idle server gave.
"""

import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator

import httpx
import numpy as np

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import FRESH, Request, fields_of, loading
from benchmarks.serving.models import TABLE
from benchmarks.serving.servers import move_to_load_core, serving

MIX = 2000
SAMPLES_A_SECOND = 20
TOLERANCE = 1e-4  # of a value's size, or of 1: float32 rounding, through sums of hundreds of terms


def mixed_requests(columns: list[str]) -> Iterator[Request]:
    choose = random.Random(0)
    for index in range(MIX):
        count = choose.choices((1, 2, 8, 64), (880, 80, 35, 5))[0]
        x, seed = TABLE.rows(count, seed=index), choose.randrange(4)
        gaps = np.where(np.arange(len(columns)) == index % len(columns), np.nan, x)  # sent as null
        objects = [dict(zip(columns, row, strict=True)) for row in x.tolist()]
        weighted = (
            (330, Request.json("/elbo", x=x)),
            (250, Request.json("/encode", x=x)),
            (120, Request.json("/decode", z=x[:, : TABLE.latent_dim].tolist())),
            (60, Request.npy("/elbo", x)),
            (60, Request.npy("/encode", x)),
            (40, Request.json("/elbo", x=objects)),
            (30, Request.json("/elbo", x=gaps, samples=8, seed=seed, per_feature=True)),
            (20, Request(f"/sample?n={count}&seed={index}&temperature=0.8")),
            (10, Request.json(f"/impute?samples=32&seed={seed}", x=gaps)),
            (10, Request.json(f"/elbo?seed={FRESH}", x=x)),
            (10, Request("/readyz")),
            (5, Request("/models")),
            (5, Request.json(f"/models/{TABLE.name}/elbo", x=x)),
            (2, Request.json("/drift", x=x)),
            (2, Request.json(f"/impute?samples=32&draws=2&seed={seed}", x=gaps)),
            (1, Request.json("/sample", given={columns[0]: 0.5}, seed=seed)),
            (2, Request.json("/elbo?explain=true", x=x[:1])),
            (1, Request.json("/elbo?samples=2000", x=x[:1])),  # too large to share a batch
            (1, Request.json("/encode?refine=5", x=x[:1])),
            (10, Request.json("/elbo", x=x[:, 1:].tolist())),
            (5, Request.json("/elbo", x=[[1e39] * len(columns)])),
            (5, Request.json("/decode", z=[[3e38] * TABLE.latent_dim])),  # fails inside a batch
            (5, Request.json(f"/elbo?option{FRESH}=1", x=x)),
            (5, Request("/encode", b'{"x": [[1, 2')),
            (5, Request(f"/nowhere/{FRESH}")),
        )
        weights, requests = zip(*weighted, strict=True)
        yield choose.choices(requests, weights)[0]


def difference(alone: httpx.Response, in_company: httpx.Response) -> float:
    """The largest relative one between their numbers, or infinity if anything else differs."""
    if alone.content == in_company.content:
        return 0
    if not alone.is_success or not in_company.is_success:
        return np.inf
    expected, got = fields_of(alone), fields_of(in_company)
    if (
        "drifted" in expected
        or expected.keys() != got.keys()
        or expected.pop("columns", 0) != got.pop("columns", 0)
    ):
        return np.inf
    return max(
        np.max(np.abs(np.subtract(got[name], values)) / np.maximum(1, np.abs(values)))
        for name, values in expected.items()
    )


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--round-seconds", type=int, default=15, help="between readings of memory")
    parser.add_argument("--most-rounds", type=int, default=40)
    options = parser.parse_args()
    move_to_load_core()

    with serving(TABLE.bundle(options.work)) as server:
        columns = server.http.get("/sample").json()["columns"]
        requests = list(mixed_requests(columns))
        repeatable = [request for request in requests if FRESH not in request.path]
        samples = itertools.cycle([(request, request.send(server)) for request in repeatable])

        statuses, differences, lost, seconds = Counter(), [], 0, 0.0
        readings = [(0, 0, f"{server.megabytes():.1f}")]
        for _ in range(options.most_rounds):
            with loading(server, requests, 64, options.round_seconds, tally=True) as finish:
                until = time.monotonic() + options.round_seconds
                while time.monotonic() < until:
                    time.sleep(1 / SAMPLES_A_SECOND)
                    request, alone = next(samples)
                    differences.append(difference(alone, request.send(server)))
                outcome = finish()
            statuses += outcome.statuses
            lost, seconds = lost + outcome.lost, seconds + outcome.seconds
            readings.append(
                (f"{seconds:.0f}", f"{statuses.total():,}", f"{server.megabytes():.1f}")
            )
            if statuses.total() >= options.requests:
                break

    figures.table(["Seconds", "Requests", "Resident MB"], readings)
    figures.table(
        ["Outcome", "Count"],
        [
            *((f"Status {status}", f"{count:,}") for status, count in sorted(statuses.items())),
            ("Lost", lost),
            ("Replies compared with the same request sent alone", f"{len(differences):,}"),
            (f"Of those, unequal beyond {TOLERANCE:g}", sum(d > TOLERANCE for d in differences)),
            ("Largest relative difference", f"{max(differences):.1e}"),
        ],
    )


if __name__ == "__main__":
    main()
