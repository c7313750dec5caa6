"""Standard normal draws that are spread evenly, so that an average over them varies little.

The draws point at the corners of a regular simplex, turned at random: their directions sum to
zero and have an exactly isotropic covariance, which removes most of the error in the linear and
quadratic parts of an integrand. Their lengths are a stratified sample of a Gaussian's. Each draw
alone is exactly N(0, I), so every average is unbiased.
"""

import numpy as np

from vaeserve_model.fields.shuffling import scrambled
from vaeserve_model.types import Array

RADIUS_POOL = 64  # candidates sorted for each length


def stream(seed: int, *branch: int) -> np.random.RandomState:
    """NumPy promises that RandomState, unlike Generator, gives the same values in every release."""
    return np.random.RandomState(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=branch)))


def even_draws(
    count: int, order: Array, random: np.random.RandomState, one_length: bool = False
) -> Array:
    """[count, latent]. `order` lists the latents, the most informative first.

    A simplex of `count` corners spans `count - 1` latents, so the latents that matter share one.
    With `one_length` the draws are no longer Gaussian, but average any quadratic in a simplex's
    latents exactly. That suits a gradient, and never a score.
    """
    if count == 1:
        return random.standard_normal((1, len(order))).astype(np.float32)
    eps = np.empty((count, len(order)), dtype=np.float32)
    for start in range(0, len(order), count - 1):
        latents = order[start : start + count - 1]
        directions = _directions(count, len(latents), random)
        lengths = (count - 1) ** 0.5 if one_length else _lengths(count, random)
        eps[:, latents] = directions * lengths
    return eps


class SampleNoise:
    """Independent noise for a seed's samples, the same however they are cut into requests."""

    BLOCK_VALUES = 2**18  # each block of rows has streams of its own, so that skipping is cheap

    def __init__(self, seed: int, offset: int, latent: int, width: int, branch: int = 2) -> None:
        self._seed, self._branch = seed, branch
        self._widths = (latent + width, 1 + width)
        self._block_rows = max(1, self.BLOCK_VALUES // width)
        self._row = offset - offset % self._block_rows
        self._skip = offset - self._row

    def take(self, count: int) -> tuple[Array, Array]:
        """Normal and uniform noise for the next rows."""
        skip, self._skip = self._skip, 0
        normal, uniform = (np.empty((skip + count, width), np.float32) for width in self._widths)
        done = 0
        while done < len(normal):
            block, place = divmod(self._row, self._block_rows)
            if place == 0:
                self._streams = [stream(self._seed, self._branch + i, block) for i in (0, 1)]
            rows = slice(done, min(len(normal), done + self._block_rows - place))
            normal[rows] = self._streams[0].standard_normal(normal[rows].shape)
            uniform[rows] = self._streams[1].random_sample(uniform[rows].shape)
            self._row, done = self._row + rows.stop - done, rows.stop
        return normal[skip:], uniform[skip:]


def balanced_noise(
    random: np.random.RandomState, count: int, latent: int, width: int
) -> tuple[Array, Array]:
    """Noise for an even `count` of samples: normal in opposite pairs, and uniform in strata."""
    normal = random.standard_normal((count // 2, 1, latent + width))
    strata = random.random_sample((1 + width, count)).argsort(1).T
    uniform = (strata + random.random_sample(1 + width)) / count
    pairs = np.concatenate([normal, -normal], 1, dtype=np.float32)
    return pairs.reshape(count, -1), uniform.astype(np.float32, order="C")


def error_factor(count: int) -> float:
    """From the draws' standard deviation to a standard error that does not understate.

    It treats the draws as independent, which overstates, and widens for few of them as
    Student's t does: the bracket bounds t's 97.5% quantile over 2 from above.
    """
    freedom = count - 1
    return float((1 + 1.25 / freedom + 4.25 / freedom**2) / freedom**0.5)


def _directions(count: int, axes: int, random: np.random.RandomState) -> Array:
    """The first `axes` coordinates of the unit corners of a randomly turned simplex."""
    gaussian = random.standard_normal((count, axes))
    basis, triangle = np.linalg.qr(gaussian - gaussian.mean(0))
    corners: Array = basis * np.sign(triangle.diagonal()) / (1 - 1 / count) ** 0.5
    return corners


def _lengths(count: int, random: np.random.RandomState) -> Array:
    """Every 64th of a sorted pool, from a random start, which needs no quantile function."""
    pool = np.sort(random.chisquare(count - 1, count * RADIUS_POOL))
    squares: Array = random.permutation(pool[random.randint(RADIUS_POOL) :: RADIUS_POOL])
    return squares[:, None] ** 0.5


def noise_by_place(
    seed: int, branch: int, places: Array, turn: int, normals: int, uniforms: int
) -> tuple[Array, Array]:
    """Normal and uniform noise for any rows of a seed, with more of it for each further `turn`.

    Each value is a hash of where it stands, so a few scattered rows cost no more than their noise.
    """
    [key] = np.random.SeedSequence(seed, spawn_key=(branch, turn)).generate_state(1, np.uint64)
    starts = scrambled(places, int(key))
    bits = scrambled(starts[:, None] + np.arange(normals + uniforms, dtype=np.uint64), 0)
    # 23 bits and a half, which float32 holds exactly, lie strictly between 0 and 1.
    first, second = (
        (part.astype(np.float32) + 0.5) / 2**23
        for part in (bits >> 41, bits[:, :normals] & 2**23 - 1)
    )
    normal = np.sqrt(-2 * np.log(first[:, :normals])) * np.cos(2 * np.pi * second)  # Box and Muller
    return normal, np.ascontiguousarray(first[:, normals:])
