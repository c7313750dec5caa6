"""Inputs to each graph with torch's answers, and the check that a device gives the same."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import InputError, first_line
from vaeserve_model.runtime.sessions import Session
from vaeserve_model.types import Array, Fields

# For what a network computes, whose layers may lose four of float32's seven digits. It is relative
# to the value, or to the usual size of its column if that is more.
TOLERANCE = 2e-3
# Rounding errors fall both ways, so a sum of n terms is off by about sqrt(n) times float32's
# precision, relative to the terms' total size (Higham and Mary, 2019). Four times that is allowed.
ROUNDING = 4 * float(np.finfo(np.float32).eps)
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
READING = "reading"  # in the place of a graph's name
MOST_READ_ROWS = 16


@dataclass(frozen=True)
class Case:
    graph: str
    inputs: Fields = field(default_factory=dict)
    outputs: Fields = field(default_factory=dict)


def pack(cases: Iterable[Case], schema: Kind, rows: Array | None) -> bytes:
    """`rows` are made-up ones, which are stored as JSON with the features that they become."""
    if rows is not None:
        records = json.dumps(schema.codec.to_objects(rows).tolist())
        read = {"x": _features(schema, records)}
        cases = [*cases, Case(READING, {"records": np.array(records)}, read)]
    arrays = {
        f"{case.graph}/{number}/{side}/{name}": array
        for number, case in enumerate(cases)
        for side, fields in (("inputs", case.inputs), ("outputs", case.outputs))
        for name, array in fields.items()
    }
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(data: bytes, reading: bool = False) -> list[Case]:
    """The cases of the graphs, or else those of `reading` rows."""
    cases: dict[str, Case] = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        for key in arrays:
            graph, number, side, name = key.split("/")
            if (graph == READING) == reading:
                getattr(cases.setdefault(number, Case(graph)), side)[name] = arrays[key]
    return list(cases.values())


def misreading(schema: Kind, data: bytes) -> str | None:
    """In words, if rows no longer become the features that they did when the bundle was made."""
    for case in unpack(data, reading=True):
        try:
            now, then = _features(schema, str(case.inputs["records"])), case.outputs["x"]
        except InputError as error:
            return f"its own example cannot be read ({error})"
        if now.shape != then.shape or not np.allclose(now, then, 1e-9, 1e-9, equal_nan=True):
            return "its own example no longer becomes the same features"
    return None


def _features(schema: Kind, records: str) -> Array:
    batch = schema.batch(schema.codec.from_records(json.loads(records)))
    return schema.modelled.feature_map.features(batch.modelled(slice(-MOST_READ_ROWS, None)))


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
            wrong = ~(np.abs(outputs[name] - expected) <= _slack(case, name))
            tips = (case.graph, name.partition(".")[0]) in TIPPING
            allowed = 1 + wrong.size // 100 if tips else 0
            if wrong.sum() > allowed or not np.isfinite(outputs[name]).all():
                place = wrong.argmax()
                got, wanted = outputs[name].flat[place], expected.flat[place]
                return (
                    f"{name} of the {case.graph} graph is {got:.6g} where torch gave {wanted:.6g}"
                )
    return None


def _slack(case: Case, name: str) -> Array:
    """How far rounding can move each value of an output."""
    size = np.abs(case.outputs[name], dtype=np.float64)
    slack: Array = TOLERANCE * (np.maximum(size, size.mean(0)) + _absolute_floor(case, name))
    if name == "variance":  # a standard deviation can move as far as the values that it is of
        slack += (size**0.5 + _elbo_rounding(case)) ** 2 - size
    return slack


def _elbo_rounding(case: Case) -> Array:
    """In nats. It is tiny beside a picture's ELBO, but not beside the gap between two draws."""
    features = case.inputs["x"].shape[1]
    sizes = (np.abs(case.outputs[name], dtype=np.float64) for name in ("reconstruction", "kl"))
    total = features + sum(sizes)  # terms that cancel are of about a nat for each feature
    # The error of adding the terms up, and their own errors, which mostly cancel.
    rounding: Array = total * (ROUNDING * features**0.5 + TOLERANCE / features**0.5)
    return rounding


def _absolute_floor(case: Case, name: str) -> float:
    """Nats and latents are of order one; the data's own units may be of any size.

    onnxruntime's sigmoid is good to 1e-7 and no better, however small the probability.
    """
    in_data_units = case.graph == "decode" or name in ("x", "candidates", "filled", "next_average")
    return max(1e-3, float(np.abs(case.outputs[name]).max()) * 0.01) if in_data_units else 1.0
