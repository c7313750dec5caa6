"""The reading flags: the same on every command, and remembered from training."""

from dataclasses import replace

import pandas as pd
import pytest
from typer.main import get_command

from tests.support import data
from vaeserve._api.training import source_of
from vaeserve._cli.commands import app
from vaeserve_model.bundle.folder import read_bundle, write_bundle

ROWS = data.customers(30, seed=1)
FLAGS = {"skip_rows": 2, "encoding": "utf-16", "decimal": ","}


def test_every_command_that_reads_a_file_has_every_flag():
    wanted = {*FLAGS, "separator", "header", "sheet", "missing", "keep", "date_order"}
    options = {
        name: {o.name for o in own.params} for name, own in get_command(app).commands.items()
    }
    readers = {name for name in options if "data" in options[name]}
    assert readers == options.keys() - {"demo", "serve", "sample", "inspect", "check"}
    assert all(wanted <= options[name] for name in readers)


@pytest.fixture
def remembering(table_bundle, tmp_path):
    def remembering(**flags):
        bundle = read_bundle(table_bundle)
        manifest = bundle.manifest.changed(reading=source_of("a.csv", flags | {"seed": 1}).reading)
        write_bundle(tmp_path / "model", replace(bundle, manifest=manifest, stored=None))
        return tmp_path / "model"

    return remembering


@pytest.mark.parametrize("command", ["score", "encode", "impute"])
def test_trainings_flags_hold_for_a_file_like_its_own(run, remembering, tmp_path, command):
    model = remembering(**FLAGS)
    text = "1;2\n3;4\n" + ROWS.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "alike.csv").write_text(text, encoding="utf-16")
    ROWS.to_csv("plain.csv", index=False)
    alike, plain = (
        run(command, model, f"{name}.csv", "-o", f"{name}.out")[1] for name in ("alike", "plain")
    )
    assert "as in training, with --decimal , --skip-rows 2 --encoding utf-16" in alike.err
    assert not plain.err
    pd.testing.assert_frame_equal(pd.read_csv("alike.out"), pd.read_csv("plain.out"))


def test_a_remembered_flag_takes_no_rows_from_a_clean_file(run, remembering):
    ROWS.drop(columns="customer_id").to_csv("plain.csv", index=False)
    run("score", remembering(skip_rows=2), "plain.csv", "-o", "scores.csv")
    assert len(pd.read_csv("scores.csv")) == len(ROWS)


def test_a_later_file_may_have_its_dates_in_another_order(run, orders_bundle):
    rows = data.orders(20, seed=1)
    rows.to_csv("same.csv", index=False)
    turned = pd.to_datetime(rows.placed, dayfirst=True).dt.strftime("%m/%d/%Y %H:%M")
    rows.assign(placed=turned).to_csv("turned.csv", index=False)
    same = run("score", orders_bundle, "same.csv")[1].out
    assert run("score", orders_bundle, "turned.csv", "--date-order", "mdy")[1].out == same != ""
