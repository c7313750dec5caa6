"""`score --maps`, `validate --report` and `evaluate` on folders of pictures."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score

import vaeserve
from tests.support import data, photographs

PICTURES = data.blobs(24, seed=5)
MARKED = np.zeros(PICTURES.shape, bool)
MARKED[16:20, 1:4, 8:11] = MARKED[20:, 6:9, 1:3] = True
PICTURES[16:20][MARKED[16:20]] ^= 255
PICTURES[20:][MARKED[20:]] ^= 8  # too faint to find for sure
NAMES = [f"Good/{n}" for n in range(16)] + [f"{own}/{n}" for own in ("cut", "dent") for n in "0123"]


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def say(run, image_bundle):
    """`PICTURES` lie in test/, and their masks in truth/, as MVTec AD has them."""
    Path("model").symlink_to(image_bundle)
    for name, pixels, marked in zip(NAMES, PICTURES, MARKED, strict=True):
        save(f"test/{name}.png", pixels)
        if marked.any():
            save(f"truth/{name}_mask.png", marked.astype(np.uint8) * (255 if "cut" in name else 1))

    def say(line):
        status, said = run(*line.split())
        return status if isinstance(status, str) else said.out

    return say


@pytest.fixture(scope="module")
def scores(image_bundle):
    return vaeserve.load(image_bundle).elbo(PICTURES, explain=True)


def written(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.*")}


def test_each_alert_gets_its_map_in_its_own_subfolder(say, scores):
    shutil.copy("test/cut/0.png", "test/cut/0.jpg")
    lines = pd.read_csv(io.StringIO(say("score model test --maps maps --level 0.1")))
    alerts = [f"{name}.png" for name, p in zip(NAMES, scores.p_value, strict=True) if p <= 0.1]
    assert written("maps") == {f"{name}.map.png" for name in [*alerts, "cut/0.jpg"]}
    assert lines["map"].dropna().tolist() == [
        f"maps/{name}.map.png" for name in lines.file[lines.p_value <= 0.1]
    ]


def test_one_picture_is_scored_mapped_and_validated_as_in_its_folder(say, scores):
    [line] = pd.read_csv(
        io.StringIO(say("score model test/cut/1.png --maps maps --top 1"))
    ).itertuples()
    assert (line.file, written("maps")) == ("1.png", {"1.png.map.png"})
    assert line.elbo == pytest.approx(scores.elbo[17], rel=1e-4)
    assert "'1.png': it is" in say("validate model test/cut/1.png --report page.html --level 0.1")
    assert "pass the folder that holds it" in say("train test/cut/1.png -o new")


def test_a_backbones_map_lies_over_the_stain_in_the_pictures_own_shape(run, backbone_bundle):
    good = photographs.cloth(4, 300, 270, seed=1)
    stained = photographs.stained(good, 1, 4)
    photographs.saved(good, Path("test/ok"))
    photographs.saved(stained, Path("test/stain"))
    photographs.saved((good != stained).any(3), Path("masks"))
    run("score", backbone_bundle, "test", "--maps", "maps", "--top", 4)
    changed = (np.asarray(Image.open("maps/stain/000.png.map.png")) != stained[0]).any(2)
    assert changed[50:100, 180:225].all()
    assert changed[200:, :100].mean() < 0.2
    _, said = run("evaluate", backbone_bundle, "test", "--masks", "masks", "--level", 0.2)
    figures = dict(line.split()[:2] for line in said.out.splitlines() if line)
    assert (figures["auroc"], figures["defective_alerts"]) == ("1.0", "4")
    assert float(figures["pixel_auroc"]) > 0.95


def test_the_top_rows_get_maps_also_from_an_array(say, scores):
    np.save("pictures.npy", PICTURES)
    say("score model pictures.npy --maps maps --top 12")
    assert written("maps") == {f"{n + 1}.map.png" for n in np.argsort(-scores.anomaly_score)[:12]}


def test_a_level_out_of_reach_becomes_the_lowest(say):
    with pytest.warns(vaeserve.DataWarning, match="never below"):
        say("score model test --maps maps --level 1e-9")
    assert "cut/0.png.map.png" in written("maps")


@pytest.mark.parametrize("folder", ["test", "test/maps", "link"])
def test_no_map_is_written_among_the_pictures(say, folder):
    Path("link").mkdir()
    Path("link/cut").symlink_to("../test/cut")
    assert "name a folder outside it" in say(f"score model test --maps {folder} --level 0.1")
    assert written("test") == {f"{name}.png" for name in NAMES}


def test_validate_shows_a_few_alerts_with_their_names_and_maps(say):
    Path("test/cut/0.png").rename("test/cut/<b>.png")
    assert "cut/<b>.png" in say("validate model test --level 0.9 --report page.html -o alerts.csv")
    page, alerts = Path("page.html").read_text(), pd.read_csv("alerts.csv")
    assert page.count("<img") == 9 < len(alerts)
    assert "<figcaption>cut/&lt;b&gt;.png<" in page
    assert alerts.file.tolist() == [sorted(written("test"))[row - 1] for row in alerts.row]


def test_evaluate_says_what_it_takes_for_masks(say):
    save("test/mask/0.png", PICTURES[16])
    with pytest.warns(vaeserve.DataWarning, match="named like masks: 1 in 'mask'"):
        assert json.loads(say("evaluate model test --level 0.1 --refine 0 --json"))["rows"] == 24


def test_validate_alerts_at_the_lowest_level_that_it_can(say, scores, image_bundle):
    result = vaeserve.load(image_bundle).validate(PICTURES, level=1e-6)
    expected = np.flatnonzero(scores.p_value <= result.lowest_p_value).tolist()
    assert [alert.row for alert in result.alerts] == expected != []
    assert result.level == result.lowest_p_value
    said = say("validate model test --level 1e-6")
    assert f"{len(expected)} of 24 pictures alert" in said
    assert "p_value is never below" in said
    assert "row" not in said


@pytest.mark.parametrize("masks", ["truth", "test/drawn", "flat"])
def test_the_figures_are_scikit_learns(say, scores, masks):
    if masks == "flat":  # the good pictures have the same names, and no masks
        for place in range(16, 24):
            Path(f"test/{NAMES[place]}.png").rename(f"test/{NAMES[place][:-1]}n{place}.png")
            save(f"flat/N{place}.PNG", MARKED[place])
        Path("test/Good/0.png").rename("test/Good/n16.png")
    else:
        Path("truth").rename(masks)
    found = json.loads(say(f"evaluate model test --masks {masks} --level 0.1 --refine 0 --json"))
    defective, alerts = MARKED.any((1, 2)), scores.p_value <= 0.1
    expected = {
        "rows": 24,
        "good": 16,
        "anomalies": 8,
        "auroc": roc_auc_score(defective, scores.anomaly_score),
        "average_precision": average_precision_score(defective, scores.anomaly_score),
        "pixel_auroc": roc_auc_score(MARKED.ravel(), scores.surprise.ravel()),
        "good_alerts": alerts[:16].sum(),
        "defective_alerts": alerts[16:].sum(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("truth/cut/1_mask.png").unlink(), "'cut/1.png' has no mask"),
        (lambda: save("truth/cut/1.png", MARKED[17]), "'cut/1.png' has two masks"),
        (lambda: save("test/cut/1.jpg", PICTURES[17]), "mask of 'cut/1.jpg' or of 'cut/1.png'"),
        (lambda: save("truth/cut/1_mask.png", MARKED[17].T), "the mask is 12 × 10 pixels"),
        (lambda: Path("truth/cut/1_mask.png").write_text("?"), "1_mask.png: not a PNG"),
        (lambda: [save(own, MARKED[0]) for own in Path("truth").glob("*/*")], "mark no pixel"),
        (lambda: Path("test/Good").rename("test/fine"), "pictures in 'cut', 'dent', 'fine'"),
    ],
)
def test_what_is_unclear_is_named(say, spoil, cause):
    spoil()
    assert cause in say("evaluate model test --masks truth --level 0.1 --refine 0")
