"""A bundle in memory, and what it can do."""

import json
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from vaeserve_model.manifest import WEIGHTS, Manifest
from vaeserve_model.runtime.devices import OnnxGraph
from vaeserve_model.types import Array, Fields

# Long work pauses before each further run of a graph, so that a scheduler can let other work by.
Steps = Generator[None, None, Fields]


class Capability(Enum):
    """Something that only some bundles can do. Each value says what a request for it then needs."""

    GAPS = "needs a model of a table: an image has no missing cells"
    DRAWING = "needs a model of pixels: one with a backbone judges pictures, and draws none"
    PER_FEATURE = "is not for a model with a backbone, whose map comes with 'explain'"
    HISTORY = "is for a model of a series"
    COMPLETE = "needs a newer bundle; train the model again"  # drawing cells, given others
    DRIFT = "needs a bundle that has a baseline; train the model again"
    REFINE = "needs the decoder's gradient, which this bundle lacks, so this model cannot refine"


@dataclass(frozen=True)
class Adapter:
    """Substitutes for the graphs that an older bundle lacks. A new bundle needs none."""

    # Each takes the runtime, and then the inputs of the graph that it stands in for.
    stand_ins: Mapping[str, Callable[..., Fields]] = field(default_factory=dict)
    scoring_graphs: tuple[str, ...] = ("elbo",)  # those that a default /elbo really runs
    best_fills: Callable[..., Steps] | None = None  # in place of the estimator of that name
    # In place of `Batch.modelled` and `Kind.restored`, for the rows whose gaps the VAE fills.
    around: Callable[..., Array] | None = None
    centre: Callable[..., Array] | None = None
    lacks: frozenset[Capability] = frozenset()


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]
    stored: Mapping[str, Any] | None = None  # the manifest as it was read, which a copy keeps
    adapter: Adapter = field(default_factory=Adapter)

    def graph(self, name: str) -> OnnxGraph:
        return OnnxGraph(self.files[f"{name}.onnx"], {WEIGHTS: self.files[WEIGHTS]})

    @property
    def has_one_graph(self) -> bool:
        """Whether `elbo` gives every answer, as it does where a backbone is most of the work."""
        return "encode.onnx" not in self.files

    @property
    def capabilities(self) -> frozenset[Capability]:
        schema = self.manifest.data
        has = {
            Capability.GAPS: schema.allows_gaps,
            Capability.DRAWING: not self.has_one_graph,
            Capability.PER_FEATURE: not self.has_one_graph,
            Capability.HISTORY: not schema.rows_stand_alone,
            Capability.COMPLETE: "impute.onnx" in self.files,
            Capability.DRIFT: self.manifest.baseline is not None,
            Capability.REFINE: "refine.onnx" in self.files,
        }
        return frozenset(capability for capability in has if has[capability]) - self.adapter.lacks


def tensor_spans(file: bytes) -> dict[str, tuple[int, int]]:
    """Where each tensor lies in a file of weights. It starts with the length of its JSON header."""
    body = 8 + int.from_bytes(file[:8], "little")
    offsets = {name: entry["data_offsets"] for name, entry in json.loads(file[8:body]).items()}
    return {name: (body + start, body + end) for name, (start, end) in offsets.items()}
