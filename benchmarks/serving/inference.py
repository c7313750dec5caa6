"""One graph, from arrays in host memory to arrays in host memory, by each way of running it.

The bound path is the service's on CUDA: padded to a few sizes, on buffers that stay on the device.
Every path has one CPU thread, and must give the plain session's answers.
"""

import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import safetensors.torch
import torch

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.models import IMAGE, TABLE, Recipe
from vaeserve._api.training import read_for_training
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import DeviceError
from vaeserve_model.nn import graphs
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, choose_device, open_session
from vaeserve_model.runtime.sessions import BoundSession, Session
from vaeserve_model.types import Fields
from vaeserve_training.recipes import recipe_for

GRAPHS = {"encode": graphs.Encode, "score": graphs.Score}
Run = Callable[[Fields], Fields]


def eager(recipe: Recipe, bundle: Bundle, graph: str, device: str) -> Run:
    """The module that the graph was exported from, with the bundle's weights."""
    settings, data = read_for_training(recipe.training_data(), dict(recipe.flags))
    own = recipe_for(data, settings)
    vae = own.build(own.design(settings, len(own.dataset.split.training)))
    stored = safetensors.torch.load(bundle.files["weights.safetensors"])
    vae.load_state_dict({name: stored[name] for name in vae.state_dict()})
    module = GRAPHS[graph](vae).to(device).eval()

    @torch.inference_mode()
    def run(inputs: Fields) -> Fields:
        tensors = {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
        return {name: tensor.cpu().numpy() for name, tensor in module(**tensors).items()}

    return run


def onnx_paths(graph: OnnxGraph, device: str) -> Iterator[tuple[str, Run]]:
    def session(cuda_graphs: bool = False) -> object:
        settings = DeviceSettings(threads=1, cuda_graphs=cuda_graphs)
        return open_session(graph, device == "cuda", settings)

    yield "session.run", Session(session()).run
    yield "Bound", BoundSession(session(), device, cuda_graphs=False).run
    if device == "cuda":
        yield "Bound, CUDA graphs", BoundSession(session(True), device, cuda_graphs=True).run


def milliseconds(call: Callable[[], object], seconds: float) -> float:
    """The median of five timings that take about `seconds` together."""
    number = max(1, int(seconds / 5 / min(timeit.repeat(call, number=1, repeat=3))))
    return 1000 * statistics.median(timeit.repeat(call, number=number, repeat=5)) / number


def main() -> None:
    parser = script.parser(__doc__)
    recipes = {recipe.name: recipe for recipe in (TABLE, IMAGE)}
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--models", nargs="+", choices=recipes, default=list(recipes))
    parser.add_argument("--rows", nargs="+", type=int, default=[1, 16, 100, 256], help="a batch")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each figure")
    options = parser.parse_args()
    torch.set_num_threads(1)

    table = []
    for recipe in map(recipes.get, options.models):
        bundle = read_bundle(recipe.bundle(options.work))
        try:
            choose_device(bundle.graph("encode"), DeviceSettings(device=options.device))
        except DeviceError as error:
            sys.exit(str(error))
        eps = np.random.default_rng(0).standard_normal((4, recipe.latent_dim), "f4")
        for graph in GRAPHS:
            paths = dict(onnx_paths(bundle.graph(graph), options.device))
            paths["Eager torch"] = eager(recipe, bundle, graph, options.device)
            for rows in options.rows:
                inputs = {"x": recipe.rows(rows)} | ({"eps": eps} if graph == "score" else {})
                expected, *others = (run(inputs) for run in paths.values())
                for answers in others:
                    for name, values in expected.items():
                        np.testing.assert_allclose(answers[name], values, 1e-3, 1e-3, err_msg=name)
                times = (
                    milliseconds(partial(run, inputs), options.seconds) for run in paths.values()
                )
                table.append([recipe.name, graph, rows, *(f"{ms:.3f}" for ms in times)])
    figures.table(["Model", "Graph", "Rows", *(f"{name}, ms" for name in paths)], table)


if __name__ == "__main__":
    main()
