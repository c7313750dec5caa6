import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vaeserve
from tests.support import data
from tests.support.exports import only_the_model
from vaeserve._api.training import read_for_training
from vaeserve._cli import streaming
from vaeserve_model.kinds import TableKind
from vaeserve_training.fields.choosing import decide, table_of


def test_help_imports_nothing_heavy():
    script = "import sys, vaeserve._cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "fastapi", "httpx", "torch"} & set(loaded)


def test_train_says_what_it_decided_and_any_dialect_gives_the_same_rows(run, tmp_path):
    frame = data.customers(150)
    frame.to_csv("clean.csv", index=False)
    saved = frame.to_csv(index=False, sep=";", decimal=",", na_rep="?", lineterminator="\r\n")
    (tmp_path / "saved.csv").write_text(f"Customers\r\n\r\n{saved};;\r\n", encoding="utf-8-sig")
    frame.to_parquet("typed.parquet")
    flags = ["--epochs", 2, "--ignore", "visits", "--column", "age=real", "--hidden", "8,8"]
    with only_the_model():
        code, output = run("train", "saved.csv", "-o", "model", *flags)
    assert not code
    trained = TableKind(**json.loads(run("inspect", "model", "--json")[1].out)["data"])
    matrices = []
    for name in ("clean.csv", "saved.csv", "typed.parquet"):
        settings, table = read_for_training(name, {"ignore": ["visits"], "column": {"age": "real"}})
        assert TableKind(**table_of(decide(table, settings), settings)) == trained
        matrices.append(trained.codec.from_data(table))
        np.testing.assert_array_equal(matrices[-1], matrices[0])
    decided = {line.split()[0]: line for line in output.err.splitlines()}
    assert "identifier" in decided["customer_id"]
    assert "--ignore" in decided["visits"]
    assert "real" in decided["age"]
    assert "active latents" in output.err
    assert sorted(path.name for path in tmp_path.glob("*model*")) == ["model"]


def test_a_word_among_numbers_is_refused_until_the_column_is_called_categorical(tmp_path):
    (path := tmp_path / "rooms.csv").write_text("rooms,floor\n" + "1,4\n2,5\n" * 20 + "3+,6\n")

    def decided(**options):
        settings, table = read_for_training(path, options)
        return decide(table, settings)

    with pytest.raises(vaeserve.InputError, match=r"line 42.*'3\+'.*--missing.*--column 'rooms="):
        decided()
    rooms, floor = decided(column={"Rooms": "categorical", "floor": "categorical"}, protect=1)
    assert (rooms.column.labels, floor.column.levels) == (("1", "2", "3+"), (4, 5, 6))


def test_score_keeps_order_and_identifiers_and_matches_the_model(run, table_bundle, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 32)
    frame = data.customers(100, seed=4).assign(elbo="old")
    frame.loc[3, "customer_id"] = "=1+1"
    frame.to_csv("rows.csv", index=False)
    assert not run("score", table_bundle, "rows.csv", "-o", "out.csv", "--samples", 8, "--explain")[
        0
    ]
    scored = pd.read_csv("out.csv")
    expected = vaeserve.load(table_bundle).elbo(frame, samples=8, explain=True)
    for field in ("elbo", "reconstruction", "kl", "std_error", "log_likelihood", "p_value"):
        assert scored[field].to_numpy() == pytest.approx(getattr(expected, field), abs=1e-3)
    assert scored.filter(like="surprise.").to_numpy() == pytest.approx(expected.surprise, abs=1e-3)
    assert scored.customer_id.drop(3).equals(frame.customer_id.drop(3))
    assert scored.customer_id[3] == "'=1+1"
    assert set(scored.input_elbo) == {"old"}


def test_a_command_names_a_bad_row_and_keeps_the_old_output(
    run, numeric_bundle, monkeypatch, tmp_path
):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 32)
    rows = data.measurements(100)
    rows[70, 2:4] = 1e38, np.nan
    np.save("rows.npy", rows)
    (tmp_path / "out.csv").write_text("old")
    assert "data row 71: " in run("impute", numeric_bundle, "rows.npy", "-o", "out.csv")[0]
    assert (tmp_path / "out.csv").read_text() == "old"


def test_evaluate_gives_means_and_gaps(run, numeric_bundle, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 64)
    np.save("rows.npy", rows := data.measurements(150, seed=5))
    figures = json.loads(
        run("evaluate", numeric_bundle, "rows.npy", "--json", "--samples", 500)[1].out
    )
    scores = vaeserve.load(numeric_bundle).elbo(rows, samples=5000)
    assert (figures["rows"], figures["active_latents"]) == (150, 2)
    assert figures["elbo"]["mean"] == pytest.approx(scores.elbo.mean(), abs=0.01)
    assert figures["elbo"]["std_error"] == pytest.approx(scores.elbo.std() / 150**0.5, rel=0.03)
    gaps = figures["amortisation_gap"]["mean"] + figures["approximation_gap"]["mean"]
    assert gaps == pytest.approx((scores.log_likelihood - scores.elbo).mean(), abs=0.01)
    assert 1 < figures["effective_samples"]["mean"] <= 500


def test_sample_writes_the_models_own_rows(run, table_bundle, image_bundle, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 32)
    written = run("sample", table_bundle, "-n", 100, "--seed", 7, "-o", "-")[1].out
    drawn = vaeserve.load(table_bundle).sample(100, seed=7)
    expected = pd.DataFrame(drawn.x, columns=drawn.columns).infer_objects()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(written)), expected, atol=0.011)
    run("sample", image_bundle, "--seed", 7, "-o", "one.png")
    with Image.open("one.png") as picture:
        pixels = np.ravel(picture) / 255
    assert pixels == pytest.approx(vaeserve.load(image_bundle).sample(seed=7).x[0], abs=1e-3)


def test_inspect_and_check_describe_the_bundle(run, table_bundle):
    assert "'refund': zero-inflated" in run("inspect", table_bundle)[1].out
    assert "leak test  passed" in run("inspect", table_bundle)[1].out
    assert "agree with torch" in run("check", table_bundle, "--bind")[1].out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv -o model", "No such file"),
        ("train rows.csv -o .", "name a folder inside"),
        ("train rows.csv -o rows.csv", "not a bundle"),
        ("train rows.csv -o model --hidden wide", "--hidden should be a valid integer"),
        ("train rows.csv -o model --column age", "NAME=TYPE"),
        ("train rows.csv -o model --posterior wide", "--posterior"),
        ("train rows.csv -o model --resume", "no checkpoint"),
        ("train rows.csv", "-o: name the bundle folder"),
        ("serve absent", "no bundle folder"),
        ("serve {model} --workers 0", "--workers should be"),
        ("inspect .", "not a bundle"),
        ("score {model} rows.csv -o rows.csv", "the data itself"),
        ("score {model} rows.csv -o absent/out.csv", "absent"),
        ("evaluate {model} rows.csv --binarize", "bernoulli"),
        ("sample {model} -o out.png", ".csv"),
    ],
)
def test_mistake_is_one_line_and_a_failure(run, table_bundle, arguments, message):
    data.customers(30).to_csv("rows.csv", index=False)
    code, output = run(*arguments.format(model=table_bundle).split())
    said = code if isinstance(code, str) else output.err.strip()
    assert code
    assert message in said
    assert said.startswith("vaeserve: ")
    assert "\n" not in said
