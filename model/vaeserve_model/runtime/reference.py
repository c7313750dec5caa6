"""Inputs to each graph with torch's answers, and the check that a device gives the same."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from vaeserve_model.errors import first_line
from vaeserve_model.runtime.sessions import Session
from vaeserve_model.types import Fields

TOLERANCE = 2e-3  # relative to the value, or to the usual size of its column if that is more
# A draw, a likeliest category, or a rounded value that a moment is summed over, may tip either way
# on a rounding error. But only a few may.
TIPPING = {
    ("sample", "x"),
    ("decode", "x"),
    ("decode", "parameters"),
    ("impute", "filled"),
    ("impute", "candidates"),
    ("gaps", "gaps"),
}


@dataclass(frozen=True)
class Case:
    graph: str
    inputs: Fields = field(default_factory=dict)
    outputs: Fields = field(default_factory=dict)


def pack(cases: Iterable[Case]) -> bytes:
    arrays = {
        f"{case.graph}/{number}/{side}/{name}": array
        for number, case in enumerate(cases)
        for side, fields in (("inputs", case.inputs), ("outputs", case.outputs))
        for name, array in fields.items()
    }
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(data: bytes) -> list[Case]:
    cases: dict[str, Case] = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        for key, array in arrays.items():
            graph, number, side, name = key.split("/")
            getattr(cases.setdefault(number, Case(graph)), side)[name] = array
    return list(cases.values())


def disagreement(sessions: Mapping[str, Session], cases: Iterable[Case]) -> str | None:
    """The first answer that differs from torch's, in words."""
    for case in cases:
        try:
            outputs = sessions[case.graph].run(case.inputs)
        except Exception as error:  # onnxruntime's errors share no other base
            return f"the {case.graph} graph does not run: {first_line(error)}"
        for name, expected in case.outputs.items():
            if outputs[name].shape != expected.shape:
                return f"{name} of the {case.graph} graph has the wrong shape"
            size = np.maximum(np.abs(expected), np.abs(expected).mean(0))
            slack = TOLERANCE * (size + _absolute_floor(case, name))
            wrong = ~(np.abs(outputs[name] - expected) <= slack)
            tips = (case.graph, name.partition(".")[0]) in TIPPING
            allowed = 1 + wrong.size // 100 if tips else 0
            if wrong.sum() > allowed or not np.isfinite(outputs[name]).all():
                place = wrong.argmax()
                got, wanted = outputs[name].flat[place], expected.flat[place]
                return (
                    f"{name} of the {case.graph} graph is {got:.6g} where torch gave {wanted:.6g}"
                )
    return None


def _absolute_floor(case: Case, name: str) -> float:
    """Nats and latents are of order one; the data's own units may be of any size.

    onnxruntime's sigmoid is good to 1e-7 and no better, however small the probability.
    """
    in_data_units = case.graph == "decode" or name in ("x", "candidates", "filled", "next_average")
    return max(1e-3, float(np.abs(case.outputs[name]).max()) * 0.01) if in_data_units else 1.0
