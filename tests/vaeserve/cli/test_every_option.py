"""Each option of each command, typed as a user types it and judged by what it does.

A new option fails the first test until it stands in one of the `LINES`.
"""

import io
import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.main import get_command

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data, photographs
from tests.support.exports import only_the_model
from tests.support.servers import serving, wait_for
from vaeserve._cli.commands import app
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_service import server
from vaeserve_service.settings import ServiceSettings

ROWS = pd.read_csv(FIXTURES / "table.csv")[:60]
AWKWARD = (
    "awkward.csv --separator | --decimal , --header --skip-rows 2 --encoding utf-16 "
    "--missing -200 --keep NA --date-order dmy"
)
WORKBOOK = "book.xlsx --sheet Rows"
READERS = ["score", "encode -o -", "impute -o -", "evaluate --refine 0", "drift", "validate"]
CALIBRATE = "calibrate -o new --device cpu table"
READERS += ["compare table"]
TRAINING = {
    "latent_dim": 3,
    "architecture": "deep",
    "likelihood": "simple",
    "posterior": "full",
    "prior": "normal",
    "contamination": 0.05,
    "objective": "iwae",
    "train_samples": 2,
    "beta": 0.5,
    "epochs": 2,
    "time_limit": 99,
    "batch_size": 16,
    "learning_rate": 0.01,
    "precision": "float32",
    "seed": 3,
    "protect": 3,
}
LIMITS = {
    "max_body_bytes": 9000,
    "max_rows": 9,
    "max_samples": 19,
    "max_refine": 2,
    "max_work": 900,
    "max_reply_values": 990,
}
SERVING = LIMITS | {
    "host": "127.0.0.1",
    "port": 0,
    "device": "cpu",
    "workers": 1,
    "threads": 1,
    "watch": True,
    "access_log": True,
    "root_path": "/vae",
    "trusted_proxies": "127.0.0.1",
    "bind": True,
    "cuda_graphs": True,
    "gpu_memory_mb": 99,
    "max_queue": 7,
    "max_queue_seconds": 0.5,
    "max_bytes_in_flight": 99_000,
    "stall_seconds": 5,
    "stuck_seconds": 50,
    "drain_seconds": 0,
    "shutdown_seconds": 5,
}


def flags(options):
    named = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return " ".join(flag if value is True else f"{flag} {value}" for flag, value in named.items())


# The command, and the call that must give the same columns.
LIKE_PYTHON = {
    "score table plain.csv --samples 3 --seed 2 --per-feature --explain --refine 1": lambda m: (
        m.elbo(ROWS, samples=3, seed=2, per_feature=True, explain=True, refine=1)
    ),
    "encode table plain.csv --refine 2 --seed 2": lambda m: m.encode(ROWS, refine=2, seed=2),
    "impute table plain.csv --draws 2 --samples 256 --seed 2": lambda m: m.impute(
        ROWS, draws=2, samples=256, seed=2
    ),
    "sample table -n 40 --seed 2 --no-gaps": lambda m: m.sample(40, seed=2, gaps=False),
    "sample table -n 40 --seed 2 --temperature 0.5 --mean --given plan=pro --gaps": lambda m: (
        m.sample(40, seed=2, temperature=0.5, mean=True, given={"plan": "pro"}, gaps=True)
    ),
}
TO_A_FILE = "-o out.csv --device cpu"
ONE_OFF = {
    "table": f"train {AWKWARD} -o model {flags(TRAINING)} --hidden 4,4 --device cpu "
    "--ignore visits --column stars=categorical",
    "series": f"train {WORKBOOK} -o model --time time --series pump --window 3 --epochs 1 "
    "--likelihood gaussian",
    "dry run": "train loans.csv --dry-run --two-digit-years past",
    "pictures": "train pictures -o model --image-size 64 --epochs 1 --hidden 2 "
    "--architecture mlp --latent-dim 1",
    "backbone": "train pictures --dry-run --backbone dinov2-small --image-size 300x400",
    "resume": "train image.npy -o image --resume --epochs 40 --hidden 8 --latent-dim 2 "
    "--precision float32 --prior mixture",
    "top": "score table plain.csv --top 2",
    "events": "score series series.csv --events --level 0.5",
    "evaluate": "evaluate table plain.csv --label odd --samples 3 --seed 1 --refine 2 --gap-rows 5 "
    "--json --device cpu",
    "binarize": "evaluate model grey.npy --binarize --refine 0",
    "drift": "drift table plain.csv --level 0.9 --min-shift 0.15 --json --device cpu",
    "validate": "validate table plain.csv --level 0.3 -o out.csv --report out.html --json "
    "--device cpu",
    "rules": "train plain.csv --dry-run --rule age>=18 --find-rules",
    "inspect": "inspect table --json",
    "check": "check table --device cpu --bind --cuda-graphs",
    "serve": f"serve table {flags(SERVING)}",
    "demo": "demo -o table --host 127.0.0.1 --port 0 --device cpu --serve",
}
LINES = [
    *ONE_OFF.values(),
    "score model test --maps maps",  # test_defects.py runs these two
    "evaluate model test --masks truth --level 0.1",
    "impute model rows.csv --fill-times",  # and test_fill_times.py this one
    "train new.csv --start-from model -o child",  # and test_start_from.py this one
    *(f"{CALIBRATE} {file}" for file in (AWKWARD, WORKBOOK)),
    "compare old new rows.csv --label odd --level 0.2 --json --device cpu",  # test_compare.py
    *(f"{line} {TO_A_FILE}" for line in LIKE_PYTHON),
    *(f"{command} table {file}" for command in READERS for file in (AWKWARD, WORKBOOK)),
]


