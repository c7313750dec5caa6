"""Reading what earlier releases wrote. Their graphs run as they are, so their numbers stay."""

from typing import Any

# Format 1 did not record its likelihoods' traits.
_TRAITS = {
    "bernoulli": {"unit_interval": True, "binary": True, "discrete": True},
    "pixel": {"unit_interval": True, "discrete": True},
    "zero-inflated": {"hurdle": True},
}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """A stored manifest's fields, as today's `Manifest` takes them."""
    if manifest["format_version"] < 3:
        manifest = manifest | {"default_samples": {"elbo": 16, "impute": 256}}
    if manifest["format_version"] > 1:
        return manifest
    data = manifest["data"]
    if data["kind"] == "image":
        return manifest | {"data": data | {"traits": _TRAITS.get(data["likelihood"], {})}}
    columns = [column | {"traits": _TRAITS.get(column["type"], {})} for column in data["columns"]]
    return manifest | {"data": data | {"columns": columns}}
