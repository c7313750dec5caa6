"""For Bernoulli models of images: what the even draws save, and what refinement gains and costs."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks import figures
from vaeserve._files import ReadOptions, read_data
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime, finish

IMAGES, REPEATS = 100, 40


def variance_ratio(runtime, x, draws):
    """The variance of the ELBO from independent draws, over that from the served ones."""
    random = np.random.default_rng(0)
    served = [Elbo(samples=draws, seed=seed).run(runtime, x)["elbo"] for seed in range(REPEATS)]
    noise = random.standard_normal((REPEATS, draws, runtime.latent_dim), np.float32)
    independent = [finish(bounds(runtime, x, eps))["elbo"] for eps in noise]
    return float(np.var(independent, 0).mean() / np.var(served, 0).mean())


def refinement(runtime, x, steps):
    started = time.perf_counter()
    elbo = Elbo(refine=steps).run(runtime, x)["elbo"]
    seconds = time.perf_counter() - started
    gain = elbo - Elbo().run(runtime, x)["elbo"]
    return steps, float(gain.mean()), float(gain.std() / len(x) ** 0.5), 1000 * seconds / len(x)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="test images: IDX or .npy")
    parser.add_argument("bundles", type=Path, nargs="+")
    arguments = parser.parse_args()
    pixels = read_data(arguments.images, ReadOptions()).pixels[:IMAGES]
    for folder in arguments.bundles:
        runtime = Runtime(read_bundle(folder))
        grey = runtime.rows.from_array(np.asarray(pixels))
        x = (np.random.default_rng(0).random(grey.shape) < grey).astype(np.float32)
        active = runtime.manifest.held_out.active_latents
        print(f"\n{folder.name}: {active} of {runtime.latent_dim} latents active")
        ratios = ((draws, variance_ratio(runtime, x, draws)) for draws in (16, 64))
        figures.table(["draws", "variance, times lower"], ratios)
        gains = (refinement(runtime, x, steps) for steps in (0, 10, 100))
        figures.table(["refine", "gain, nats", "standard error", "ms an image"], gains)


if __name__ == "__main__":
    main()
