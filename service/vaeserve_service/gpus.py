"""Sharing a machine's GPUs among worker processes."""

import ctypes
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """The GPUs that CUDA lets this process use, as CUDA_VISIBLE_DEVICES names them. For Linux."""
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(0)
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    if listed := os.environ.get(VISIBLE):
        return listed.split(",")[: count.value]  # CUDA stops at the first name that it cannot find
    return [str(number) for number in range(count.value)]


def take_gpu(gpus: Sequence[str], folder: Path) -> None:
    """Hide all GPUs but one from this worker, which must not have started CUDA yet.

    Each worker locks the first free one of a row of numbered files, and the numbers go round the
    GPUs. A lock ends with its process, so a worker that replaces another takes over its GPU.
    """
    import fcntl  # Windows has none

    for number in itertools.count():
        lock = os.open(folder / f"worker-{number}.lock", os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            os.environ[VISIBLE] = gpus[number % len(gpus)]
            return
