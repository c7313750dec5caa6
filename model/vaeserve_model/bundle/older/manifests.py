"""Fills in the fields that older manifests lack."""

from collections.abc import Mapping
from typing import Any

from vaeserve_model.manifest import REPORT

_TRAITS = {
    "bernoulli": {"unit_interval": True, "binary": True, "discrete": True},
    "pixel": {"unit_interval": True, "discrete": True},
    "zero-inflated": {"hurdle": True},
}
# The constants that were in the source when formats 1 and 2 were written.
_SAMPLES = {"elbo": 16, "impute": 256}
_ESTIMATION = {
    "most_hidden": 32,
    "notable": 4.0,
    "rare_cell": 0.0,
    "tie": 1.5,
    "certain": 0.0,
    "blames_lags": True,
    "redraws": 3,
    "fewest_candidates": 32,
    "given_candidates": 128,
    "fewest_effective": 0,
    "refine_draws": 16,
    "corrects_drift": False,
}
_WINDOWS = {"whole_steps": 5, "blocks": 4, "fewest_jitter_steps": 8, "stillness": 0.05}
_WINDOWS |= {"recent": 4, "least_known": 0.5, "oldest_steps": 2}


def upgraded(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """A stored manifest's fields, as today's `Manifest` takes them."""
    if (version := manifest["format_version"]) > 2:
        return dict(manifest)
    data, estimation = dict(manifest["data"]), dict(_ESTIMATION)
    if data["kind"] == "image":
        data = {"form": "picture", "traits": _TRAITS.get(data["likelihood"], {})} | data
    else:
        data |= {"form": "table", "columns": list(map(_field, data["columns"]))}
        if data.get("series"):
            data |= {"form": "series", "series": data["series"] | _WINDOWS}
            estimation["fewest_effective"] = 16
        if version == 1:  # it hid every cell in turn, and stopped there
            estimation |= {"most_hidden": len(data["columns"]), "redraws": 0}
    added = {"default_samples": _SAMPLES, "products_per_draw": _products(manifest)}
    return {**manifest, "data": data, "estimation": estimation, **added}


def hashed_files(manifest: Mapping[str, Any]) -> dict[str, str]:
    """The files that count towards a bundle's id. The report names its folder, which may be any."""
    counts_report = manifest["format_version"] == 1
    return {name: own for name, own in manifest["files"].items() if counts_report or name != REPORT}


def _products(manifest: Mapping[str, Any]) -> int:
    """A guess at the decoder's multiply-adds, from the inputs of its widest layer's activations."""
    settings = manifest["settings"]
    kernel = 9 if settings.get("architecture") in ("conv", "pyramid") else 1
    return int(manifest["values_per_draw"] * kernel * max(settings.get("hidden") or [1]) // 2)


def _field(column: Mapping[str, Any]) -> dict[str, Any]:
    telling = {"calendar": "date", "labels": "label", "levels": "level"}
    form = next((form for key, form in telling.items() if column.get(key)), "number")
    return {"form": form, "traits": _TRAITS.get(column["type"], {}), **column}
