"""LitServe on uvloop. Bodies reach its worker as bytes, which spares `json` and much pickling."""

from typing import Annotated

import litserve
from fastapi import Depends, Request, Response

from benchmarks.serving.peer_servers.graph import Graph, configuration

config = configuration()


async def whole_body(request: Request) -> bytes:
    return await request.body()


class Api(litserve.LitAPI):
    def setup(self, device):
        self.graph = Graph(config)

    def decode_request(self, request: Annotated[bytes, Depends(whole_body)]):
        return self.graph.read(request)

    def batch(self, inputs):
        return inputs

    def predict(self, x):
        return self.graph.run_together(x) if config["batch"] > 1 else self.graph.run(x)

    def unbatch(self, output):
        return output

    def encode_response(self, output) -> Response:
        kind = "application/octet-stream" if config["binary"] else "application/json"
        return Response(self.graph.write(output), media_type=kind)


if __name__ == "__main__":
    api = Api(config["batch"], config.get("wait_ms", 0) / 1000, config["route"])
    server = litserve.LitServer(api, "cpu", devices=1, fast_queue=config["queue"] == "zmq")
    server.run(
        "127.0.0.1",
        config["port"],
        log_level="warning",
        generate_client_file=False,
        access_log=False,
    )
