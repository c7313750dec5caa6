"""Pictures to train on."""

import numpy as np

from vaeserve_model.data.sets import Images
from vaeserve_model.kinds import PictureKind
from vaeserve_training.data.dataset import PlainDataset


class PictureDataset(PlainDataset):
    def __init__(self, images: Images, schema: PictureKind, seed: int) -> None:
        # Fewer are held out than of a table's rows, since a picture takes far longer to score.
        calibrating = min(2000, max(500, 2**24 // schema.width))
        super().__init__(images, schema, seed, (calibrating, calibrating // 2))
        self.binarised = schema.traits.binary
        self.pixels = images.pixels if images.pixels.dtype == np.uint8 else None
