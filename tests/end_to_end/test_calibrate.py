"""`calibrate`, from recent rows to the answers of the new bundle."""

import json
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.release.observations import FIXTURES, RUNS
from tests.support import data, photographs
from tests.support.marks import long
from vaeserve import DataWarning, InputError
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations.calibration import recent, scales


@pytest.fixture(scope="module", autouse=True)
def brief_ladders():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scales, "LADDER_ROWS", (100, 100))
        patch.setattr(scales, "MOST_USUAL_ROWS", 50)
        yield


def later(rows, seed):
    """Customers who are a little older."""
    frame = data.customers(rows, seed)
    return frame.assign(age=frame.age + 4)


def calibrated(model, rows):
    """The new model, and its warnings in one text."""
    with warnings.catch_warnings(record=True, action="always") as said:
        return model.calibrated(rows), "\n".join(str(warning.message) for warning in said)


def assert_keeps_its_promise(model, fresh, worth):
    p_values = model.elbo(fresh).p_value
    for level in (0.05, 0.2):
        error = (level * (1 - level) * (1 / worth + 1 / len(p_values))) ** 0.5
        assert np.mean(p_values <= level) == pytest.approx(level, abs=3 * error)


@pytest.fixture(scope="module")
def old(table_bundle):
    return vaeserve.load(table_bundle)


@pytest.fixture(scope="module")
def new(old):
    return old.calibrated(later(2000, 1))  # with no warning


def test_a_batch_that_failed_on_drift_passes_and_wrong_cells_still_alert(old, new):
    fresh = later(2000, 2)
    assert "age" in old.drift(fresh).drifted
    assert not new.drift(fresh).has_drifted
    assert_keeps_its_promise(new, fresh, 2000)
    fresh = fresh[:600].copy()
    fresh.loc[5, "age"], fresh.loc[6, "plan"] = 150, "prro"
    result = new.validate(fresh)
    assert result.passed
    assert {(5, "age"), (6, "plan")} <= {(alert.row, alert.column) for alert in result.alerts}
    assert "at calibration" in new.drift(data.customers(1000, 3)).columns["age"].change


def test_more_rows_reach_lower_p_values(old, new):
    wrong = later(1, 2).assign(age=900)
    assert old.elbo(wrong).p_value == pytest.approx(1 / 121)
    assert new.elbo(wrong).p_value == pytest.approx(1 / 2001)


def test_the_networks_answer_as_before(old, new):
    rows = later(20, 2)
    for ask in (
        lambda model: model.encode(rows),
        lambda model: model.sample(20, seed=1),
        lambda model: model.impute(rows),
    ):
        pd.testing.assert_frame_equal(ask(old).to_frame(), ask(new).to_frame(), check_exact=True)


def test_it_is_saved_and_pickled_with_its_parent_and_nothing_stale(old, new, tmp_path):
    new.save(tmp_path / "new")
    described = new.describe()
    assert described["parent"] == {"id": old.describe()["id"], "method": "calibrate", "rows": 2000}
    assert described["held_out"]["rows"] == 2000
    assert described["id"] != old.describe()["id"]
    assert read_bundle(tmp_path / "new").manifest.id == described["id"]
    assert pickle.loads(pickle.dumps(new)).describe() == described
    assert not (tmp_path / "new" / "report.html").exists()
    assert "2,000 rows" in read_bundle(tmp_path / "new").manifest.verdicts["alerts"].summary


def test_what_has_become_common_no_longer_alerts_and_what_is_rare_still_does(old):
    def changed(seed):
        rows, place = data.customers(1000, seed), np.arange(1000)
        rows.loc[place % 10 == 0, "balance"] = np.nan
        rows.loc[place % 10 == 1, "region"] = "overseas"
        rows.loc[place % 10 == 2, "customer_id"] += "-b"
        rows.loc[place % 100 == 3, "spend"] = np.nan
        return rows

    new, said = calibrated(old, changed(1))
    assert "column 'region' has a new or misspelt label in 10% of the rows" in said
    assert "column 'customer_id' lacks its usual shape in 10%" in said
    result = new.validate(changed(2))
    assert result.passed, result.problems
    assert {alert.column for alert in result.alerts if alert.kind != "unusual"} == {"spend"}
    assert result.alerting_rows < 40
    [problem] = new.validate(changed(2)[:300].assign(balance=np.nan)).problems[:1]
    assert "'balance' is a gap" in problem
    assert "against 10% at calibration" in problem


