"""How well a model of pictures flags others: the AUROC against 1,000 unseen ones of its own.

Each file of strangers is scored as it is. The other kinds are made from the next 1,000 test
pictures, or from the same ones if there are no more. It then gives the share that alert at 0.05,
of flat patches, which should, and of changes too faint to see, which should not.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

import vaeserve
from benchmarks import figures
from vaeserve._files import ReadOptions, read_data

COUNT, PATCHES = 1000, (4, 6, 9)


def read(path):
    """Of an .npz, the first array."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays[arrays.files[0]]
    return np.array(read_data(path, ReadOptions()).pixels[: 2 * COUNT])


def patched(pictures, side, shade=None, margin=0):
    """Each with one square inverted, or of a flat `shade`, and where those squares are."""
    random, inside = np.random.default_rng(0), np.zeros(pictures.shape, bool)
    for own in inside:
        top, left = (random.integers(margin, n - margin - side + 1) for n in own.shape[:2])
        own[top : top + side, left : left + side] = True
    return np.where(inside, 255 - pictures if shade is None else shade, pictures), inside


def pointed_at(model, marked, inside):
    """The share of patches that hold their picture's highest surprise."""
    highest = model.elbo(marked, explain=True).surprise.reshape(len(marked), -1).argmax(1)
    return float(inside.reshape(len(marked), -1)[np.arange(len(marked)), highest].mean())


def made_from(pictures):
    random = np.random.default_rng(0)
    return {
        "all black": 0 * pictures[:1],
        "blank, of any grey": np.stack([np.full_like(pictures[0], grey) for grey in range(256)]),
        "upside down": pictures[:, ::-1],
        **{f"a {side} × {side} patch inverted": patched(pictures, side)[0] for side in PATCHES},
        "blurred": gaussian_filter(pictures, 1, axes=(1, 2)),
        "half as bright": pictures // 2,
        "noisy": (pictures + random.normal(0, 10, pictures.shape)).clip(0, 255),
    }


def as_jpeg(picture, quality):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def alerts(model, pictures, flat):
    noise = np.random.default_rng(0).normal(0, 2, pictures.shape)
    kinds = {
        "unchanged": pictures,
        **{name: marked for name, (marked, _) in flat.items()},
        "all white": 0 * pictures[:1] + 255,
        "every 0 raised to 1": np.maximum(pictures, 1),
        "noise of 2 levels": (pictures + noise).round().clip(0, 255),
        **{f"JPEG of quality {q}": np.stack([as_jpeg(p, q) for p in pictures]) for q in (90, 75)},
    }
    for name, changed in kinds.items():
        scores = model.elbo(changed.astype(np.uint8))
        yield name, float(np.mean(scores.p_value <= 0.05)), float(np.median(scores.anomaly_score))


def rows(model, test, files):
    usual = model.elbo(test[:COUNT])
    kinds = {path.name: read(path) for path in files} | made_from(test[-COUNT:])
    for name, pictures in kinds.items():
        odd = model.elbo(pictures.astype(np.uint8))
        y = np.repeat([0, 1], [COUNT, len(pictures)])
        by_score = roc_auc_score(y, np.r_[usual.anomaly_score, odd.anomaly_score])
        yield name, by_score, roc_auc_score(y, -np.r_[usual.elbo, odd.elbo])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("test", type=Path, help="pictures like those that trained it")
    parser.add_argument("strangers", type=Path, nargs="*")
    given = parser.parse_args()
    model, test = vaeserve.load(given.bundle), read(given.test)
    figures.table(["strangers", "anomaly_score", "ELBO"], rows(model, test, given.strangers))
    others, shades = test[-COUNT:], {"white": 255, "grey": 128, "black": 0}
    flat = {f"8 × 8, {name}": patched(others, 8, shade, 6) for name, shade in shades.items()}
    figures.table(["pictures", "alert at 0.05", "median score"], alerts(model, others, flat))
    marks = {f"{side} × {side}, inverted": patched(others, side) for side in PATCHES} | flat
    shares = ((name, pointed_at(model, *marked)) for name, marked in marks.items())
    figures.table(["patch", "holds the highest surprise"], shares)
