"""Two replicas behind nginx, under load: each is restarted in turn, and then the model is replaced.

nginx runs deploy/nginx.conf, with loopback addresses in place of Docker's names.
"""

import re
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import vaeserve
from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import Request, loading
from benchmarks.serving.models import RETRAINED_TABLE, TABLE
from benchmarks.serving.servers import ROOT, Server, free_port, running, serving

GRACE_SECONDS = 60


def nginx_command(folder: Path, port: int, replica_ports: list[int]) -> list:
    text = (ROOT / "deploy/nginx.conf").read_text()
    for pattern, replacement in {
        r" /tmp/": f" {folder}/",
        r"listen \d+;": f"listen 127.0.0.1:{port};",
        r"resolver .*;": "",
        r"server \S+ resolve(.*;)": " ".join(rf"server 127.0.0.1:{p}\1" for p in replica_ports),
    }.items():
        text, count = re.subn(pattern, replacement, text)
        assert count, f"deploy/nginx.conf no longer has {pattern}"
    (folder / "nginx.conf").write_text(text)
    return ["nginx", "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]


def await_model(replicas: list[Server], model_id: str) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(replica.http.get("/model").json()["id"] != model_id for replica in replicas):
        if time.monotonic() > deadline:
            sys.exit("the new model was never loaded")
        time.sleep(0.1)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=2, help="of load around each change")
    options = parser.parse_args()
    old, new = (vaeserve.load(recipe.bundle(options.work)) for recipe in (TABLE, RETRAINED_TABLE))
    requests = [Request.json("/elbo", x=TABLE.rows(count)) for count in (1, 1, 1, 64)]
    requests += [Request.json(path, x=TABLE.rows(8)) for path in ("/drift", "/models/model/elbo")]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        old.save(folder / "model")

        def start(port: int) -> Server:
            return stack.enter_context(serving(folder / "model", "--watch", port=port))

        def restart(place: int) -> None:
            replicas[place].stop(GRACE_SECONDS)
            replicas[place] = start(ports[place])

        def replace_model() -> None:
            new.save(folder / "model")
            await_model(replicas, new.describe()["id"])

        replicas = [start(free_port()) for _ in range(2)]
        ports, port = [replica.http.base_url.port for replica in replicas], free_port()
        proxy = stack.enter_context(running(nginx_command(folder, port, ports), port, "/readyz"))

        rows = []
        for name, change in {
            "Restart the first replica": partial(restart, 0),
            "Restart the second replica": partial(restart, 1),
            "Replace the model": replace_model,
        }.items():
            with loading(proxy, requests, options.connections, tally=True) as finish:
                time.sleep(options.seconds)
                change()
                time.sleep(options.seconds)
                outcome = finish(now=True)
            by_model = (outcome.replies.get(f"200 {m.describe()['id']}", 0) for m in (old, new))
            counts = (outcome.seconds, *by_model, outcome.failed, outcome.worst_ms)
            rows.append([name, *(f"{count:,.0f}" for count in counts)])
    figures.table(
        ["Change", "Seconds", "200s, old model", "200s, new model", "Failed", "Slowest, ms"], rows
    )


if __name__ == "__main__":
    main()
