"""`vaeserve demo`: scikit-learn's copy of the UCI handwritten digits (Alpaydin and Kaynak)."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._api.training import require_trainer, train
from vaeserve_model.manifest import MANIFEST
from vaeserve_service import server
from vaeserve_service.routes.openapi import example_row
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings


def run(output: Path, serve: bool, **options: Any) -> None:
    settings = ServiceSettings.checked(**options)
    if not (output / MANIFEST).exists():
        require_trainer()
        from sklearn.datasets import load_digits

        pixels = np.round(load_digits().images * (255 / 16)).astype(np.uint8)
        train(pixels, output, device=settings.device)
    if serve:
        server.serve([output], settings, _introduce)


def _introduce(url: str, service: Service) -> None:
    [runtime] = (model.loaded.runtime for model in service.models.values() if model.loaded)

    def body(name: str, row: list[Any]) -> str:
        return json.dumps({name: [row]}, separators=(",", ":"))

    x, z = body("x", example_row(runtime)), body("z", [0] * runtime.latent_dim)
    print(
        f"\nExplorer  {url}/\nAPI       {url}/docs\n\n"
        f"curl '{url}/sample?n=1&seed=1'\n"
        f"curl '{url}/sample?n=64&mean=true' -H 'Accept: image/png' -o digits.png\n"
        f"curl {url}/decode -d '{z}'\n"
        f"curl {url}/encode -d '{x}'\n"
        f"curl {url}/elbo -d '{x}'\n\nCtrl-C stops the service.",
        flush=True,
    )
