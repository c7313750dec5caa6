"""Changes that nobody would notice, which the anomaly score learns to take as ordinary."""

import io

import numpy as np
from PIL import Image

from vaeserve_model.types import Array

JPEG_QUALITIES = (80, 100)
MOST_SHIFT, MOST_NOISE = 3, 2  # in levels of 255


def faintly_changed(rows: Array, shape: tuple[int, int, int]) -> Array:
    """Every second picture is saved as a JPEG. The others get a little noise and brightness."""
    random, changed = np.random.default_rng(0), []
    for index, picture in enumerate(255 * rows.reshape(-1, *shape)):
        if index % 2:
            change = _jpeg_error(picture, int(random.integers(*JPEG_QUALITIES)))
        else:
            shift, noise = random.uniform(-MOST_SHIFT, MOST_SHIFT), random.uniform(0, MOST_NOISE)
            change = random.normal(shift, noise, shape).round()
        changed.append(np.clip(picture + change, 0, 255) / 255)
    return np.array(changed, rows.dtype).reshape(rows.shape)


def _jpeg_error(picture: Array, quality: int) -> Array:
    levels = picture.round().astype(np.uint8)
    saved = []
    for part in [levels] if levels.shape[2] == 3 else levels.transpose(2, 0, 1):
        Image.fromarray(part).save(file := io.BytesIO(), "JPEG", quality=quality)
        saved.append(np.asarray(Image.open(file), np.float32))
    error: Array = np.dstack(saved) - levels
    return error
