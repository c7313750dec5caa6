"""`--dry-run`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import vaeserve
from tests.support import data

SALES = pd.DataFrame(
    {
        "invoice": [5000 + 3 * row + row % 2 for row in range(30)],
        "booked": [20240301 + row % 28 for row in range(30)],
        "total": [None, *(f"${1000 + 7.5 * row:,.2f}" for row in range(1, 30))],
        "region": ["EU", "NA", "APAC"] * 10,
    }
)


def cells_of(text):
    return {row[0]: row[1:] for row in (re.split("  +", line) for line in text.splitlines())}


def test_it_shows_each_column_without_torch_and_writes_nothing(tmp_path):
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    script = "import sys; sys.modules['torch'] = None; from vaeserve._cli import main; main()"
    command = [sys.executable, "-c", script, "train", "sales.csv", "--dry-run", "-o", "model"]
    said = subprocess.check_output(command, cwd=tmp_path, text=True)
    shown = cells_of(said)
    assert shown["invoice"][0] == "left out"
    assert shown["booked"][:2] == ["date", "'20240301' is 2024-03-01"]
    assert shown["total"][:3] == ["real", "3.3%", "'$1,007.50' is 1007.5"]
    assert "Warning: column 'region': 'NA' counts as a label" in said
    assert "30 rows; 3 of 4 columns in use" in said
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_all_refused_columns_are_shown_at_once(run):
    SALES.assign(due="01/02/2024", total=["5 €", *SALES.total[1:]]).to_csv("a.csv", index=False)
    code, output = run("train", "a.csv", "--dry-run")
    shown = cells_of(output.out)
    assert code == "vaeserve: training would refuse 'total', 'due'"
    assert [shown[name][0] for name in ("total", "due", "booked")] == ["refused", "refused", "date"]
    assert "line 2, column 'total': '5 €' is in '€'" in shown["total"][1]
    assert "--date-order" in shown["due"][1]
    assert "2 columns are refused; --dry-run" in run("train", "a.csv", "-o", "model")[0]
    assert not Path("model").exists()


def test_only_a_dry_run_needs_no_output(run):
    code, output = run("train", "a.csv")
    assert code == 2
    assert "-o" in output.err


def test_series_and_pictures_in_python(capsys):
    assert vaeserve.train(data.sensors(2), dry_run=True, time="time", series="pump") is None
    shown = cells_of(capsys.readouterr().out)
    assert "steps of 30 minutes" in shown["time"][-1]
    assert shown["pump"][-1] == "tells 2 series apart"
    vaeserve.train(data.blobs(20), dry_run=True)
    assert "20 images of shape 10 × 12, with the pixel likelihood" in capsys.readouterr().out
    with pytest.raises(vaeserve.InputError, match="at least 10 rows"):
        vaeserve.train(SALES[:5], dry_run=True)


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "a.csv").write_text("town,size\n" + "Zürich,1\nGenève,2\n" * 10, "utf-8")
    command = [sys.executable, "-m", "vaeserve", "train", tmp_path / "a.csv", "--dry-run"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"Z\xfcrich" in shown