def test_every_option_of_every_command_is_run():
    typed = {(line.split()[0], word) for line in LINES for word in line.split()}
    never_run = [
        f"{name} {option.opts[0]}"
        for name, command in get_command(app).commands.items()
        for option in command.params
        if option.param_type_name == "option" and typed.isdisjoint((name, o) for o in option.opts)
    ]
    assert never_run == []


@pytest.fixture
def say(run):
    """What a line prints. The working folder has pinned bundles, and `ROWS` in plain.csv."""
    for name in ("table", "series"):
        Path(name).symlink_to(FIXTURES / "format2" / name)
    ROWS.assign(odd=ROWS.spend > 60).to_csv("plain.csv", index=False)

    def say(line):
        with only_the_model():
            code, output = run(*line.split())
        assert not code, output.err
        return output.out

    return say


def save_awkwardly(rows):
    rows = rows.assign(joined=pd.to_datetime(rows.joined).dt.strftime("%d/%m/%Y"))
    text = rows.fillna({"age": -200}).to_csv(index=False, sep="|", decimal=",")
    Path("awkward.csv").write_text(f"1|2\n3|4\n{text}", encoding="utf-16")


def save_workbook(rows):
    with pd.ExcelWriter("book.xlsx") as book:
        rows[:9].to_excel(book, sheet_name="Draft", index=False)
        rows.to_excel(book, sheet_name="Rows", index=False)


def test_version(run):
    code, output = run("--version")
    assert (code, output.out) == (0, f"vaeserve {version('vaeserve')}\n")


@pytest.mark.parametrize("command", READERS)
def test_reading_options_give_what_a_plain_file_gives(say, command):
    ROWS.assign(plan=ROWS.plan.mask(ROWS.index == 0, "new")).to_csv("plain.csv", index=False)
    save_workbook(pd.read_csv("plain.csv"))
    save_awkwardly(ROWS.assign(plan=ROWS.plan.mask(ROWS.index == 0, "NA")))
    said = [say(f"{command} table {file}") for file in ("plain.csv", AWKWARD, WORKBOOK)]
    if command.startswith("impute"):  # the other cells come back as they were spelt
        said = [pd.read_csv(io.StringIO(text)).age[ROWS.age.isna()].tolist() for text in said]
    assert said[0]
    assert said == said[:1] * 3


def test_the_same_rows_give_the_same_calibration_however_they_are_saved(say):
    rows = pd.concat([ROWS, ROWS.assign(spend=ROWS.spend.round())], ignore_index=True)
    save_workbook(rows.assign(plan=rows.plan.mask(rows.index == 0, "new")))
    save_awkwardly(rows.assign(plan=rows.plan.mask(rows.index == 0, "NA")))
    said = [say(f"{CALIBRATE} {file}") for file in (AWKWARD, WORKBOOK)]
    assert read_bundle(Path("new")).manifest.id in said[0]
    assert said[0] == said[1]


@pytest.mark.parametrize("line", LIKE_PYTHON, ids=lambda line: line.split()[0])
def test_an_option_does_what_pythons_keyword_does(say, line):
    say(f"{line} {TO_A_FILE}")
    expected = LIKE_PYTHON[line](vaeserve.load("table")).to_frame().select_dtypes("number")
    expected = expected.filter(regex="^(?!log_var)")  # an embedding is the mean alone
    np.testing.assert_allclose(pd.read_csv("out.csv")[list(expected)], expected, atol=0.011)


def test_a_dry_run_with_a_backbone_says_what_p_value_the_pictures_allow(say):
    photographs.saved(photographs.cloth(20), Path("pictures"))
    said = say(ONE_OFF["backbone"])
    assert "300 × 400, or the nearest that dinov2-small takes" in said
    assert "p_value is never below 0.048" in said


