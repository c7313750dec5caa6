"""Where graphs run: the settings, the CPUs that are really ours, and opening a session there."""

import importlib.metadata
import io
import math
import os
import shutil
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from vaeserve_model.errors import DeviceError, MissingExtraError, first_line
from vaeserve_model.frozen import Frozen

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
NEEDS = (
    "onnxruntime-gpu needs CUDA 13, cuDNN 9, driver 580 or later, "
    "and a card of compute capability 7.5 to 9.0, or 12.0"
)


class OnnxGraph(NamedTuple):
    model: bytes
    external_data: Mapping[str, bytes] = {}  # the files that hold its weights, by name


class DeviceSettings(Frozen):
    device: Literal["auto", "cuda", "cpu"] = "auto"
    threads: int | None = Field(None, ge=1, description="For inference. Default: the usable CPUs.")
    bind: bool | None = Field(None, description="Reuse bound buffers. Default: on CUDA only.")
    cuda_graphs: bool = Field(False, description="Replay the warmed shapes as CUDA graphs.")
    gpu_memory_mb: int = Field(
        2048, ge=64, description="The most for each graph's arena. It sizes the chunks."
    )


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """onnxruntime counts the host's cores, whatever the affinity or the container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # no such controller, or a quota of "max"
            continue
        if quota > 0:
            count = min(count, max(1, math.floor(quota / period)))
    return count


def onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise MissingExtraError(
            "onnxruntime is not installed; install the extra [cpu] or [gpu]"
        ) from None
    return onnxruntime


def open_session(
    graph: OnnxGraph, cuda: bool, settings: DeviceSettings, shares_memory: bool = False
) -> Any:
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1 if cuda else settings.threads or usable_cpus()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # failures arrive as exceptions
    # A plan is kept for every shape ever seen. But without one, a capture would allocate.
    options.enable_mem_pattern = cuda and settings.cuda_graphs
    files = graph.external_data
    options.add_external_initializers_from_files_in_memory(
        list(files), list(files.values()), list(map(len, files.values()))
    )
    if shares_memory:
        _make_shared_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
    cuda_options = {
        "use_tf32": 0,  # TF32 would make scores drift from the CPU's
        "cudnn_conv_algo_search": "HEURISTIC",  # the default searches again for each new shape
        "gpu_mem_limit": settings.gpu_memory_mb * 2**20,
        # With blocks of the exact size, slowly growing requests fill the arena with unusable ones.
        "arena_extend_strategy": "kNextPowerOfTwo",
        "enable_cuda_graph": int(settings.cuda_graphs),
    }
    providers = [(CUDA, cuda_options), CPU] if cuda else [CPU]
    session = ort.InferenceSession(graph.model, options, providers=providers, enable_fallback=0)
    # Even with the fallback off, a CUDA provider that fails to load yields a CPU session.
    if cuda and session.get_providers()[0] != CUDA:
        raise DeviceError("its CUDA provider did not start")
    session._model_bytes = None  # a second copy of the weights, kept only for changing provider
    return session


@cache
def _make_shared_arena() -> None:
    """On the CPU. Otherwise each session keeps the memory of its largest run for itself."""
    ort = onnxruntime()
    kind = ort.OrtMemoryInfo(
        "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    )
    ort.create_and_register_allocator(kind, None)


def choose_device(probe: OnnxGraph, settings: DeviceSettings) -> tuple[bool, str]:
    """Whether CUDA is to be used, and why. `probe` is any graph."""
    if settings.device == "cpu":
        return False, "it was asked for"
    obstacle = _cuda_obstacle(probe, settings)
    if obstacle is None:
        return True, "the CUDA provider started"
    if settings.device == "cuda":
        raise DeviceError(f"CUDA was asked for and is not in use: {obstacle}")
    return False, f"CUDA is not in use: {obstacle}"


def _cuda_obstacle(probe: OnnxGraph, settings: DeviceSettings) -> str | None:
    ort = onnxruntime()
    if CUDA not in ort.get_available_providers():
        if any(importlib.metadata.distributions(name="onnxruntime-gpu")):
            return "onnxruntime was installed over onnxruntime-gpu; remove both and install [gpu]"
        return "this is the CPU build of onnxruntime; the extra [gpu] installs onnxruntime-gpu"
    has_driver = Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi")
    ort.set_default_logger_severity(4)
    complaints = io.StringIO()
    try:
        if has_driver:
            with redirect_stdout(complaints):  # it prints each library that it cannot load
                ort.preload_dlls()
        open_session(probe, True, settings)
    except Exception as error:  # onnxruntime's errors share no other base
        if not has_driver:
            return "no NVIDIA GPU or driver is visible to onnxruntime-gpu"
        cause = first_line(complaints.getvalue() or error)
        return f"{cause} ({NEEDS})"
    return None
