"""What went wrong in a run, where its user can do something about it."""

from collections.abc import Sequence

from vaeserve_model.errors import quote
from vaeserve_model.manifest import Manifest
from vaeserve_training.fields.column import Decision
from vaeserve_training.fit.progress import Round, RunProgress

MOST_SKIPPED = 0.01  # of the steps; a run loses nothing by skipping a few


def warnings_about(
    manifest: Manifest,
    progress: RunProgress,
    decisions: Sequence[Decision],
    are_stored: bool = True,
) -> list[str]:
    held_out = manifest.held_out
    assert held_out is not None
    found = [
        f"Column {quote(d.name)}: {said}." for d in decisions for said in d.warnings(are_stored)
    ]
    if held_out.active_latents == 0 or held_out.kl < 0.1:
        part, is_weighted = manifest.data.value_noun, manifest.settings["beta"] > 1
        found.append(
            f"Posterior collapse: the model treats each {part} alone, so `encode` says nothing "
            f"about a {manifest.data.row_noun}. If the {part}s are related, "
            + ("lower --beta." if is_weighted else "train for longer, or on more data.")
        )
    if (best := _best_long_before_the_end(manifest, progress)) is not None:
        found.append(
            f"Overfitting: the held-out ELBO fell after epoch {best.epoch:.0f}, whose weights "
            "were kept. Fewer --epochs would do as well, or leave the option out."
        )
    if progress.skipped > MOST_SKIPPED * progress.steps:
        found.append(
            f"{progress.skipped:,} of {progress.steps:,} training steps overflowed and were "
            "skipped. Lower --learning-rate."
        )
    return found


def _best_long_before_the_end(manifest: Manifest, progress: RunProgress) -> Round | None:
    """The round that was kept, if --epochs made the run go on until it was clearly worse.

    Any run fits its training rows better than others, which calls for nothing from its user.
    """
    rounds = [past for past in progress.history if past.stage != "gaps"]
    if not rounds or not manifest.settings["epochs"]:
        return None
    last = rounds[-1]
    best = max((past for past in rounds if past.stage == last.stage), key=lambda past: past.elbo)
    fell = best.elbo - last.elbo > max(1.0, 0.03 * abs(best.elbo))
    return best if fell and last.training_elbo > best.training_elbo else None
