"""A whole run, from data in memory to a bundle on disk."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from vaeserve_model.bundle.folder import require_apart, write_bundle
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Data
from vaeserve_model.errors import InputError, TrainingError
from vaeserve_model.manifest import Manifest, Parent
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.fit.checkpoint import Checkpoint
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.fitting import fit
from vaeserve_training.fit.loop import Interrupted, Run
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.fit.ranks import join_ranks
from vaeserve_training.parent import ParentModel
from vaeserve_training.reading.photographs import backbone_advice
from vaeserve_training.recipes import Recipe, recipe_for
from vaeserve_training.report.diagnosis import warnings_about
from vaeserve_training.report.embeddings import embedding_correlation
from vaeserve_training.report.page import with_report
from vaeserve_training.report.run import RunFacts, Training
from vaeserve_training.report.terminal import Display
from vaeserve_training.resuming import SavedRun
from vaeserve_training.settings import Settings
from vaeserve_training.source import IN_MEMORY, Source

SMALL_STEP = 50_000_000  # weights × draws in a batch, below which threads only slow a step down


def train(
    data: Data,
    destination: Path,
    settings: Settings,
    resume: bool = False,
    show: bool = False,
    stop: threading.Event | None = None,
    source: Source = IN_MEMORY,
) -> Manifest | None:
    """The manifest written, or None on a rank that does not lead. `stop` raises `Interrupted`."""
    if (parent := settings.parent) and parent.folder:
        require_apart(parent.folder, destination)
    with join_ranks(settings.device) as ranks:
        display, path = Display(show and ranks.leads), checkpoint_path(destination)
        saved = SavedRun.read(path, settings) if resume else None
        recipe = saved.recipe(data, settings) if saved else recipe_for(data, settings)
        with display.preparing() as on_news:
            for news in recipe.prepared():
                if stop and stop.is_set():
                    raise Interrupted
                on_news(news)
        dataset = recipe.dataset
        if saved:
            if parent:
                dataset.follow(parent)
            design, dataset.split = saved.plan(recipe)
        else:
            dataset.split = recipe.split()
            design = recipe.design(settings, len(dataset.split.training))
            design = recipe.continued(design.shaped_like(parent.made)) if parent else design
        vae = recipe.build(design)
        if parent:
            recipe.inherit(vae, parent)
        gains = recipe.gains_from_bfloat16(design, ranks.device)
        vae.mixed_precision = {"auto": gains, "mixed": True, "float32": False}[settings.precision]
        display.columns(recipe.decisions)
        display.rules(recipe.rulebook)
        for remark in (*recipe.remarks(), *backbone_advice(data), *recipe.set_aside()):
            display.say(remark)
        display.plan(recipe.schema, recipe.division[1], design, ranks)

        checkpoint = Checkpoint(path, settings, design, dataset)
        if not resume and ranks.leads and (earlier := checkpoint.set_aside()):
            display.say(f"Starting afresh. The interrupted run's checkpoint is now {earlier}")
        with _repeatable(vae, design), display.training() as on_step:
            run = Run(vae, dataset, design, settings, ranks, checkpoint, stop, on_step)
            try:
                progress = fit(run, saved.progress, saved.groups) if saved else fit(run)
            except torch.OutOfMemoryError:
                raise TrainingError("the GPU is out of memory; lower --batch-size") from None
    if not ranks.leads:
        return None

    display.say(f"Training stopped after {progress.seconds:.0f} s, because {progress.ending}")
    with display.waiting("Exporting to ONNX, checking and calibrating"):
        bundle = _bundled(recipe, data, vae, design, progress, destination.name, source)
        manifest = write_bundle(destination, bundle)
    checkpoint.remove()
    warnings = warnings_about(manifest, progress, recipe.decisions, are_stored=False)
    display.result(manifest, destination, warnings)
    return manifest


def checkpoint_path(destination: Path) -> Path:
    destination = destination.resolve()
    return destination.with_name(f"{destination.name}.checkpoint")


def _bundled(
    recipe: Recipe,
    data: Data,
    vae: VAE,
    design: Design,
    progress: RunProgress,
    name: str,
    source: Source,
) -> Bundle:
    """This takes seconds, so it has no checkpoint."""
    vae.cpu().requires_grad_(False)
    vae.mixed_precision = False
    with _repeatable(vae, design), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.settings.seed)
        recipe.finish(vae, most_steps=max(50, progress.steps))
        made = _recorded(recipe.settings, design, recipe.dataset.schema)
        bundle, runtime = recipe.package(vae, made)
    manifest = bundle.manifest.changed(ending=progress.ending, reading=source.reading)
    if parent := recipe.settings.parent:
        manifest = manifest.changed(parent=_descent(recipe, data, parent, runtime))
    warnings = warnings_about(manifest, progress, recipe.decisions)
    training = Training(source.name, *recipe.division, recipe.settings, progress)
    facts = RunFacts(name, training, recipe.decisions, warnings, recipe.rulebook)
    examine = partial(recipe.examine, runtime)
    with _repeatable(vae, design):
        return with_report(replace(bundle, manifest=manifest), examine, facts)


def _descent(recipe: Recipe, data: Data, parent: ParentModel, runtime: Runtime) -> Parent:
    try:
        before = recipe.embeddings(data, Runtime(parent.bundle, DeviceSettings(device="cpu")))
        correlation = embedding_correlation(before, recipe.embeddings(data, runtime))
    except InputError:  # the parent cannot read the new cells, so it has no embeddings of them
        correlation = None
    return Parent(
        id=parent.manifest.id,
        method="start-from",
        rows=len(data),
        embedding_correlation=correlation,
    )


def _recorded(settings: Settings, design: Design, schema: Kind) -> dict[str, Any]:
    """How the model was made, as its manifest has it."""
    made = settings.model_dump(mode="json", exclude={"device", "start_from"})
    made |= design.model_dump(mode="json", exclude={"is_continued"})
    made |= made.pop("patience")
    del made["side_patience"], made["most_round_steps"], made["most_steps"], made["rounds"]
    if not any(feature.grid for feature in schema.features):
        del made["logistics"]
    if design.prior == "normal":
        del made["components"]
    return made


@contextmanager
def _repeatable(vae: VAE, design: Design) -> Iterator[None]:
    """With kernels that always add in one order, and one thread where more would not pay."""
    weights = sum(weight.numel() for weight in vae.decoder.parameters())
    is_small = (
        design.architecture not in ("conv", "pyramid")
        and weights * design.batch_size * design.train_samples < SMALL_STEP
    )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    cudnn, threads = torch.backends.cudnn, torch.get_num_threads()
    before = cudnn.deterministic, cudnn.allow_tf32
    torch.set_num_threads(1 if is_small else threads)
    cudnn.deterministic, cudnn.allow_tf32 = True, False  # float32 means float32
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.allow_tf32 = before
