"""mosec, with one stage: on one core a second would only add copies."""

import os

import mosec

from benchmarks.serving.peer_servers.graph import Graph, configuration

config = configuration()


class Worker(mosec.Worker):
    resp_mime_type = "application/octet-stream" if config["binary"] else "application/json"

    def __init__(self):
        super().__init__()
        graph = Graph(config)
        self.deserialize, self.serialize = graph.read, graph.write
        self._run = graph.run_together if config["batch"] > 1 else graph.run

    def forward(self, data):
        return self._run(data)


if __name__ == "__main__":
    os.environ.update(
        MOSEC_ADDRESS="127.0.0.1",
        MOSEC_PORT=str(config["port"]),
        MOSEC_LOG_LEVEL="warning",
        MOSEC_TIMEOUT="30000",
    )
    server = mosec.Server()
    server.append_worker(
        Worker,
        max_batch_size=config["batch"],
        max_wait_time=config.get("wait_ms", 0),
        route=config["route"],
    )
    server.run()
