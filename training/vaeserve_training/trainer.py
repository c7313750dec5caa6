"""A whole run, from data in memory to a bundle on disk."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from vaeserve_model.bundle.folder import write_bundle
from vaeserve_model.bundle.manifest import Manifest
from vaeserve_model.data.schema import Schema
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, TrainingError
from vaeserve_training.data import columns
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.images import image_schema
from vaeserve_training.data.screening import screened
from vaeserve_training.data.series import SeriesDataset
from vaeserve_training.data.split import Split
from vaeserve_training.export.calibration import of_series
from vaeserve_training.export.copying import copying_of
from vaeserve_training.export.package import package
from vaeserve_training.fit.building import build
from vaeserve_training.fit.checkpoint import Checkpoint, SavedRun
from vaeserve_training.fit.defaults import Design
from vaeserve_training.fit.finishing import finish
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.independent import independent_log_likelihood
from vaeserve_training.fit.loop import Run
from vaeserve_training.fit.ranks import join_ranks
from vaeserve_training.report.diagnosis import warnings_about
from vaeserve_training.report.page import with_report
from vaeserve_training.report.run import RunFacts
from vaeserve_training.report.series import last_stretch
from vaeserve_training.report.terminal import Display
from vaeserve_training.settings import Settings
from vaeserve_training.source import IN_MEMORY, Source

SMALL_STEP = 50_000_000  # weights × draws in a batch, below which threads only slow a step down


def train(
    data: Table | Images,
    destination: Path,
    settings: Settings,
    resume: bool = False,
    show: bool = False,
    stop: threading.Event | None = None,
    source: Source = IN_MEMORY,
) -> Manifest | None:
    """The manifest written, or None on a rank that does not lead. `stop` raises `Interrupted`."""
    with join_ranks(settings.device) as ranks:
        display = Display(show and ranks.leads)
        saved = SavedRun.read(checkpoint_path(destination), settings) if resume else None
        reading = settings.changed(likelihood=saved.likelihood) if saved else settings
        dataset, decisions = prepare(data, reading)
        schema = dataset.schema
        design, dataset.split = saved.plan(dataset, settings) if saved else plan(dataset, settings)
        vae = build(dataset, design, settings)
        vae.mixed_precision = mixes_precision(settings, design, schema, ranks.device)
        display.plan(decisions, dataset, design, ranks, screened=settings.contamination > 0)

        checkpoint = Checkpoint(checkpoint_path(destination), settings, design, dataset)
        if not resume and ranks.leads and (earlier := checkpoint.set_aside()):
            display.say(f"Starting afresh. The interrupted run's checkpoint is now {earlier}")
        weights = sum(weight.numel() for weight in vae.decoder.parameters())
        small = (
            design.architecture not in ("conv", "pyramid")
            and weights * design.batch_size * design.train_samples < SMALL_STEP
        )
        with _repeatable(single_thread=small), display.training() as on_step:
            run = Run(vae, dataset, design, settings, ranks, checkpoint, stop, on_step)
            try:
                progress = fit(run, saved)
            except torch.OutOfMemoryError:
                raise TrainingError("the GPU is out of memory; lower --batch-size") from None
    if not ranks.leads:
        return None

    display.say(f"Training stopped after {progress.seconds:.0f} s, because {progress.ending}")
    with _repeatable(single_thread=small):
        finish(vae, dataset, settings, most_steps=max(50, progress.steps))
    with display.waiting("Exporting to ONNX, checking and calibrating"):
        held_out = dataset.held_out(dataset.split.calibration)
        bundle, runtime = package(vae, schema, held_out, _recorded(settings, design), dataset)
        assert bundle.manifest.held_out
        with _repeatable(single_thread=small):
            independent = independent_log_likelihood(vae.likelihood, dataset)
        figures = bundle.manifest.held_out.changed(
            closer=copying_of(runtime, dataset), independent=independent
        )
        manifest = bundle.manifest.changed(
            held_out=figures, ending=progress.ending, reading=source.reading
        )
        warnings = warnings_about(manifest, progress, decisions)
        facts = RunFacts(
            destination.name, source.name, len(data), progress.history, decisions, warnings
        )
        if isinstance(dataset, SeriesDataset):
            facts = replace(facts, stretch=last_stretch(manifest, runtime, dataset))
        bundle = with_report(replace(bundle, manifest=manifest), runtime, held_out, facts)
        if isinstance(dataset, SeriesDataset):
            bundle = replace(bundle, manifest=of_series(manifest, dataset))
        manifest = write_bundle(destination, bundle)
    checkpoint.remove()
    display.result(manifest, destination, warnings)
    return manifest


def plan(dataset: Dataset, settings: Settings) -> tuple[Design, Split]:
    split = screened(dataset, settings.contamination) if settings.contamination else dataset.split
    return Design.of(settings, dataset.schema, len(split.training)), split


def _recorded(settings: Settings, design: Design) -> dict[str, Any]:
    """How the model was made, as its manifest has it."""
    made = settings.model_dump(mode="json", exclude={"device"}) | design.model_dump(mode="json")
    made |= made.pop("patience")
    del made["side_patience"], made["most_round_steps"], made["rounds"]
    if design.prior == "normal":
        del made["components"]
    return made


def checkpoint_path(destination: Path) -> Path:
    destination = destination.resolve()
    return destination.with_name(f"{destination.name}.checkpoint")


def prepare(data: Table | Images, settings: Settings) -> tuple[Dataset, Sequence[columns.Decision]]:
    if (settings.window or settings.series) and not settings.time:
        raise InputError("--window and --series need --time, the column that orders the rows")
    if isinstance(data, Images):
        if any((settings.ignore, settings.column, settings.missing, settings.keep, settings.time)):
            raise InputError(
                "--ignore, --column, --missing, --keep and --time are for tables, not for images"
            )
        pictures = image_schema(data, settings.likelihood)
        return Dataset(data, pictures, settings.seed), ()
    decisions = columns.decide(data, settings)
    schema = columns.schema_of(decisions, settings)
    if not settings.time:
        return Dataset(data, schema, settings.seed), decisions
    dataset = SeriesDataset(data, schema, decisions, settings)
    return dataset, [dataset.described(decision) for decision in decisions]


def mixes_precision(
    settings: Settings, design: Design, schema: Schema, device: torch.device
) -> bool:
    """bfloat16 pays on large networks, and is too coarse for narrow columns and fine details."""
    if settings.precision != "auto":
        return settings.precision == "mixed"
    if (
        schema.kind == "table"
        or schema.width <= 256
        or design.architecture in ("linear", "pyramid")
    ):
        return False
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _repeatable(single_thread: bool) -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    cudnn, threads = torch.backends.cudnn, torch.get_num_threads()
    before = cudnn.deterministic, cudnn.allow_tf32
    torch.set_num_threads(1 if single_thread else threads)
    cudnn.deterministic, cudnn.allow_tf32 = True, False  # float32 means float32
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.allow_tf32 = before
