"""A parent's weights, for a table whose columns may have gained or lost labels.

Each input and output of the networks is matched by its column and its label. Nothing that
describes a column is carried over: ranges, frequencies and labels all come from the new rows.
"""

import re
from collections.abc import Iterator

import torch
from torch import Tensor

from vaeserve_model.cells.spelling import Lookup, loose_label
from vaeserve_model.data.kind import Kind
from vaeserve_model.fields import LabelField
from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.likelihoods.flexible import COMPONENTS
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_training.fit.inheriting import weights_of
from vaeserve_training.parent import ParentModel

Slot = tuple[str, str | int]  # a feature's name, and one of its categories or of its values
GAP = -1  # the value that says whether a feature is known

# The weights that take in features, those that also take in gaps, and those that give outputs.
_READS = re.compile(r"encoder\.(network\.)?((layers\.0|skip|stem)\.)?weight")
_READS_GAPS = re.compile(r"(gap_encoder|proposal\.network)\.(layers\.0|skip)\.weight")
_WRITES = re.compile(r"decoder\.((head|skip)\.)?(weight|bias)")


def inherited_weights(
    parent: ParentModel, schema: Kind, likelihood: RowLikelihood
) -> dict[str, Tensor]:
    """The parent's weights, laid out for this `likelihood` of the modelled `schema`."""
    before = parent.schema.modelled
    nothing = torch.full((1, len(before.features)), torch.nan, dtype=torch.float64)
    logistics = parent.made.get("logistics", COMPONENTS)
    old = _Layout(before, RowLikelihood(before, nothing, logistics))
    new, kin = _Layout(schema, likelihood), _Kin(before)
    weights = weights_of(parent)
    for name, weight in list(weights.items()):
        if _READS.fullmatch(name):
            weights[name] = kin.moved(weight.T, old.inputs, new.inputs).T
        elif _READS_GAPS.fullmatch(name):
            weights[name] = kin.moved(weight.T, old.inputs + old.gaps, new.inputs + new.gaps).T
        elif _WRITES.fullmatch(name):
            weights[name] = kin.moved(weight, old.outputs, new.outputs)
    scales = torch.cat([torch.zeros(0), *(weights[name] for name in old.scales)])
    slots = [slot for own in old.scales.values() for slot in own]
    return weights | {name: kin.moved(scales, slots, own) for name, own in new.scales.items()}


class _Layout:
    """What each place in a likelihood's inputs, outputs and learnt scales stands for."""

    def __init__(self, schema: Kind, likelihood: RowLikelihood) -> None:
        self.inputs: list[Slot] = []
        self.outputs: list[Slot] = []
        self.gaps: list[Slot] = []
        self.scales: dict[str, list[Slot]] = {}  # by the name of their weight
        for place, block in enumerate(likelihood.blocks):
            features = [schema.features[index] for index in likelihood.members[place]]
            self.inputs += _slots(features, block.inputs)
            self.outputs += _slots(features, block.outputs)
            self.gaps += [(feature.name, GAP) for feature in features]
            for name, _ in block.named_parameters(f"likelihood.registered.{place}"):
                self.scales[name] = [(feature.name, 0) for feature in features]


def _slots(features: list[Feature], count: int) -> Iterator[Slot]:
    """A block holds the first value of all its features, then the second, and so on."""
    for index in range(count):
        for feature in features:
            yield feature.name, feature.category_names[index] if feature.categories else index


class _Kin:
    """Which of the parent's slots a new one takes after."""

    def __init__(self, schema: Kind) -> None:
        self._labels = {own.name: own.category_names for own in schema.features}
        self._lookups = {name: Lookup(own, loose_label) for name, own in self._labels.items()}
        self._pools = {
            field.name: field.labels[-1]
            for field in schema.fields
            if isinstance(field, LabelField) and field.has_pool
        }

    def moved(self, rows: Tensor, old: list[Slot], new: list[Slot]) -> Tensor:
        """One of the `rows` for each new slot. A slot with no kin starts at zero."""
        places = {slot: place for place, slot in enumerate(old)}
        index = [places.get(self._known(slot), len(old)) for slot in new]
        return torch.cat([rows, rows.new_zeros(1, *rows.shape[1:])])[index]

    def _known(self, slot: Slot) -> Slot:
        """A label as the parent read it: in its own spelling, or as one of the rare ones."""
        name, label = slot
        if not isinstance(label, str) or name not in self._lookups:
            return slot
        if len(found := self._lookups[name].find(label)) == 1:
            return name, self._labels[name][found[0]]
        return name, self._pools.get(name, label)
