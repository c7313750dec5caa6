"""Plain FastAPI, as tutorials write it: a pydantic body in, and lists out."""

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.serving.peer_servers.graph import Graph, configuration

config = configuration()
graph = Graph(config)
app = FastAPI(telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False))


class Rows(BaseModel):
    x: list[list[float]]


def predict(rows: Rows):
    fields = graph.run(np.array(rows.x, graph.dtype))
    return {name: values.tolist() for name, values in fields.items()}


async def predict_on_the_loop(rows: Rows):
    return predict(rows)


if __name__ == "__main__":
    app.post(config["route"])(predict_on_the_loop if config["handler"] == "async" else predict)
    uvicorn.run(app, host="127.0.0.1", port=config["port"], access_log=False)
