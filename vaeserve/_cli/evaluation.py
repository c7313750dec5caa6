"""`vaeserve evaluate`: a file's mean scores, and how well its known anomalies are found."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._cli.defects import Defects
from vaeserve._cli.labels import Labelled
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model
from vaeserve_model.errors import InputError
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.detection import Detection
from vaeserve_model.operations.evaluation import EVALUATION_SAMPLES, Evaluation, inference_gaps
from vaeserve_model.runtime.bundle import Capability

GAP_SAMPLES = 500  # the draws that stand in for ln p(x)
GAP_VALUES = 2**31  # activations spent on the gaps by default: some seconds' worth


def evaluate(
    model: Path,
    data: Path,
    masks: Path | None,
    refine: int,
    binarize: bool,
    as_json: bool,
    gap_rows: int | None = None,
    label: str | None = None,
    level: float | None = None,
    **options: Any,
) -> None:
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation, bernoulli = Elbo.parse(options), runtime.modelled.traits.binary
    if binarize and not bernoulli:
        raise InputError("--binarize is for a model with the bernoulli likelihood")
    cost = runtime.manifest.values_per_draw * (2 * GAP_SAMPLES + 48 * refine)
    gap_rows = gap_rows or min(256, max(8, GAP_VALUES // cost))
    usual = runtime.default_samples.elbo if runtime.has_one_graph else EVALUATION_SAMPLES
    samples = operation.samples or usual
    evaluation = Evaluation(runtime, samples, operation.seed)
    defects = Defects.of(runtime, data, masks, level)
    labelled = Labelled(label) if label else defects
    scoring = operation.changed(explain=bool(masks))
    random, grey = np.random.default_rng(operation.seed), False
    # Each row gets a random key, and those with the lowest are a fair sample for the gaps.
    kept, keys = np.empty((0, runtime.modelled.width), runtime.modelled.dtype), np.empty(0)
    with file_rows(runtime, data, reading, samples) as pieces:
        for piece in pieces:
            chunk, x = piece.chunk, piece.batch.modelled(slice(None))
            if defects:
                if not len(rows := defects.pictures_in(chunk)):
                    continue
                chunk, x = chunk.take(rows), x[rows]
            if binarize:
                x = np.where(np.isnan(x), x, random.random(x.shape) < x)
            grey = grey or (bernoulli and bool((x * (1 - x) > 0).any()))
            if labelled or runtime.has_one_graph:
                scores = scoring.run_modelled(runtime, x)
            if labelled:
                labelled.add(chunk, scores)
            if runtime.has_one_graph:  # any other run would pass through the backbone again
                evaluation.add_scores(scores)
                continue
            evaluation.add(x)
            keys = np.concatenate([keys, random.random(len(x))])
            lowest = keys.argsort()[:gap_rows]
            kept, keys = np.concatenate([kept, x])[lowest], keys[lowest]
    if grey:
        print(
            "Grey values have no Bernoulli probability; --binarize gives true bounds.",
            file=sys.stderr,
        )

    detection = labelled.detection() if labelled else None
    found = defects.figures() if defects else {}
    estimates = dict(evaluation.estimates)
    counts = {"rows": evaluation.rows, "samples": samples}
    if refine and Capability.REFINE in runtime.capabilities:
        estimates |= inference_gaps(runtime, kept, refine, GAP_SAMPLES, operation.seed)
        counts["gap_rows"] = len(kept)
    figures: dict[str, Any] = dict(counts)
    if not runtime.has_one_graph:
        figures["active_latents"] = evaluation.active_latents
    if bits := evaluation.bits_per_dim("log_likelihood"):
        figures["bits_per_dim"] = bits
    if as_json:
        figures |= {name: asdict(value) for name, value in estimates.items()}
        print(json.dumps(figures | (asdict(detection) if detection else {}) | found, indent=2))
        return
    print(*(f"{name:<19}{round(value, 4):>12}" for name, value in figures.items()), sep="\n")
    print(*(f"{k:<19}{v.mean:>12.3f} ± {v.std_error:.3f}" for k, v in estimates.items()), sep="\n")
    if detection:
        _print_detection(detection, found)


def _print_detection(detection: Detection, more: dict[str, Any]) -> None:
    print()
    for name, value in (vars(detection) | more).items():
        if name != "thresholds":
            print(f"{name:<19}{round(value, 4):>12}")
    print("\np_value up to     alerts  precision  recall")
    for own in detection.thresholds:
        precision = "-" if own.precision is None else f"{own.precision:.3f}"
        print(f"{own.p_value:<13}{own.alerts:>11,}{precision:>11}{own.recall:>8.3f}")
