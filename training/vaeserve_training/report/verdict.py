"""Whether to trust a model, for a reader who knows no VAEs."""

import math
from dataclasses import dataclass
from typing import Literal

from vaeserve_model.manifest import Manifest
from vaeserve_training.report.run import RunFacts

LEAST_GAIN = 0.1  # nats a row, below which the model and the baseline are as good as equal
CUT_SHORT = ("--epochs", "--time-limit")


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "fair", "poor"]
    headline: str
    sentences: list[str]
    advice: list[str]


def verdict_on(manifest: Manifest, run: RunFacts) -> Verdict:
    held_out, schema = manifest.held_out, manifest.data
    assert held_out
    noun, part = schema.row_noun, schema.value_noun
    if run.rows is None or held_out.independent is None:
        made = f"It was trained elsewhere, on {schema.summary}."
        checked = f"Its scores are calibrated on the {held_out.rows:,} {noun}s that you gave."
        return Verdict("fair", "This model was exported as it is", [made, checked], [])

    source = f" from {run.file}" if run.file else ""
    sentences = [
        f"It was trained on {run.rows:,} {noun}s{source}: {schema.summary}. "
        f"Training stopped because {manifest.ending}.",
        f"It was then tested on {held_out.rows:,} {noun}s that it had never seen, beside a simple "
        f"model that learns each {part} by itself.",
    ]
    gain = held_out.log_likelihood - held_out.independent
    if gain > LEAST_GAIN:
        sentences[1] += (
            f" It finds a typical one {_times(gain)} as likely as the simple model does."
        )
        notes = "; read the warnings below" if run.warnings else ""
        headline = f"The model has learnt how the {part}s go together{notes}"
        return Verdict("fair" if notes else "good", headline, sentences, _advice(manifest, False))
    if gain < -LEAST_GAIN:
        sentences[1] += f" The simple model finds a typical one {_times(-gain)} as likely."
    sentences.append(
        f"So do not count on it to see a broken relation between {part}s, to fill a gap from the "
        "rest, or to keep relations in its samples."
    )
    headline = f"The model is no better than treating each {part} alone"
    return Verdict("poor", headline, sentences, _advice(manifest, True))


def _advice(manifest: Manifest, is_poor: bool) -> list[str]:
    advice = []
    if flag := next((flag for flag in CUT_SHORT if flag in (manifest.ending or "")), None):
        advice.append(f"It may still have been improving: raise {flag}, or leave it out.")
    if is_poor:
        advice += [
            f"Give it more {manifest.data.row_noun}s"
            + (
                ", and leave out identifiers and codes with --ignore."
                if manifest.data.fields
                else "."
            ),
            "If the data really has no relations, nothing is wrong: the model then only knows "
            "which values are usual, and still flags those that are not.",
        ]
    return advice


def _times(nats: float) -> str:
    if nats > math.log(1e6):
        return f"about 10^{nats / math.log(10):,.0f} times"
    return f"about {float(f'{math.exp(nats):.2g}'):,g} times"
