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
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.loop import Run
from vaeserve_training.fit.ranks import Ranks
from vaeserve_training.recipes import recipe_for
from vaeserve_training.settings import Settings

CPU = torch.device("cpu")


def ours(images, batch_size, precision):
    shape = {"architecture": "mlp", "hidden": (512,), "latent_dim": 16, "prior": "normal"}
    settings = Settings(likelihood="bernoulli", batch_size=batch_size, epochs=1, **shape)
    recipe = recipe_for(images, settings)
    design = recipe.design(settings, len(recipe.dataset.split.training))
    vae = recipe.build(design)
    vae.mixed_precision = precision == "auto" and recipe.gains_from_bfloat16(design, CPU)
    return fit(Run(vae, recipe.dataset, design, settings, Ranks(CPU))).seconds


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


def compare(images, batch_size):
    dataset = recipe_for(images, Settings(likelihood="bernoulli")).dataset
    rounds = [
        (pythae(dataset, batch_size), *(ours(images, batch_size, p) for p in ("auto", "float32")))
        for _ in range(3)
    ]
    theirs, default, plain = map(statistics.median, zip(*rounds, strict=True))
    return batch_size, theirs, default, default / theirs, plain, plain / theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="training images: IDX or .npy")
    logging.disable(logging.INFO)  # Pythae narrates
    images = read_data(parser.parse_args().images, ReadOptions())
    header = ["batch", "Pythae, s", "vaeserve, s", "ratio", "in float32, s", "ratio"]
    figures.table(header, (compare(images, size) for size in (64, 128)))