def test_numbers_past_the_old_range_do_not_hide_wrong_cells(old):
    def older(seed):
        rows = data.customers(800, seed)
        return rows.assign(age=rows.age + 12)

    new, _ = calibrated(old, older(1))
    [age] = (own for own in new.describe()["data"]["columns"] if own["name"] == "age")
    top, fresh = age["grid"]["high"], older(2)
    past = fresh[fresh.age.between(top + 1, top + 6)]
    scores = new.elbo(past)
    np.testing.assert_allclose(scores.elbo, old.elbo(past).elbo, atol=1e-3)
    at_the_end = old.elbo(past.assign(age=top)).anomaly_score
    np.testing.assert_allclose(scores.anomaly_score, at_the_end, atol=1e-3)
    alone = new.elbo(past[:1], explain=True)
    assert alone.anomaly_score == pytest.approx(scores.anomaly_score[0], abs=1e-3)
    assert new.elbo(past[:1].assign(age=top + 40)).p_value <= 0.01


def test_fractions_among_whole_numbers_do_not_hide_wrong_cells(old):
    recent, fresh = (data.customers(500, seed).eval("age = age * 1.01") for seed in (1, 2))
    new, _ = calibrated(old, recent)
    whole = old.elbo(fresh.assign(age=fresh.age.round())).anomaly_score
    within = fresh.age.between(30, 60)
    np.testing.assert_allclose(new.elbo(fresh).anomaly_score[within], whole[within], atol=0.1)
    assert_keeps_its_promise(new, fresh, 500)


def richer(seed):
    rows = data.customers(200, seed)
    return rows.assign(balance=rows.balance + 9000)


def test_rows_that_have_moved_too_far_are_told_of_for_good(old, tmp_path):
    with pytest.warns(DataWarning, match="too far.*'balance'.*--start-from"):
        old.calibrated(richer(1)).save(tmp_path / "new")
    verdict = read_bundle(tmp_path / "new").manifest.verdicts["alerts"]
    assert verdict.grade == "limited"
    assert "'balance'" in verdict.summary


@long
def test_a_second_calibration_is_still_compared_with_training(old):
    far, _ = calibrated(old, richer(1))
    assert "too far" in calibrated(far, richer(2))[1]
    assert calibrated(far, data.customers(300, 2))[1] == ""


@long
def test_a_few_bad_rows_leave_their_check_on(old):
    rows = data.customers(1000, 1)
    rows.loc[::60, "plan"] = "prro"
    new, said = calibrated(old, rows)
    assert "Such rows still alert" in said
    fresh = data.customers(200, 2)
    fresh.loc[5, "age"], fresh.loc[6, "plan"] = 90, "prro"
    assert {5, 6} <= {alert.row for alert in new.validate(fresh).alerts}


@long
def test_the_training_rows_are_recognised(old, series_bundle):
    assert "was trained on" in calibrated(old, data.customers())[1]
    assert "was trained on" in calibrated(vaeserve.load(series_bundle), data.sensors(10))[1]


def test_the_bundle_gives_no_rare_value_away(old, tmp_path):
    rows = data.customers(100, 1)
    rows.loc[0, ["region", "balance"]] = "Rockall", 76543.21
    calibrated(old, pd.concat([rows, *[rows[:1]] * 29]))[0].save(tmp_path / "new")
    stored = (tmp_path / "new" / "manifest.json").read_text()
    assert "rockall" not in stored.lower()
    balance = json.loads(stored)["baseline"]["columns"][old.describe()["columns"].index("balance")]
    assert max(balance["edges"]) < rows.balance.nlargest(5).min() + 0.01
    assert sum(balance["counts"]) == 129


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:99], "at least 100 rows, and got 99"),
        (lambda rows: rows.drop(columns="age"), "the rows lack 'age'"),
        (lambda rows: rows.assign(age=["old"] * 7 + [1] * 193), "row 0, column 'age'"),
        (lambda rows: rows[:0], "no rows"),
    ],
)
def test_rows_that_will_not_do_are_refused(old, spoil, message):
    with pytest.raises(InputError, match=message):
        old.calibrated(spoil(data.customers(200, 1)))


