"""What went wrong in a run, in plain words."""

from collections.abc import Sequence

from vaeserve_model.bundle.manifest import Manifest
from vaeserve_model.errors import quote
from vaeserve_training.data.columns import Decision
from vaeserve_training.fit.progress import RunProgress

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
    rounds = [past for past in progress.history if past.stage != "gaps"]
    if rounds:
        kept = max(
            (past for past in rounds if past.stage == rounds[-1].stage), key=lambda r: r.elbo
        )
        gap, last = kept.training_elbo - kept.elbo, rounds[-1]
        notable = max(
            1.0,
            0.15 * manifest.data.width if manifest.data.kind == "table" else 0.03 * abs(kept.elbo),
        )
        if gap > notable:
            smaller = "--architecture pyramid with a " if manifest.global_latents else "a "
            found.append(
                f"Overfitting: at epoch {kept.epoch:.0f}, the ELBO was {kept.training_elbo:.1f} on "
                f"training rows and {kept.elbo:.1f} on validation rows. "
                f"p_value allows for this; more rows or {smaller}smaller --hidden would "
                "generalise better."
            )
        elif kept.elbo - last.elbo > notable and last.training_elbo > kept.training_elbo:
            found.append(
                f"Overfitting: the held-out ELBO fell after epoch {kept.epoch:.0f}, whose weights "
                "were kept. Fewer --epochs would do as well."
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
