"""Going on from a model of a series: what is kept, learnt anew, held out and refused."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch

import vaeserve
from tests.support import data
from tests.support.exports import only_the_model
from tests.support.marks import long
from tests.support.runs import recipe_of
from vaeserve._api.call import in_memory
from vaeserve._files import ReadOptions
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.manifest import ROLES
from vaeserve_model.operations.encode import Encode
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.parent import ParentModel
from vaeserve_training.recipes import recipe_for
from vaeserve_training.settings import Settings

ROWS, DAY = data.sensors(30), 96
OPTIONS = {"time": "time", "series": "pump", "window": 12}


@pytest.fixture
def quick(series_bundle, monkeypatch):
    """Fitting the fills takes most of the time of reading a series."""
    fills = read_bundle(series_bundle).manifest.data.series.fills
    monkeypatch.setattr("vaeserve_training.recipes.series.recipe.fitted_fills", lambda *_: fills)


@pytest.fixture
def after(series_bundle, quick):
    """`after(recipe, rows)` is a recipe that goes on from the other's bundle, bar its weights."""
    bundle = read_bundle(series_bundle)

    def after(recipe, rows, **options):
        manifest = bundle.manifest.changed(data=recipe.schema)
        parent = ParentModel(replace(bundle, manifest=manifest, files=recipe.dataset.files()))
        child = recipe_for(in_memory(rows, ReadOptions()), parent.settings(Settings(**options)))
        child.split()
        return child

    return after


def seen_by(recipe, rows, *parts):
    """The labels of all the rows in the windows of some parts of its split."""
    timeline, split = recipe.dataset.timeline, recipe.dataset.split
    ranks = timeline.ranks[np.concatenate([getattr(split, part) for part in parts])]
    reach = timeline.history(timeline.order[ranks])
    seen = np.concatenate([np.arange(a - n, a + 1) for a, n in zip(ranks, reach, strict=True)])
    return set(rows.index[timeline.order[seen]])


@pytest.mark.parametrize(
    "later",
    [
        ROWS[: 20 * DAY],
        ROWS[: 10 * DAY + 20],
        ROWS[5 * DAY : 15 * DAY],
        ROWS[: 20 * DAY].sample(frac=1, random_state=0),
        ROWS[: 20 * DAY].query("pump == 'west'"),
    ],
    ids=["appended", "barely longer", "rolled on", "shuffled", "one pump"],
)
def test_no_row_that_trained_an_earlier_model_is_held_out(after, later):
    files = ROWS[: 10 * DAY], later, ROWS.loc[later.index.min() :][lambda r: r.pump == "west"]
    recipe, trained = recipe_of(files[0], **OPTIONS), set()
    for seed, (before, rows) in enumerate(pairwise(files), 1):
        trained |= set(before.index[recipe.dataset.split.training])
        recipe = after(recipe, rows, seed=seed)
        split = recipe.dataset.split
        assert not trained & set(rows.index[np.r_[split.validation, split.calibration]])
        assert min(len(split.validation), len(split.calibration)) > 0.07 * len(rows)
        held_out = seen_by(recipe, rows, "validation", "calibration")
        assert not held_out & seen_by(recipe, rows, "training")


def test_the_last_rows_of_many_short_series_are_not_taken_for_new_ones(after):
    fleet = ROWS.assign(pump=[f"pump {row // 96 * 2 + row % 2}" for row in ROWS.index])
    parent = recipe_of(fleet, **OPTIONS)
    split = after(parent, fleet, seed=1).dataset.split
    assert not np.isin(
        np.r_[split.validation, split.calibration], parent.dataset.split.training
    ).any()


def test_the_notes_of_the_split_hold_no_rare_name_and_no_extreme_time(quick):
    rows = ROWS[: 2 * DAY].copy()
    rows.loc[[50, 52], "pump"] = "secret"
    recipe = recipe_of(rows, **OPTIONS | {"window": 1})
    notes, times = recipe.dataset.files()[ROLES].decode(), np.unique(recipe.dataset.timeline.times)
    assert "secret" not in notes
    assert str(times[-5]) in notes
    assert not any(str(time) in notes for time in (*times[:4], *times[-4:]))


def test_the_layout_is_kept_and_each_series_own_level_is_learnt_anew(after):
    def metered(rows):
        return rows.assign(meter=rows.groupby("pump").flow.cumsum())

    parent = recipe_of(metered(ROWS[: 10 * DAY]), **OPTIONS)
    added = ROWS[ROWS.pump == "west"].assign(pump="north", heat=lambda rows: rows.heat + 20)
    rows = metered(pd.concat([ROWS, added]))
    rows["flow"] += np.arange(len(rows)) % (30 * DAY) / 50
    fresh, child = (own.schema for own in (recipe_of(rows, **OPTIONS), after(parent, rows)))
    assert (fresh.series.cycles, "flow" in fresh.series.changes) == (("week", "day"), True)
    assert child.modelled.names == parent.schema.modelled.names
    assert child.series.jitter == parent.schema.series.jitter
    assert child.columns[1].labels == ("east", "north", "west")
    assert child.series.changes["heat"].usual == pytest.approx(rows.groupby("pump").heat.mean())


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (ROWS[ROWS.index % 4 < 2], {}, "'time' goes in steps of 1 hour, and .* of 30 minutes"),
        (ROWS.assign(time=ROWS.index // 2 * 1800), {}, "'time' goes in steps of 1800, and"),
        (ROWS[:30], {}, "windows of 12, and the series is too short"),
        (ROWS, {"window": 24}, "--window cannot be 24"),
        (ROWS, {"series": "flow"}, "--series cannot be"),
        (ROWS.rename(columns={"heat": "warmth"}), {}, "lacks 'heat', and adds 'warmth'"),
        (ROWS.assign(heat=ROWS.heat.where(ROWS.index % 80 < 2)), {}, "'heat' by its changes"),
    ],
)
def test_other_data_is_refused_by_name(series_bundle, rows, options, said):
    with pytest.raises(vaeserve.InputError, match=said):
        recipe_of(rows, start_from=series_bundle, **options)


def test_the_networks_start_where_the_parents_ended(series_bundle, quick):
    recipe = recipe_of(data.sensors(40), start_from=series_bundle)
    parent, dataset = recipe.settings.parent, recipe.dataset
    vae = recipe.build(recipe.design(recipe.settings, len(dataset)).shaped_like(parent.made))
    recipe.inherit(vae, parent)
    index = dataset.split.calibration
    before = Encode().run_modelled(Runtime(parent.bundle, DeviceSettings()), dataset.rows(index))
    now = vae.encode(vae.likelihood.observe(torch.from_numpy(dataset.features(index))))
    np.testing.assert_allclose(now.mean.detach(), before["mean"], atol=1e-4)


@long
@pytest.mark.filterwarnings("ignore:column .pump. has a label that training never saw")
def test_a_new_pump_and_a_new_level_become_ordinary(series_bundle):
    def moved(rows):
        return rows.assign(flow=rows.flow + 3, pump=rows.pump.replace("west", "north"))

    fresh = moved(data.sensors(60, seed=2, start="2024-07-01"))
    with only_the_model():
        rows = moved(data.sensors(40, seed=1, start="2024-05-01"))
        model = vaeserve.train(rows, start_from=series_bundle, progress=False)
    assert np.mean(vaeserve.load(series_bundle).elbo(fresh).p_value <= 0.05) > 0.5
    assert 0.02 < np.mean(model.elbo(fresh).p_value <= 0.05) < 0.1
    assert model.describe()["parent"]["embedding_correlation"] > 0.8
