"""vaeserve against plain FastAPI, LitServe and mosec, serving the same graphs on one core.

Each peer keeps the best of a few one-second trials, and vaeserve its default settings. The timed
runs then take turns, with the other servers frozen, so that a slow minute falls on all alike.
LitServe and mosec read JSON with orjson, and no peer checks its input beyond parsing it.
W1-default and W2-default are W1 and W2 on the table's model trained with no flag.
"""

import signal
import statistics
import sys
import timeit
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict, dataclass

import numpy as np

import vaeserve
from benchmarks.figures import table
from benchmarks.serving import script
from benchmarks.serving.load import Request, fields_of, measure
from benchmarks.serving.peer_servers.graph import Graph
from benchmarks.serving.servers import Server, serving
from benchmarks.serving.workloads import ON_DEFAULT_MODEL, PEERS, WORKLOADS, Peer, Workload

ALONE, BEST_PEER = "onnxruntime alone", "the best peer"
TARGETS = (
    ("W1", BEST_PEER, 0.8),
    ("W2", "fastapi", 7),
    ("W2", "mosec", 0.75),
    ("W3", BEST_PEER, 1.7),
    ("W4", BEST_PEER, 1),
    ("W4", ALONE, 0.7),
)


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    tuning: str
    server: Server
    workload: Workload
    request: Request

    def check(self, expected: dict[str, np.ndarray]) -> None:
        """Compare its reply with the numbers computed in process, warm it, and freeze it."""
        for _ in range(10):
            reply = self.request.send(self.server).raise_for_status()
        if reply.headers["Content-Type"] == "application/octet-stream":
            values = np.frombuffer(reply.content, np.float32)
            parts = values.reshape(len(expected), self.workload.rows, -1)
            fields = dict(zip(expected, parts, strict=True))
        else:
            fields = fields_of(reply)
        assert fields.keys() == expected.keys(), f"{self.name} gives {list(fields)}"
        for name, values in expected.items():
            np.testing.assert_allclose(fields[name], values, 1e-4, 1e-4, err_msg=self.name)
        self.server.signal_all(signal.SIGSTOP)

    def run(self, seconds: int) -> float:
        self.server.signal_all(signal.SIGCONT)
        outcome = measure(self.server, self.request, self.workload.connections, seconds)
        self.request.send(self.server).raise_for_status()  # behind whatever wrk left queued
        self.server.signal_all(signal.SIGSTOP)
        if outcome.failed:
            sys.exit(f"{self.name} ({self.tuning}) failed {outcome.failed} requests")
        figure = self.workload.figure(outcome)
        print(self.workload.label, self.name, self.tuning, script.text(figure), file=sys.stderr)
        return figure


def compare(
    workload: Workload, peers: list[Peer], options: Namespace
) -> tuple[dict[str, float], dict[str, str]]:
    """Each server's median figure, and the configuration that it ran with."""
    bundle, config = workload.model.bundle(options.work), workload.graph_config(options.work)
    result = getattr(vaeserve.load(bundle), workload.route[1:])(workload.model.rows(workload.rows))
    expected = {k: v for k, v in asdict(result).items() if isinstance(v, np.ndarray)}

    with ExitStack() as stack:

        def enter(name: str, tuning: dict, peer: Peer | None = None) -> Entrant:
            start = peer.serving(options.work, config | tuning) if peer else serving(bundle)
            label = ", ".join(f"{key} {value}" for key, value in tuning.items()) or "defaults"
            request = workload.request(for_peer=bool(peer))
            entrant = Entrant(name, label, stack.enter_context(start), workload, request)
            entrant.check(expected)
            return entrant

        def tuned(peer: Peer) -> Entrant:
            tunings = peer.tunings[workload.name][: options.trials]
            entrants = [enter(peer.name, tuning, peer) for tuning in tunings]
            return workload.best({entrant: entrant.run(1) for entrant in entrants})

        entrants = [tuned(peer) for peer in peers if workload.name in peer.tunings]
        entrants.append(enter("vaeserve", {}))
        runs = {entrant.name: [] for entrant in entrants} | {ALONE: []}
        for _ in range(options.repeats):
            for entrant in entrants:
                runs[entrant.name].append(entrant.run(options.seconds))
            runs[ALONE].append(_alone(workload, Graph(config)))
    medians = {name: statistics.median(figures) for name, figures in runs.items()}
    return medians, {entrant.name: entrant.tuning for entrant in entrants}


def _alone(workload: Workload, graph: Graph) -> float:
    """session.run on 64 rows, or for a latency on one."""
    x = workload.model.rows(1 if workload.is_latency else 64)
    calls, seconds = timeit.Timer(lambda: graph.run_graph(x)).autorange()
    return 1000 * seconds / calls if workload.is_latency else len(x) * calls / seconds


def _verdicts(results: dict[Workload, dict[str, float]]) -> list[tuple]:
    rows = []
    for workload, figures in results.items():
        peers = {peer.name: figures[peer.name] for peer in PEERS if peer.name in figures}
        for name, other, target in TARGETS:
            against = workload.best(peers) if other == BEST_PEER and peers else other
            if name == workload.name and against in figures:
                ratio = figures["vaeserve"] / figures[against]
                met = ratio <= target if workload.is_latency else ratio >= target
                bound = "at most" if workload.is_latency else "at least"
                verdict = f"{ratio:.2f}", f"{bound} {target}", "yes" if met else "no"
                rows.append((workload.label, against, *verdict))
    return rows


def main() -> None:
    parser = script.parser(__doc__)
    workloads = {workload.label: workload for workload in (*WORKLOADS, *ON_DEFAULT_MODEL)}
    peers = {peer.name: peer for peer in PEERS}
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=list(workloads))
    parser.add_argument("--peers", nargs="*", choices=peers, default=list(peers))
    parser.add_argument("--seconds", type=int, default=5, help="of each timed run")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; the median counts")
    parser.add_argument("--trials", type=int, help="configurations to try for a peer, at most")
    options = parser.parse_args()

    results, tunings = {}, {}
    for workload in map(workloads.get, options.workloads):
        chosen = [peers[name] for name in options.peers]
        results[workload], tunings[workload.label] = compare(workload, chosen, options)
    table(
        ["Server", *(f"{workload.label}: {workload.title}" for workload in results)],
        (
            [name, *(script.text(figures.get(name)) for figures in results.values())]
            for name in (*options.peers, "vaeserve", ALONE)
        ),
    )
    table(["Workload", "Against", "vaeserve's ratio", "Target", "Met"], _verdicts(results))
    table(
        ["Best configuration", *tunings],
        ([name, *(used.get(name, "") for used in tunings.values())] for name in options.peers),
    )


if __name__ == "__main__":
    main()
