"""Rows for a report to show. They are modelled rows, so those of a series are its windows."""

from vaeserve_model.operations import Decode, Encode, Sample
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields


def sampled(runtime: Runtime, count: int, gaps: bool = False) -> Fields:
    sample = Sample(n=count, seed=0, gaps=gaps)
    return sample.finished(sample.modelled_rows(runtime, sample.blank_rows()))


def decoded(runtime: Runtime, z: Array) -> Array:
    return finish(Decode().modelled_rows(runtime, z))["x"]


def reconstructed(runtime: Runtime, rows: Array) -> Array:
    return decoded(runtime, Encode().run_modelled(runtime, rows)["mean"])
