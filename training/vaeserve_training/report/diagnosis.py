"""What went wrong in a run, in plain words."""

from collections.abc import Sequence

from vaeserve_model.errors import quote
from vaeserve_model.manifest import Manifest
from vaeserve_training.fields.column import Decision
from vaeserve_training.fit.progress import Round, RunProgress

COPYING = 0.6  # beyond what chance gives


def warnings_about(
    manifest: Manifest, progress: RunProgress, decisions: Sequence[Decision]
) -> list[str]:
    held_out = manifest.held_out
    assert held_out is not None
    found = [f"Column {quote(d.name)}: {remark}." for d in decisions for remark in d.remarks]
    if held_out.active_latents == 0 or held_out.kl < 0.1:
        found.append(
            "Posterior collapse: the latents carry almost nothing, so the model treats features as "
            "independent and every row encodes alike. If the features are related, train for "
            "longer, lower --beta, or use a likelihood that learns its scale."
        )
    if (best := _best_long_before_the_end(manifest, progress)) is not None:
        found.append(
            f"Overfitting: the held-out ELBO fell after epoch {best.epoch:.0f}, whose weights "
            "were kept. Fewer --epochs would do as well, or leave the option out."
        )
    if held_out.closer and held_out.closer > COPYING + 1 / held_out.rows**0.5:
        found.append(
            f"Copying: {held_out.closer:.0%} of samples lie nearer to a training row than to a "
            "held-out one. More rows, fewer --epochs or a smaller --hidden would lessen it."
        )
    if held_out.rows < 99:
        found.append(
            f"Only {held_out.rows} rows calibrate p_value, so it is never below "
            f"{1 / (held_out.rows + 1):.3f}. About 1,000 rows in all allow a threshold of 0.01."
        )
    if progress.skipped:
        found.append(f"{progress.skipped} updates were not finite and were skipped.")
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
