"""Taking a run through its stages, from the start or from its checkpoint."""

import math

from vaeserve_training.data.batches import Batches
from vaeserve_training.fit.checkpoint import Groups
from vaeserve_training.fit.loop import Loop, Run
from vaeserve_training.fit.progress import RunProgress, StageProgress
from vaeserve_training.fit.schedule import Schedule
from vaeserve_training.fit.stages import Stage, stages_of


def fit(run: Run, progress: RunProgress | None = None, saved: Groups | None = None) -> RunProgress:
    """Train `run.vae` in place, and leave it with the weights that did best on held-out rows.

    `progress` and `saved` are those of the checkpoint that it goes on from, if any.
    """
    progress = progress or RunProgress()
    run.vae.to(run.ranks.device)
    if saved:
        run.vae.load_state_dict(saved["model"])
    batches = Batches(run.dataset, run.ranks.device)
    stages = stages_of(run.vae, run.dataset, run.design.is_continued)
    while progress.stage < len(stages):
        stage = stages[progress.stage]
        if progress.current.step == 0:
            stage.prepare()
            saved = None
        schedule = _schedule(run, stages[progress.stage :], progress)
        Loop(run, stage, schedule, batches, progress).run(saved)
        progress.epochs_before += progress.current.step / schedule.epoch_steps
        progress.steps += progress.current.step
        if stage.ends_fit:
            progress.ending = schedule.ending(progress.current)
        progress.stage += 1
        progress.current = StageProgress(started=progress.seconds)
    if run.checkpoint and run.ranks.leads:  # the export may yet be interrupted
        run.checkpoint.save(progress, {"model": run.vae.state_dict()})
    return progress


def _schedule(run: Run, remaining: list[Stage], progress: RunProgress) -> Schedule:
    stage, epochs, limit = remaining[0], run.settings.epochs, run.settings.time_limit
    if stage.hides_cells and not epochs:  # a known length lets its rate fall evenly to the end
        epochs = math.ceil(progress.epochs_before)
    share = stage.share / sum(later.share for later in remaining)
    patience = run.design.patience if stage.ends_fit else run.design.side_patience
    most_steps = None if epochs or limit else run.design.most_steps
    return Schedule(
        epoch_steps=math.ceil(len(run.dataset.split.training) / run.design.batch_size),
        epochs=epochs and max(1, round(epochs * stage.share)),
        seconds=limit and max(1e-3, (limit - progress.current.started) * share),
        warm_up_steps=run.design.warm_up_steps * stage.warm_up,
        least_gain=0.0 if limit else patience.least_gain,  # time that was granted gets used
        cuts=patience.cuts,
        stale_rounds=patience.rounds,
        most_round_steps=run.design.most_round_steps,
        most_steps=most_steps and round(most_steps * stage.share),
    )
