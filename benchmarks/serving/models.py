"""The benchmarks' models, trained on made-up data."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import vaeserve
from benchmarks.serving.servers import ROOT
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.cost import work_per_pass


@cache
def trainer_version() -> str:
    """A hash of the code that makes graphs, so that a kept bundle is never out of date."""
    sources = sorted([*ROOT.glob("model/*/nn/**/*.py"), *ROOT.glob("training/**/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]


def measurements(count: int, seed: int = 1) -> np.ndarray:
    """32 real columns that depend on 8 hidden ones."""
    mixing, random = np.random.default_rng(0).normal(size=(8, 32)), np.random.default_rng(seed)
    rows = random.normal(size=(count, 8)) @ mixing + 0.3 * random.normal(size=(count, 32))
    return rows.round(6)  # a table's graphs take float64


def pictures(count: int, seed: int = 1) -> np.ndarray:
    """28 × 28 pixels, each with a soft blob somewhere."""
    down, across, size = np.random.default_rng(seed).uniform(6, 22, (3, count, 1, 1))
    y, x = np.ogrid[:28, :28]
    blobs = np.exp(-((y - down) ** 2 + (x - across) ** 2) / (2 * size))
    return (np.round(blobs * 255) / 255).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    data: Callable[..., np.ndarray]
    flags: Mapping[str, object]

    @property
    def latent_dim(self) -> int:
        return self.flags["latent_dim"]

    def rows(self, count: int, seed: int = 1) -> np.ndarray:
        return self.data(count, seed).reshape(count, -1)

    def training_data(self) -> np.ndarray:
        return self.data(5000, seed=2)

    def bundle(self, work: Path) -> Path:
        folder = work / "bundles" / trainer_version() / self.name
        if not folder.exists():
            vaeserve.train(self.training_data(), folder, progress=False, **self.flags)
        return folder

    def most_passes(self, work: Path) -> int:
        """That the default limits permit in one request."""
        return Limits().max_work // work_per_pass(read_bundle(self.bundle(work)).manifest)


def _fixed(likelihood: str, hidden: tuple[int, ...], latent_dim: int) -> dict[str, object]:
    """A model that stays the same workload when the defaults change. It is trained only briefly."""
    sizes = {"architecture": "mlp", "hidden": hidden, "latent_dim": latent_dim}
    return {"likelihood": likelihood, "prior": "normal", **sizes, "epochs": 10}


DEFAULT_TABLE = Recipe("default-table", measurements, {})
TABLE = Recipe("table", measurements, _fixed("gaussian", (128, 128), 8))
RETRAINED_TABLE = Recipe("retrained-table", measurements, {**TABLE.flags, "seed": 1})
IMAGE = Recipe("image", pictures, _fixed("bernoulli", (512, 256), 32))
