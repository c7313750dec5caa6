"""`vaeserve inspect` and `vaeserve check`."""

from pathlib import Path
from typing import Any

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.settings import ServiceSettings


def inspect(folder: Path, as_json: bool) -> None:
    bundle = read_bundle(folder)
    manifest, schema = bundle.manifest, bundle.manifest.data
    if as_json:
        print(manifest.model_dump_json(indent=2, exclude={"calibration", "baseline"}))
        return
    made = manifest.settings
    lines = [
        ("id", manifest.id),
        *([("parent", str(manifest.parent))] if manifest.parent else []),
        (
            "format",
            f"{manifest.format_version}, {sum(map(len, bundle.files.values())) / 1e6:.1f} MB",
        ),
        ("network", " ".join([made["architecture"], ",".join(map(str, made.get("hidden", ())))])),
        (
            "latents",
            f"{len(manifest.latents)}, {manifest.posterior} posterior, {manifest.prior} prior",
        ),
        ("likelihood", schema.likelihood),
    ]
    if held := manifest.held_out:
        terms = f"reconstruction {held.reconstruction:.2f} - kl {held.kl:.2f}"
        lines += [
            ("held out", f"{held.rows} {schema.row_noun}s, {held.active_latents} active latents"),
            ("elbo", f"{held.elbo:.2f} ± {held.elbo_std_error:.2f} = {terms}"),
            *([("bits/dim", f"{held.bits_per_dim:.3f}")] if held.bits_per_dim else []),
        ]
    if manifest.ending:
        lines.append(("stopped", f"because {manifest.ending}"))
    if manifest.evidence:
        lines += manifest.evidence.lines()
    lines += [(use, str(verdict)) for use, verdict in manifest.verdicts.items()]
    _print([*lines, *schema.lines(), *(("rule", rule.line) for rule in schema.rules)])


def check(folder: Path, **options: Any) -> None:
    runtime = Runtime(read_bundle(folder), ServiceSettings.checked(**options))
    _print(
        [
            ("model", runtime.manifest.id),
            ("device", f"{runtime.device} ({runtime.device_reason})"),
            ("buffers", "bound" if runtime.bound else "plain"),
            *((phase, f"{seconds * 1000:.0f} ms") for phase, seconds in runtime.timings.items()),
            ("speed", f"{1 / runtime.seconds_per_draw:,.0f} draws a second"),
            ("result", f"ok: all {len(runtime.sessions)} graphs agree with torch's answers"),
        ]
    )


def _print(lines: list[tuple[str, str]]) -> None:
    print("\n".join(f"{name:<11}{value}" for name, value in lines))
