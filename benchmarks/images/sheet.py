"""A sheet of test pictures, their reconstructions, and the decoder's means of some samples.

The last two rows of samples have a temperature of 0.7.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import vaeserve
from vaeserve._files import ReadOptions, read_data

ACROSS, MAGNIFIED = 14, 2

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("test", type=Path)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()
    model = vaeserve.load(given.bundle)
    real = np.asarray(read_data(given.test, ReadOptions()).pixels[:ACROSS]) / 255
    parts = [
        real,
        model.decode(model.encode(real).mean).x,
        model.sample(3 * ACROSS, seed=0, mean=True).x,
        model.sample(2 * ACROSS, seed=1, mean=True, temperature=0.7).x,
    ]
    rows = np.concatenate([part.reshape(-1, *real.shape) for part in parts])
    sheet = Image.fromarray((255 * np.vstack([np.hstack(row) for row in rows])).astype(np.uint8))
    size = MAGNIFIED * sheet.width, MAGNIFIED * sheet.height
    sheet.resize(size, Image.Resampling.NEAREST).save(given.output, optimize=True)
