"""`--start-from`, for tables."""

import re
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data
from tests.support.exports import without_refinement
from tests.support.marks import long
from tests.support.runs import recipe_of
from vaeserve._api.training import read_for_training, source_of
from vaeserve_model.bundle.folder import read_bundle, write_bundle
from vaeserve_model.errors import InputError, TrainingError
from vaeserve_training import trainer
from vaeserve_training.fit.loop import Interrupted
from vaeserve_training.parent import ParentModel
from vaeserve_training.reading.preview import preview
from vaeserve_training.report.embeddings import embedding_correlation
from vaeserve_training.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::vaeserve.DataWarning")

NEW = data.customers(seed=1)


def with_label(rows, column, label, count):
    return rows.assign(**{column: rows[column].mask(np.arange(len(rows)) < count, label)})


def untrained(rows, parent, **options):
    """The new model's embeddings and ELBOs of rows, before its first step."""
    recipe = recipe_of(rows, start_from=parent, find_rules=False, **options)
    settings, schema = recipe.settings, recipe.schema
    vae = recipe.build(recipe.design(settings, len(rows)).shaped_like(settings.parent.made))
    recipe.inherit(vae, settings.parent)

    @torch.no_grad()
    def judged(others):
        table = read_for_training(others, {})[1]
        x = torch.from_numpy(schema.feature_map.features(schema.codec.from_data(table)))
        eps = torch.randn(len(x), 8, vae.latent, generator=torch.Generator().manual_seed(0))
        terms = vae(x, eps)
        return terms.q.mean.numpy(), terms.elbo().numpy()

    return judged


def parent_of(rows, bundle, folder, reading=None, **options):
    """A bundle with the columns and options that training on `rows` would give, and no fit."""
    recipe, real = recipe_of(rows, **options), read_bundle(bundle)
    given = recipe.settings.model_dump(mode="json", exclude_unset=True)
    manifest = real.manifest.changed(
        data=recipe.schema, settings=real.manifest.settings | given, reading=reading or {}
    )
    write_bundle(folder, replace(real, manifest=manifest, stored=None))
    return folder


def said(rows, parent, **options):
    settings, table = read_for_training(rows, {"start_from": parent, **options})
    return "\n".join(preview(table, settings))


def test_weights_follow_their_columns_and_labels_to_new_places(table_bundle):
    rows = with_label(with_label(NEW, "plan", "agency", 12), "active", 2, 12)
    rows = rows[rows.region != "isles"].iloc[:, ::-1]
    parent, known = vaeserve.load(table_bundle), rows[20:]

    embeddings, elbos = untrained(rows, table_bundle)(known)

    assert embedding_correlation(parent.encode(known).mean, embeddings) > 0.98
    assert np.median(elbos - parent.elbo(known).elbo) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("version", ["format1", "format2"])
def test_a_released_bundle_gives_its_weights(version):
    folder, rows = FIXTURES / version / "table", pd.read_csv(FIXTURES / "table.csv")

    parent = vaeserve.load(folder)

    embeddings, elbos = untrained(rows, folder, protect=1)(rows)

    assert embedding_correlation(parent.encode(rows).mean, embeddings) > 0.95
    assert np.median(elbos - parent.elbo(rows).elbo) == pytest.approx(0, abs=0.3)


def test_a_column_keeps_its_place_and_its_type_unless_its_cells_forbid_it(table_bundle):
    rows = NEW.assign(age=NEW.age + 0.5, spend=10 * NEW.spend, visits=NEW.visits % 2)
    rows = with_label(rows, "active", 2, 30).rename(columns={"plan": "Plan"}).iloc[:, ::-1]
    rows = rows.assign(Plan=rows.Plan.str.upper())
    before = read_bundle(table_bundle).manifest.data

    after = recipe_of(rows, start_from=table_bundle).schema

    assert (after.names, after.ignored) == (before.names, before.ignored)
    plan = after.names.index("plan")
    assert after.columns[plan].labels == before.columns[plan].labels
    pairs = zip(before.columns, after.columns, strict=True)
    assert {new.name: new.type for old, new in pairs if new.type != old.type} == {
        "active": "ordinal",
        "age": "real",
    }
    assert after.columns[after.names.index("spend")].grid.high == np.sort(rows.spend)[-5]


