"""How well a model of pictures flags others: the AUROC against 1,000 unseen ones of its own.

Each file of strangers is scored as it is. The other kinds are made from the next 1,000 test
pictures, or from the same ones if there are no more.
"""

import argparse
from pathlib import Path

import numpy as np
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


def patched(pictures, side):
    """Each with one square inverted, and where those squares are."""
    random, inside = np.random.default_rng(0), np.zeros(pictures.shape, bool)
    for own in inside:
        top, left = (random.integers(length - side + 1) for length in own.shape[:2])
        own[top : top + side, left : left + side] = True
    return np.where(inside, 255 - pictures, pictures), inside


def pointed_at(model, pictures, side):
    """The share of patches that hold their picture's highest surprise."""
    marked, inside = patched(pictures, side)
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
    shares = ((side, pointed_at(model, test[-COUNT:], side)) for side in PATCHES)
    figures.table(["patch", "holds the highest surprise"], shares)
