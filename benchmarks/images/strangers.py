"""How well a model of grey pictures flags others: the AUROC against 1,000 unseen ones of its own.

Each file of strangers is scored as it is. The other kinds are made from 1,000 more test pictures.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

import vaeserve
from benchmarks import figures
from vaeserve._files import ReadOptions, read_data

COUNT, PATCH = 1000, 6


def read(path):
    """Of an .npz, the first array."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays[arrays.files[0]]
    return np.array(read_data(path, ReadOptions()).pixels[: 2 * COUNT])


def made_from(pictures):
    random, patched = np.random.default_rng(0), pictures.copy()
    for picture in patched:
        top, left = (random.integers(side - PATCH + 1) for side in picture.shape)
        picture[top : top + PATCH, left : left + PATCH] ^= 255
    return {
        "all black": 0 * pictures[:1],
        "blank, of any grey": np.arange(256)[:, None, None] + 0 * pictures[:1],
        "upside down": pictures[:, ::-1],
        f"a {PATCH} × {PATCH} patch inverted": patched,
        "blurred": gaussian_filter(pictures, (0, 1, 1)),
        "half as bright": pictures // 2,
        "noisy": (pictures + random.normal(0, 10, pictures.shape)).clip(0, 255),
    }


def rows(model, test, files):
    usual = model.elbo(test[:COUNT])
    kinds = {path.name: read(path) for path in files} | made_from(test[COUNT:])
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
    measured = rows(vaeserve.load(given.bundle), read(given.test), given.strangers)
    figures.table(["strangers", "anomaly_score", "ELBO"], measured)