def test_codes_stay_labels_and_dates_keep_their_order(table_bundle, tmp_path):
    old = pd.DataFrame({"code": ["1", "2", "X"] * 20, "day": ["25/01/2024", "03/02/2024"] * 30})
    new = pd.DataFrame({"code": ["1", "2"] * 30, "day": ["01/03/2024", "02/03/2024"] * 30})

    code, day = recipe_of(
        new, start_from=parent_of(old, table_bundle, tmp_path / "p")
    ).schema.columns

    assert code.labels == ("1", "2")
    assert day.grid.high == pd.Timestamp("2024-03-02").timestamp()


def test_the_parents_flags_need_no_repeating(table_bundle, tmp_path):
    flags = {"ignore": ["visits"], "missing": [-1], "column": {"age": "real"}, "protect": 9}
    parent = parent_of(NEW, table_bundle, tmp_path / "p", {"skip_rows": 1}, **flags)
    (tmp_path / "titled.csv").write_text(f"a,b,c,d,e,f,g,h,i,j\n{NEW.to_csv(index=False)}")
    NEW.drop(columns="visits").assign(age=NEW.age.fillna(-1)).to_csv(
        tmp_path / "b.csv", index=False
    )

    for file in ("titled.csv", "b.csv"):
        schema = recipe_of(tmp_path / file, start_from=parent).schema
        age = schema.columns[schema.names.index("age")]
        assert (age.type, age.protect, age.gaps) == ("real", 9, NEW.age.isna().mean())
        assert "visits" not in schema.names


@pytest.mark.parametrize("flags", [{"decimal": ","}, {"encoding": "latin-1"}, {"skip_rows": 1}])
def test_a_reading_flag_of_the_parents_is_dropped_if_it_misreads(table_bundle, tmp_path, flags):
    rows, file = NEW[:100].replace({"north": "nörth"}), tmp_path / "plain.csv"
    parent = parent_of(rows, table_bundle, tmp_path / "p", flags, find_rules=False)
    rows.to_csv(file, index=False)

    settings, table = read_for_training(file, {"start_from": parent})

    read = settings.parent.schema.codec.from_data
    np.testing.assert_array_equal(read(table), read(read_for_training(rows, {})[1]))
    assert not source_of(file, {}, settings.parent).reading


def test_rules_are_checked_again(table_bundle, tmp_path):
    random = np.random.default_rng(0)
    old = pd.DataFrame(random.uniform(1, 50, (400, 3)).round(2), columns=["fare", "tip", "miles"])
    old = old.assign(total=(old.fare + old.tip).round(2))
    parent = parent_of(old, table_bundle, tmp_path / "p", rule=["miles <= 50", "tip >= 1"])
    new = old.assign(miles=10 * old.miles, total=(old.total * random.uniform(0.5, 2, 400)).round(2))

    lines = said(new, parent)

    assert [rule.text for rule in recipe_of(new, start_from=parent).schema.rules] == ["tip >= 1"]
    assert re.search(r"Dropped rule: miles <= 50  \(it is broken by \d+ of 400 rows", lines)
    assert "Dropped rule: total == fare + tip" in lines
    assert len(recipe_of(old[:12], start_from=parent, protect=1).schema.rules) == 3


def test_no_row_that_trained_the_parent_calibrates_an_appended_file(table_bundle):
    old = data.customers()
    trained = recipe_of(old, find_rules=False).split().training
    rows = with_label(pd.concat([NEW[:600], old], ignore_index=True), "plan", "agency", 12)

    split = recipe_of(rows.iloc[:, ::-1], start_from=table_bundle, find_rules=False).split()

    assert len(split.calibration) == 180
    assert not np.isin(split.calibration - 600, trained).any()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (NEW.rename(columns={"age": "years"}), {}, "lacks 'age', and adds 'years'"),
        (NEW.assign(extra=1), {}, "adds 'extra'; use --ignore"),
        (NEW.assign(age=np.nan), {}, "needs the column 'age', and cannot use it: it has no values"),
        (NEW.assign(age="old"), {}, "column 'age': 'old' is not a number"),
        (NEW.assign(plan=None), {}, "'plan', and cannot use it: it has no values"),
        (data.blobs(20), {}, "a table of 9 columns, and was given pictures"),
        (NEW, {"ignore": ["age"]}, "--ignore names 'age', which the model of --start-from needs"),
        (NEW, {"column": {"customer_id": "categorical"}}, "--start-from left out"),
        (NEW, {"latent_dim": 3}, "--latent-dim cannot be 3, since .* were trained with 9"),
        (NEW, {"time": "age"}, "--time cannot be .* were trained with none"),
    ],
)
def test_what_does_not_fit_the_weights_is_refused(table_bundle, rows, options, message):
    with pytest.raises(InputError, match=message):
        recipe_of(rows, start_from=table_bundle, **options)


