"""From torch to ONNX: each graph of a VAE, with torch's own answers to check it against."""

import inspect
import io
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import Tensor

from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import TrainingError
from vaeserve_model.nn import graphs
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, open_session
from vaeserve_model.runtime.reference import Case, disagreement
from vaeserve_model.runtime.sessions import SHARED_INPUTS, Session
from vaeserve_model.types import Array
from vaeserve_training.export.gradient import trace_gradient

OPSET = 20
# Rows and draws of the checks. Tracing uses other sizes, so a frozen axis cannot pass.
CHECK_SIZES = ((1, 1), (2, 16), (9, 3))
TRACE_SIZE = (5, 7)


class Converter:
    def __init__(self, vae: VAE, schema: Kind) -> None:
        self.vae, self.schema = vae, schema
        self._generator = torch.Generator().manual_seed(0)
        self._traced = self._inputs(*TRACE_SIZE)
        self._checks = [self._inputs(*size) for size in CHECK_SIZES]

    def main_graphs(self) -> dict[str, graphs.Graph]:
        vae, blank = self.vae, np.zeros((1, len(self.schema.features)))
        assert vae.alarm
        unjudged = torch.from_numpy(np.isnan(self.schema.feature_map.judged(blank)))
        named = {
            "encode": graphs.Encode(vae),
            "decode": graphs.Decode(vae),
            "sample": graphs.Sample(vae),
            "elbo": graphs.Elbo(vae, unjudged),
            "score": graphs.Score(vae),
            "anomaly": graphs.Anomaly(vae),
        }
        if self.schema.allows_gaps:
            named["impute"] = graphs.Impute(vae)
        if vae.gap_pattern is not None:
            named["gaps"] = graphs.Gaps(vae)
        return named | vae.alarm.more_graphs(vae)

    def samples(self) -> Array:
        """A few complete modelled rows of the model's own."""
        features = self._checks[-1]["x"][:-1].numpy().copy()  # the last row has gaps
        return self.schema.codec.tidy(self.schema.feature_map.rows(features))

    def refinement_graphs(self) -> dict[str, graphs.Graph]:
        x, mean, scale, eps = (self._traced[name] for name in ("x", "mean", "scale", "eps"))
        with warnings.catch_warnings(action="ignore"):
            gradient = trace_gradient(self.vae, x, self.vae.posterior(mean, scale).draw(eps))
        return {"rescore": graphs.Rescore(self.vae), "refine": graphs.Refine(self.vae, gradient)}

    def convert(self, named: Mapping[str, graphs.Graph]) -> tuple[dict[str, bytes], list[Case]]:
        """The graphs as files, and the cases on which onnxruntime has agreed with torch."""
        files, cases = {}, []
        for name, graph in named.items():
            files[f"{name}.onnx"] = file = export_graph(graph, _taken_by(graph, self._traced))
            session = Session(open_session(OnnxGraph(file), False, DeviceSettings()))
            require_agreement({name: session}, own := self.cases(name, graph))
            cases += own
        return files, cases

    @torch.no_grad()
    def cases(self, name: str, graph: graphs.Graph) -> list[Case]:
        if isinstance(graph, graphs.Refine):  # checked against autograd itself, not its trace
            vae, observe = self.vae, self.vae.likelihood.observe
            gradient = torch.func.grad(lambda x, z: vae.log_joint(observe(x), z).sum(), 1)
            graph = graphs.Refine(vae, gradient)
        return [
            Case(
                name,
                *({k: v.numpy() for k, v in side.items()} for side in (inputs, graph(**inputs))),
            )
            for inputs in (_taken_by(graph, check) for check in self._checks)
        ]

    @torch.no_grad()
    def case_of_rows(self, rows: Array) -> Case:
        x, eps = torch.tensor(rows), self._traced["eps"]
        answers = graphs.Score(self.vae)(x, eps)
        return Case(
            "score",
            {"x": rows, "eps": eps.numpy()},
            {k: answers[k].numpy() for k in ("reconstruction", "kl")},
        )

    @torch.no_grad()
    def _inputs(self, rows: int, draws: int) -> dict[str, Tensor]:
        """A value for every input of every graph. Rows are the model's own, never the user's."""
        vae, width, generator = self.vae, len(self.schema.features), self._generator
        inputs = {
            "normal": torch.randn(rows, vae.latent + width, generator=generator),
            "uniform": torch.rand(rows, 1 + width, generator=generator),
            "temperature": torch.tensor([0.8]),
        }
        inputs |= graphs.Sample(vae)(**inputs)
        if not self.schema.allows_gaps:
            inputs["x"] = inputs["x"].clamp(0, 1)
        elif rows > 1:
            inputs["x"][-1, ::2] = torch.nan
        inputs |= graphs.Encode(vae)(inputs["x"])
        inputs |= {
            "eps": torch.randn(draws, vae.latent, generator=generator),
            "heading": 0.1 * torch.randn(rows, vae.latent, generator=generator),
            "rate": torch.full((rows, 1), 0.25),
            "cooling": torch.tensor([0.5]),
        }
        scores = graphs.Score(vae)(inputs["x"], inputs["eps"])
        inputs |= {name: scores[name] for name in ("per_feature", "kl")}
        if self.schema.allows_gaps:
            each = rows, graphs.Impute.CANDIDATES
            inputs |= {
                "normals": torch.randn(*each, vae.latent + width, generator=generator),
                "uniforms": torch.rand(*each, 1 + width, generator=generator),
                "chance": torch.rand(rows, 1 + len(self.schema.gappy), generator=generator),
            }
        return {name: value.contiguous() for name, value in inputs.items()}


