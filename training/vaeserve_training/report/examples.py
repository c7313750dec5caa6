"""Rows for a report to show. They are modelled rows, so those of a series are its windows."""

from vaeserve_model.data.signature import Signature
from vaeserve_model.estimators.redrawing import RulesNotKeptError
from vaeserve_model.operations import Decode, Sample
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields


class _Unruled(Sample):
    def _keeper(self, model: Signature) -> None:
        return None


def sampled(runtime: Runtime, count: int, gaps: bool = False) -> Fields:
    """A model that cannot keep its rules is still examined, on its draws as they come."""

    def by(kind: type[Sample]) -> Fields:
        sample = kind(n=count, seed=0, gaps=gaps)
        return sample.finished(sample.modelled_rows(runtime, sample.blank_rows()))

    try:
        return by(Sample)
    except RulesNotKeptError:
        return by(_Unruled)


def decoded(runtime: Runtime, z: Array) -> Array:
    return finish(Decode().modelled_rows(runtime, z))["x"]
