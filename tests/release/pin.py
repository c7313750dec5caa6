"""Pins a release's formats in `fixtures/`. Run it with the release itself, never with later code:

PYTHONPATH=RELEASE:RELEASE/model:RELEASE/service:RELEASE/training python tests/release/pin.py
"""

import json
import threading
from contextlib import suppress

import numpy as np
from observations import FIXTURES, RUNS, answers, http_surface, python_surface

import vaeserve
from tests.support.servers import serving
from vaeserve._api.training import read_for_training
from vaeserve_model.manifest import FORMAT_VERSION
from vaeserve_training.fit.loop import Interrupted
from vaeserve_training.trainer import train


def write_data():
    random = np.random.default_rng(0)
    lines = ["id,plan,stars,active,balance,spend,age,visits,refund,joined"]
    for row, size in enumerate(random.normal(size=200)):
        noise = random.normal(size=5)
        cells = [
            f"C{row:03}",
            ["basic", "plus", "pro"][np.digitize(size + 0.3 * noise[0], [0, 1])],
            random.integers(1, 4),
            int(size + noise[1] > 0),
            round(900 * size + 250 * noise[2], 2),
            round(np.exp(3 + 1.2 * size), 2),
            "" if row % 17 == 1 else round(45 + 9 * size + 4 * noise[3]),
            random.poisson(np.exp(1.3 * size)),
            round(np.exp(2 + noise[4]), 2) * (row % 3 == 0),
            np.datetime64("2024-01-01") + random.integers(300),
        ]
        lines.append(",".join(map(str, cells)))
    (FIXTURES / "table.csv").write_text("\n".join(lines) + "\n")
    y, x = np.mgrid[:4, :5]
    centres = 4 * random.random((2, 60, 1, 1))
    spots = np.exp(-((y - centres[0]) ** 2 + (x - centres[1]) ** 2) / 4)
    np.save(FIXTURES / "image.npy", (255 * spots).round().astype(np.uint8))
    hours = np.arange(240)
    times = np.datetime64("2024-01-01T00:00") + 60 * hours
    level = (10 + 3 * np.sin(2 * np.pi * hours / 24) + 0.3 * random.normal(size=240)).round(2)
    lines = [f"{time},{value}" for time, value in zip(times, level, strict=True)]
    (FIXTURES / "series.csv").write_text("\n".join(["time,level", *lines]) + "\n")


class StopAfter(threading.Event):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def is_set(self):
        self.steps -= 1
        return self.steps <= 0


def write_checkpoint(kind, data, options):
    settings, rows = read_for_training(data, options)
    with suppress(Interrupted):
        train(rows, FIXTURES / kind, settings, stop=StopAfter(9))


def main():
    write_data()
    pinned = {"python": python_surface()}
    for kind, (data, options) in RUNS.items():
        if not kind.startswith(f"format{FORMAT_VERSION}/"):
            continue
        model = vaeserve.train(data, FIXTURES / kind, progress=False, **options)
        write_checkpoint(kind, data, options)
        with serving(FIXTURES / kind) as server:
            pinned[kind] = {"answers": answers(model), "http": http_surface(server.http)}
    for name, content in pinned.items():
        (FIXTURES / f"{name}.json").write_text(json.dumps(content, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