@torch.no_grad()
def export_graph(graph: graphs.Graph, inputs: Mapping[str, Tensor]) -> bytes:
    outputs = graph(**inputs)
    axes = {name: {0: "rows"} for name in inputs if name not in SHARED_INPUTS}
    file = io.BytesIO()
    # The exporter warns of its own internals, about which a user can do nothing.
    with (
        warnings.catch_warnings(action="ignore"),
        graph.register_forward_pre_hook(_stop_exporter_log),
    ):
        # The tracing exporter takes a second where the dynamo one takes half a minute. What
        # tracing can get wrong, a frozen size or branch, the checks at other sizes catch.
        torch.onnx.export(
            graph.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes | {"eps": {0: "draws"}} if "eps" in inputs else axes,
            opset_version=OPSET,
            dynamo=False,
            do_constant_folding=False,  # it would make copies of weights, which could not be shared
        )
    return _finished(onnx.load_from_string(file.getvalue()), inputs, outputs)


def require_agreement(sessions: Mapping[str, Session], cases: list[Case]) -> None:
    if fault := disagreement(sessions, cases):
        raise TrainingError(f"nothing was written: onnxruntime disagrees with torch; {fault}")


def _taken_by(graph: graphs.Graph, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: inputs[name] for name in inspect.signature(graph.forward).parameters}


def _finished(
    model: onnx.ModelProto, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
) -> bytes:
    """State each output's shape, and drop the exporter's notes, which hold local paths."""
    graph = model.graph
    # An input that this model has no use for stays, so that all bundles are called alike.
    for name in sorted(inputs.keys() - {used.name for used in graph.input}):
        kind = onnx.helper.np_dtype_to_tensor_dtype(inputs[name].numpy().dtype)
        shape = ["rows", *inputs[name].shape[1:]]
        graph.input.append(onnx.helper.make_tensor_value_info(name, kind, shape))
    for output in graph.output:
        example = outputs[output.name]
        kind = output.type.tensor_type.elem_type
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, ["rows", *example.shape[1:]]))
    del graph.value_info[:]
    onnx.helper.strip_doc_string(model)
    return bytes(model.SerializeToString())


def _stop_exporter_log(*_: object) -> None:
    """On a failure the exporter prints its whole graph from C++, whatever `verbose` says.

    It turns that log on as it starts, so only the module being traced can turn it off.
    """
    torch._C._jit_set_onnx_log_enabled(False)