def test_a_long_sorted_file_is_sampled_evenly_however_it_is_cut():
    rows, kept = np.arange(100_000.0)[:, None], []
    for pieces in (1, 37):
        reservoir = recent.Reservoir(2000)
        for piece in np.array_split(rows, pieces):
            reservoir.add(piece, np.asarray)
        kept.append(reservoir.rows[:, 0])
    np.testing.assert_array_equal(*kept)
    assert len(set(kept[0])) == 2000
    np.testing.assert_allclose(np.histogram(kept[0], 4, (0, 100_000))[0], 500, atol=70)


def test_several_series_keep_their_latest_rows(series_bundle, monkeypatch):
    def hotter(seed, start):
        rows = data.sensors(15, seed, start)
        return rows.assign(heat=rows.heat + 1)

    monkeypatch.setattr(recent, "SERIES_ROWS", 1440)
    old, fresh = vaeserve.load(series_bundle), hotter(2, "2024-07-01")
    rows = pd.concat([data.sensors(40, 3), hotter(1, "2024-06-01")]).sort_values(["pump", "time"])
    new, _ = calibrated(old, rows)
    assert new.describe()["parent"]["rows"] == 1440 - 2 * 11
    assert "heat" in old.drift(fresh).drifted
    assert new.validate(fresh).passed
    assert_keeps_its_promise(new, fresh, 1440 / 8)


@long
def test_dimmer_pictures(image_bundle):
    recent, fresh = ((0.7 * data.blobs(400, seed=seed)).astype(np.uint8) for seed in (3, 4))
    old = vaeserve.load(image_bundle)
    new, _ = calibrated(old, recent)
    assert old.drift(fresh).has_drifted
    assert new.validate(fresh).passed
    assert_keeps_its_promise(new, fresh, 400)
    assert new.describe()["surprise_scale"] != old.describe()["surprise_scale"]


def test_dimmer_pictures_with_a_backbone(backbone_bundle, run):
    recent, fresh = ((0.8 * photographs.cloth(100, seed=s)).astype(np.uint8) for s in (1, 2))
    folder = photographs.saved(recent, Path("recent"))
    code, output = run("calibrate", backbone_bundle, folder, "-o", "new")
    assert not code, output.err
    new = vaeserve.load("new")
    assert vaeserve.load(backbone_bundle).drift(fresh).has_drifted
    assert not new.drift(fresh).has_drifted
    assert_keeps_its_promise(new, fresh, 100)
    assert new.elbo(photographs.stained(fresh[:1], 2, 2)).p_value == pytest.approx(1 / 101)


@pytest.mark.filterwarnings("ignore::vaeserve.DataWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "format1/image" else long) for name in RUNS]
)
def test_a_released_bundle_keeps_its_numbers_and_gets_new_p_values(name, run):
    file = RUNS[name][0]
    code, output = run("calibrate", FIXTURES / name, file, "-o", "new")
    assert not code, output.err
    rows = np.load(file) if file.suffix == ".npy" else pd.read_csv(file)
    before, new = vaeserve.load(FIXTURES / name).elbo(rows), vaeserve.load("new")
    after = new.elbo(rows, explain=True)
    np.testing.assert_allclose(after.elbo, before.elbo, rtol=1e-4, atol=1e-4)
    assert np.mean(after.p_value <= 0.5) == pytest.approx(0.5, abs=0.04)
    assert new.validate(rows).passed


def test_the_old_bundle_is_never_written_to(run, tmp_path):
    shutil.copytree(FIXTURES / "format2/table", "old")
    Path("link").symlink_to("old")
    for output in ("old", "link/", "absent/../old", tmp_path / "old" / "inside"):
        code, _ = run("calibrate", "old", FIXTURES / "table.csv", "-o", output)
        assert "would change old" in code
    assert read_bundle(Path("old")).manifest.parent is None


@long
def test_it_needs_no_torch(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from vaeserve._cli import main; main()"
    arguments = [FIXTURES / "format2/table", FIXTURES / "table.csv", "-o", tmp_path / "new"]
    subprocess.run([sys.executable, "-c", script, "calibrate", *arguments], check=True)