def test_training_options_reach_the_model(say):
    save_awkwardly(ROWS.assign(plan=ROWS.plan.replace("pro", "NA")))
    say(ONE_OFF["table"])
    manifest = read_bundle(Path("model")).manifest
    assert (TRAINING | {"hidden": [4, 4]}).items() <= manifest.settings.items()
    columns = {column.name: column for column in manifest.data.columns}
    assert "visits" in manifest.data.ignored
    assert (columns["stars"].type, "NA" in columns["plan"].labels) == ("categorical", True)
    assert columns["age"].gaps == pytest.approx(ROWS.age.isna().mean(), abs=1e-3)


def test_training_on_a_series_in_a_workbook(say):
    save_workbook(data.sensors(1))
    say(ONE_OFF["series"])
    series = read_bundle(Path("model")).manifest.data.series
    assert (series.time, series.key, series.window) == ("time", "pump", 3)


def test_training_on_a_folder_of_pictures_at_another_size(say):
    Path("pictures").mkdir()
    for number, picture in enumerate(data.blobs(10)):
        Image.fromarray(picture).save(f"pictures/{number}.png")
    say(ONE_OFF["pictures"])
    assert read_bundle(Path("model")).manifest.data.shape == (64, 64)


def test_a_dry_run_reads_the_file_by_the_options(say):
    years = pd.Timestamp.now().year + np.arange(2, 30)
    Path("loans.csv").write_text("due\n" + "".join(f"20/01/{year % 100}\n" for year in years))
    assert f"is {years[0] - 100}-01-20" in say(ONE_OFF["dry run"])


def test_resume_goes_on_from_the_checkpoint(say):
    for name in ("image.npy", "format2/image.checkpoint"):
        shutil.copy(FIXTURES / name, ".")
    say(ONE_OFF["resume"])
    assert [path.name for path in Path().glob("image.checkpoint*")] == []  # nor was it set aside
    assert read_bundle(Path("image")).manifest.data.shape == (4, 5)


def test_top_and_events_choose_their_rows(say):
    shutil.copy(FIXTURES / "series.csv", ".")
    assert len(pd.read_csv(io.StringIO(say(ONE_OFF["top"])))) == 2
    p_value = pd.read_csv(io.StringIO(say(ONE_OFF["events"]))).p_value
    assert 0.05 < p_value.max() <= 0.5


def test_evaluate(say):
    figures = json.loads(say(ONE_OFF["evaluate"]))
    counts = [figures[name] for name in ("samples", "gap_rows", "anomalies")]
    assert counts == [3, 5, (ROWS.spend > 60).sum()]
    assert json.loads(say(f"{ONE_OFF['evaluate']} --seed 2"))["elbo"] != figures["elbo"]


def test_binarize_draws_each_pixel(say, trained):
    bundle = trained(
        "bernoulli", data.blobs(20, 4, 5), likelihood="bernoulli", hidden=[4], epochs=1
    )
    Path("model").symlink_to(bundle)
    np.save("grey.npy", data.blobs(20, 4, 5))
    assert say(ONE_OFF["binarize"]) != say(ONE_OFF["binarize"].replace("--binarize", ""))


def test_drift(say):
    drifted = json.loads(say(ONE_OFF["drift"]))
    report = vaeserve.load("table").drift(ROWS, level=0.9, min_shift=0.15)
    assert (drifted["drifted"], drifted["overall"]) == (report.drifted, vars(report.overall))


def test_validate(say):
    rows = {alert["row"] for alert in json.loads(say(ONE_OFF["validate"]))["alerts"]}
    assert rows == set(np.flatnonzero(vaeserve.load("table").elbo(ROWS).p_value <= 0.3))
    assert rows == set(pd.read_csv("out.csv").row - 1)
    assert "plain.csv" in Path("out.html").read_text()


def test_a_dry_run_checks_a_declared_rule(say):
    assert "rule: age >= 18  (" in say(ONE_OFF["rules"])


def test_inspect_and_check(say):
    model = json.loads(say(ONE_OFF["inspect"]))["id"]
    said = dict(line.split(maxsplit=1) for line in say(ONE_OFF["check"]).splitlines())
    assert (said["model"], said["buffers"]) == (model, "bound")
    assert said["device"] == "cpu (it was asked for)"


def test_serving_options_reach_the_settings(say, monkeypatch):
    calls = []
    monkeypatch.setattr(server, "serve", lambda *arguments: calls.append(arguments[:2]))
    say(ONE_OFF["serve"])
    say(ONE_OFF["demo"])
    expected = ServiceSettings(**SERVING), ServiceSettings(port=0, device="cpu")
    assert calls == [([Path("table")], settings) for settings in expected]
    assert SERVING.keys() == ServiceSettings.model_fields.keys() - {"api_key"}


def test_a_server_runs_with_all_of_them():
    with serving(FIXTURES / "format2/table", *flags(SERVING).split()) as running:
        assert running.http.get("/model").json()["limits"] == LIMITS
        assert running.http.get("/openapi.json").json()["servers"] == [{"url": "/vae"}]
        wait_for(lambda: running.events("request"))
