"""Fields made by hand, or learnt from one column of cells."""

import pyarrow as pa

from vaeserve._api.training import read_for_training
from vaeserve_model.data.sets import Table
from vaeserve_model.fields import LabelField, LevelField, NumberField
from vaeserve_model.kinds import TableKind
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.fields.column import Column
from vaeserve_training.settings import Settings


def field(**known):
    kind = LabelField if known.get("labels") else LevelField if known.get("levels") else NumberField
    return kind(**known)


def learnt(name, cells, conventions):
    """As numbers or as labels, before training has looked any closer."""
    return Column(Table({name: cells}, conventions), name, None, Settings()).plain


def schema_of(columns, **options):
    """What training makes of some named columns, and their matrix. By default, it hides nothing."""
    settings, table = read_for_training(pa.table(columns), {"protect": 1} | options)
    schema = TableKind(**table_of(decide(table, settings), settings))
    return schema, schema.codec.from_data(table)
