"""Fields made by hand, or learnt from one column of cells."""

from vaeserve_model.data.sets import Table
from vaeserve_model.fields import LabelField, LevelField, NumberField
from vaeserve_training.fields.column import Column
from vaeserve_training.settings import Settings


def field(**known):
    kind = LabelField if known.get("labels") else LevelField if known.get("levels") else NumberField
    return kind(**known)


def learnt(name, cells, conventions):
    """As numbers or as labels, before training has looked any closer."""
    return Column(Table({name: cells}, conventions), name, None, Settings()).plain
