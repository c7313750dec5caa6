"""One route's graph, with the arithmetic that turns its outputs into vaeserve's fields."""

import json
import math
import os
from itertools import accumulate, pairwise

import numpy as np
import onnxruntime
import orjson

Fields = dict[str, np.ndarray]


def configuration() -> dict:
    """It is a variable, because the peers' worker processes inherit no arguments."""
    return json.loads(os.environ["PEER"])


class Graph:
    """The peers are spared vaeserve's checks, limits and metrics, and have their draws ready."""

    def __init__(self, config: dict) -> None:
        self.scores, self.binary = config["route"] == "/elbo", config["binary"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = f"{config['bundle']}{config['route']}.onnx"
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.outputs = [output.name for output in self.session.get_outputs()]
        self.dtype = np.float64 if "double" in self.session.get_inputs()[0].type else np.float32
        self.width, self.error_factor = config["width"], config["error_factor"]
        self.eps = np.array(config["eps"], np.float32)
        self.held_out = np.array(config["held_out"], np.float32)

    def run_graph(self, x: np.ndarray) -> Fields:
        inputs = {"x": x, "eps": self.eps} if self.scores else {"x": x}
        return dict(zip(self.outputs, self.session.run(None, inputs), strict=True))

    def run(self, x: np.ndarray) -> Fields:
        raw = self.run_graph(x)
        if not self.scores:
            return {"mean": raw["mean"], "log_var": 2 * np.log(raw["scale"])}
        higher = len(self.held_out) - self.held_out.searchsorted(raw["anomaly_score"] - 1e-3)
        return {
            "elbo": raw["reconstruction"] - raw["kl"],
            "reconstruction": raw["reconstruction"],
            "kl": raw["kl"],
            "std_error": np.sqrt(raw["variance"]) * self.error_factor,
            "log_likelihood": raw["log_weight_sum"] - math.log(len(self.eps)),
            "p_value": (1 + higher) / (1 + len(self.held_out)),
            "anomaly_score": raw["anomaly_score"],
        }

    def run_together(self, requests: list[np.ndarray]) -> list[Fields]:
        fields = self.run(np.concatenate(requests)).items()
        spans = pairwise(accumulate(map(len, requests), initial=0))
        return [{name: values[start:end] for name, values in fields} for start, end in spans]

    def read(self, body: bytes) -> np.ndarray:
        if self.binary:
            return np.frombuffer(body, self.dtype).reshape(-1, self.width)
        return np.array(orjson.loads(body)["x"], self.dtype)

    def write(self, fields: Fields) -> bytes:
        if self.binary:
            return b"".join(values.tobytes() for values in fields.values())
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
