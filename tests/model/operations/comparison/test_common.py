"""Which likelihoods can be compared, as told from the bundles."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.data.batch import Batch
from vaeserve_model.fields import LabelField, NumberField
from vaeserve_model.fields.features import Grid, Traits
from vaeserve_model.fields.notation import Notation
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.manifest import WEIGHTS
from vaeserve_model.operations.comparison.common import Common
from vaeserve_model.operations.comparison.scoring import Scoring

TABLE, SERIES, IMAGE = (read_bundle(FIXTURES / "format2" / n) for n in ("table", "series", "image"))
COLUMNS = {column.name: column for column in TABLE.manifest.data.columns}
SPEND, JOINED = COLUMNS["spend"], COLUMNS["joined"]


def with_schema(bundle, **changes):
    schema = bundle.manifest.data.changed(**changes)
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"data": schema}))


def with_column(bundle, column):
    columns = [column if own.name == column.name else own for own in bundle.manifest.data.columns]
    return with_schema(bundle, columns=columns)


def with_series(bundle, **changes):
    return with_schema(bundle, series=bundle.manifest.data.series.changed(**changes))


def dated(**changes):
    return JOINED.changed(calendar=JOINED.calendar.changed(**changes))


@pytest.mark.parametrize(
    "column",
    [
        SPEND.changed(type="real", grid=SPEND.grid.changed(high=9000)),
        SPEND.changed(grid=None),
        COLUMNS["age"].changed(type="count"),
        NumberField(name="stars", type="integer", decimals=0, grid=Grid(low=1, high=5, step=1)),
        COLUMNS["plan"].changed(labels=["basic", "max", "(rare)"], has_pool=True),
        dated(parts=JOINED.calendar.parts | {"week": Grid(low=3000, high=3050, step=1)}),
    ],
)
def test_what_a_later_training_changes_is_compared(column):
    assert Common.of(TABLE, with_column(TABLE, column)) == Common(frozenset(COLUMNS))


@pytest.mark.parametrize(
    ("column", "why"),
    [
        (SPEND.changed(grid=SPEND.grid.changed(step=0.5)), "different steps"),
        (SPEND.changed(decimals=None), "different steps"),
        (SPEND.changed(type="zero-inflated", traits=Traits(hurdle=True)), "zeros"),
        (dated(parts={"month": Grid(low=1, high=12, step=1)}), "other parts"),
    ],
)
def test_a_column_that_they_measure_more_or_less_finely_is_left_out(column, why):
    common = Common.of(TABLE, with_column(TABLE, column))
    assert common.columns == COLUMNS.keys() - {column.name}
    assert common.left_out.startswith(repr(column.name))
    assert why in common.left_out


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (TABLE, with_schema(TABLE, columns=[*COLUMNS.values()][1:]), "the old one models 'plan'"),
        (TABLE, with_column(TABLE, COLUMNS["age"].changed(type="real")), "new one the density"),
        (
            TABLE,
            with_column(TABLE, LabelField(name="stars", type="binary", labels=["a", "b"])),
            "probability of a label",
        ),
        (
            TABLE,
            with_column(
                TABLE, SPEND.changed(notation=Notation(unit="$", positive="$#", negative="-$#"))
            ),
            "a number in $",
        ),
        (TABLE, SERIES, "single rows"),
        (SERIES, with_series(SERIES, window=99), "windows of 99 steps"),
        (SERIES, with_series(SERIES, changes={"level": Change(memory=0)}), "whose changes"),
        (IMAGE, with_schema(IMAGE, shape=(9, 9)), "9 × 9"),
        (IMAGE, with_schema(IMAGE, likelihood="gaussian", traits=Traits()), "new one gaussian"),
        (IMAGE, with_schema(IMAGE, grey_range=(0, 4095)), "different pixels"),
    ],
)
def test_other_units_or_columns_are_refused(old, new, why):
    assert why in Common.of(old, new).refusal
    assert Common.of(new, old).refusal


def test_a_backbone_is_known_by_its_weights(backbone_bundle):
    bundle = read_bundle(backbone_bundle)
    weights = bundle.files[WEIGHTS]

    def altered(place):
        changed = weights[:place] + bytes([weights[place] ^ 1]) + weights[place + 1 :]
        return replace(bundle, files={**bundle.files, WEIGHTS: changed})

    tensors = load(weights)
    frozen, trained = (
        weights.index(tensors[name].tobytes())
        for name in ("backbone/weights", "encoder.head.weight")
    )
    assert "different weights" in Common.of(bundle, altered(frozen)).refusal
    assert Common.of(bundle, altered(trained)) == Common()


def test_a_label_that_the_other_model_pools_counts_as_some_other_label(table_bundle):
    model, rows = vaeserve.load(table_bundle), data.customers(2000, seed=5)
    rows = rows[rows.region == "isles"]
    pooled = LabelField(
        name="region", type="categorical", labels=["north", "south", "(rare)"], has_pool=True
    )
    other, runtime = with_column(model._bundle, pooled), model._runtime
    scoring = Scoring(runtime, other.manifest.data, Common.of(model._bundle, other))
    records = rows[list(runtime.schema.names)].replace({np.nan: None}).to_numpy().tolist()
    scoring.add(Batch(runtime.rows.from_records(records)))
    rest = model.elbo(rows.assign(region=None), samples=64).log_likelihood
    share = np.mean(data.customers().region == "isles")
    assert np.mean(scoring.fields()["fit"] - rest) == pytest.approx(np.log(share), abs=0.4)
