"""The processes of a run: one, or several under torchrun."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from vaeserve_model.errors import DeviceError


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def wrap(self, module: nn.Module) -> nn.Module:
        """The same module, with its gradients averaged over the ranks."""
        return module if self.count == 1 else DistributedDataParallel(module)

    def most(self, *values: float) -> list[float]:
        """The largest of each value over the ranks, so that all take the same decision."""
        if self.count == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()


@contextmanager
def join_ranks(wanted: str) -> Iterator[Ranks]:
    if wanted == "cuda" and not torch.cuda.is_available():
        cause = "no GPU or driver was found" if torch.version.cuda else "this torch is a CPU build"
        raise DeviceError(f"--device cuda cannot be used: {cause}")
    device = torch.device("cpu")
    if wanted != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        if device.index >= torch.cuda.device_count():
            raise DeviceError("there are more processes than GPUs; start fewer, or --device cpu")
        torch.cuda.set_device(device)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Ranks(device)
        return
    # A group that is still referred to keeps its threads, and one of them may then abort the
    # process as it exits. Imported any later, this module would hold it in its default arguments.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        gc.collect()  # the wrapped modules refer to it too
        distributed.destroy_process_group()