def test_an_added_column_may_be_ignored_and_a_flag_may_agree(table_bundle):
    lines = said(NEW.assign(extra=1), table_bundle, ignore=["extra"], latent_dim=9)
    assert "9 of 11 columns in use" in lines


def test_networks_of_the_users_own_are_refused(table_bundle):
    bundle = read_bundle(table_bundle)
    manifest = bundle.manifest.changed(settings={"architecture": "exported"})
    with pytest.raises(InputError, match="train them further yourself"):
        ParentModel(replace(bundle, manifest=manifest)).settings(Settings())


def test_the_parent_is_never_written_over(table_bundle, tmp_path):
    vaeserve.load(table_bundle).save(tmp_path / "old")
    (tmp_path / "link").symlink_to("old")
    before = sorted((tmp_path / "old").iterdir())

    for output in ("old", "link", "old/inner"):
        with pytest.raises(InputError, match="is to stay as it is"):
            vaeserve.train(NEW, tmp_path / output, start_from=tmp_path / "old")

    assert sorted((tmp_path / "old").iterdir()) == before


def test_the_correlation_is_the_mean_over_active_latents_with_no_rotation():
    random = np.random.default_rng(0)
    before = random.normal(size=(200, 3)) * [1, 2, 0.01]
    after = before + random.normal(size=(200, 3))
    each = [np.corrcoef(before[:, at], after[:, at])[0, 1] for at in (0, 1)]

    assert embedding_correlation(before, after) == pytest.approx(np.mean(each))
    assert embedding_correlation(before, -before) == pytest.approx(-1)
    assert embedding_correlation(0 * before, after) is None


def test_the_command_writes_a_child_that_protects_its_own_rows(run, table_bundle, tmp_path):
    rows = with_label(NEW[NEW.region != "isles"], "region", "isles", 4)
    rows = with_label(rows.assign(spend=(1.2 * rows.spend).round(2)), "plan", "agency", 40)
    rows.to_csv("new.csv", index=False)
    parent = vaeserve.load(table_bundle)

    with without_refinement():
        status, output = run(
            "train", "new.csv", "--start-from", table_bundle, "-o", "child", "--epochs", 20
        )

    child, manifest = vaeserve.load("child"), read_bundle(tmp_path / "child").manifest
    assert not status
    assert "Column 'plan' gains 'agency'" in output.err
    assert f"Parent: {parent.describe()['id']}; this model is that one, trained" in output.err
    assert (manifest.parent.method, manifest.parent.rows) == ("start-from", len(rows))
    measured = embedding_correlation(parent.encode(rows).mean, child.encode(rows).mean)
    assert manifest.parent.embedding_correlation == pytest.approx(measured, abs=1e-3)
    assert measured > 0.9
    assert child.elbo(rows[:40]).elbo.mean() > parent.elbo(rows[:40]).elbo.mean() + 10
    assert manifest.evidence.leak_tests
    samples = child.sample(5000, seed=0).to_frame()
    assert "agency" in set(samples.plan)
    assert samples.spend.max() <= np.sort(rows.spend)[-5]
    whole = b"".join(path.read_bytes() for path in (tmp_path / "child").iterdir())
    assert b"isles" not in whole + samples.to_csv().encode()
    assert str(table_bundle.parent).encode() not in whole
    assert manifest.parent.id in (tmp_path / "child" / "report.html").read_text()


@long
def test_an_interrupted_run_resumes_from_its_own_parent_alone(table_bundle, tmp_path):
    options = {"start_from": vaeserve.load(table_bundle), "epochs": 3}
    settings, table = read_for_training(NEW, options)
    (stop := threading.Event()).set()
    with pytest.raises(Interrupted):
        trainer.train(table, tmp_path / "broken", settings, stop=stop)

    with pytest.raises(TrainingError, match="cannot resume"):
        vaeserve.train(NEW, tmp_path / "broken", resume=True, epochs=3)
    resumed = vaeserve.train(NEW, tmp_path / "broken", resume=True, progress=False, **options)

    unbroken = vaeserve.train(NEW, progress=False, **options)
    assert resumed.describe()["id"] == unbroken.describe()["id"]
