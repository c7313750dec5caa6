"""An epoch of vaeserve beside one of Pythae, on Pythae's default network and the same rows.

Needs `pip install --no-deps pythae tqdm imageio`. Both have one hidden layer of 512 on each side,
16 latents, a Bernoulli likelihood and Adam. Only vaeserve's time also has its validation, its
binarising and its weight average in it.
"""

import argparse
import contextlib
import io
import logging
import statistics
import tempfile
import time
from pathlib import Path

import torch
from pythae.data.datasets import BaseDataset
from pythae.models import VAE, VAEConfig
from pythae.trainers import BaseTrainer, BaseTrainerConfig

from benchmarks import figures
from vaeserve._files import ReadOptions, read_data
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.images import image_schema
from vaeserve_training.fit.building import build
from vaeserve_training.fit.defaults import Design
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.loop import Run
from vaeserve_training.fit.ranks import Ranks
from vaeserve_training.settings import Settings
from vaeserve_training.trainer import mixes_precision

CPU = torch.device("cpu")


def ours(dataset, batch_size, precision):
    settings = Settings(
        hidden=(512,), latent_dim=16, batch_size=batch_size, epochs=1, precision=precision
    )
    design = Design.of(settings, dataset.schema, len(dataset.split.training))
    vae = build(dataset, design, settings)
    vae.mixed_precision = mixes_precision(settings, design, dataset.schema, CPU)
    return fit(Run(vae, dataset, design, settings, Ranks(CPU))).seconds


def pythae(dataset, batch_size):
    x = torch.from_numpy(dataset.rows(dataset.split.training))
    model = VAE(VAEConfig(input_dim=x.shape[1:], latent_dim=16, reconstruction_loss="bce"))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        config = BaseTrainerConfig(
            output_dir=folder, per_device_train_batch_size=batch_size, no_cuda=True
        )
        trainer = BaseTrainer(model, BaseDataset(x, torch.zeros(len(x))), training_config=config)
        trainer.prepare_training()
        started = time.perf_counter()
        trainer.train_step(1)
        return time.perf_counter() - started


def compare(dataset, batch_size):
    rounds = [
        (pythae(dataset, batch_size), *(ours(dataset, batch_size, p) for p in ("auto", "float32")))
        for _ in range(3)
    ]
    theirs, default, plain = map(statistics.median, zip(*rounds, strict=True))
    return batch_size, theirs, default, default / theirs, plain, plain / theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="training images: IDX or .npy")
    logging.disable(logging.INFO)  # Pythae narrates
    images = read_data(parser.parse_args().images, ReadOptions())
    data = Dataset(images, image_schema(images, "bernoulli"), seed=0)
    header = ["batch", "Pythae, s", "vaeserve, s", "ratio", "in float32, s", "ratio"]
    figures.table(header, (compare(data, size) for size in (64, 128)))
