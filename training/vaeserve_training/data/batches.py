"""Rows on the training device, where they all stay if they fit."""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset

MOST_RESIDENT_BYTES = 2**30  # on a CPU; larger data is read from where it lies, a batch at a time


class Batches:
    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.dataset, self.device = dataset, device
        pixels, schema = dataset.pixels, dataset.schema
        size = (
            len(dataset) * schema.width * (np.dtype(schema.dtype).itemsize if pixels is None else 1)
        )
        room = (
            torch.cuda.mem_get_info(device)[0] // 2
            if device.type == "cuda"
            else MOST_RESIDENT_BYTES
        )
        self._resident = None
        if dataset.may_reside and size <= min(room, 8 * MOST_RESIDENT_BYTES):
            self._resident = (
                self._gathered()
                if pixels is None
                else torch.tensor(pixels.reshape(len(dataset), -1), device=device)
            )

    def take(self, index: Array) -> Tensor:
        if self._resident is None:
            return torch.from_numpy(self.dataset.features(index)).to(self.device)
        rows = self._resident.index_select(0, torch.from_numpy(index).to(self.device))
        return rows / 255 if rows.dtype == torch.uint8 else rows

    def _gathered(self) -> Tensor:
        """A chunk at a time, so that a memory map reaches a GPU without a copy on the host."""
        schema, done = self.dataset.schema, 0
        shape, dtype = (
            (len(self.dataset), len(schema.features)),
            getattr(torch, schema.dtype.__name__),
        )
        rows = torch.empty(shape, dtype=dtype, device=self.device)
        for chunk in self.dataset.chunks():
            rows[done : done + len(chunk)] = torch.tensor(self.dataset.feature_map.features(chunk))
            done += len(chunk)
        return rows
