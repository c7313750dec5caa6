"""report.html: one self-contained page about a run, which begins with its verdicts."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from html import escape

import numpy as np

from vaeserve_model.errors import first_line
from vaeserve_model.manifest import GRADES, REPORT, Manifest
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_training.report.evidence import Findings
from vaeserve_training.report.fit_sections import fit_sections
from vaeserve_training.report.html import bullets, document, prose, section, table
from vaeserve_training.report.leaks import leak_section
from vaeserve_training.report.run import RunFacts, Training
from vaeserve_training.report.verdict import Check, Judgement, on_alerts, on_samples

logger = logging.getLogger("vaeserve")

USES = {"alerts": "Flagging unusual {}s", "samples": "Making up new {}s"}
SIGNS = {"fit": "✓", "limited": "!", "unfit": "✗", "unknown": "?"}


def with_report(bundle: Bundle, examine: Callable[[], Findings], run: RunFacts) -> Bundle:
    """The bundle with its verdicts and its page, or without: they must not cost a finished run."""
    try:
        return reported(bundle, examine, run)
    except Exception as error:  # a user's own networks, too, may raise errors of every kind
        cause = f"{type(error).__name__}: {first_line(error)}"
        logger.warning("the bundle has no %s, which could not be made (%s)", REPORT, cause)
        return bundle


def reported(bundle: Bundle, examine: Callable[[], Findings], run: RunFacts) -> Bundle:
    manifest, found = bundle.manifest, examine()
    judged = {"alerts": on_alerts(manifest, found.alerts, run.training)}
    if found.samples:
        judged["samples"] = on_samples(manifest, found.samples, run.training)
    page = document(f"{run.model}: report", _page(manifest, judged, found, run)).encode()
    verdicts = {use: own.verdict for use, own in judged.items()}
    manifest = manifest.changed(evidence=found.samples and found.samples.stored, verdicts=verdicts)
    return replace(bundle, manifest=manifest, files={**bundle.files, REPORT: page})


def _page(
    manifest: Manifest, judged: Mapping[str, Judgement], found: Findings, run: RunFacts
) -> Iterator[str]:
    title = escape(run.model)
    yield f"<h1>Training report for {title}</h1><p>{prose(_origin(manifest, run.training))}</p>"
    if manifest.parent:
        yield f"<p>{prose(f'Its parent is the model {manifest.parent}.')}</p>"
    verdicts = (_verdict(use, own, manifest.data.row_noun) for use, own in judged.items())
    yield f'<div class="verdicts">{"".join(verdicts)}</div>'
    yield from (f'<p class="warning">{prose(warning)}</p>' for warning in run.warnings)
    if found.samples and found.samples.leak_tests:
        yield leak_section(found.samples.leak_tests)
    yield from found.sections
    if rules := run.rulebook.checked:
        kept = [
            (own.rule.text, "declared" if own.rule.is_declared else "found", own.outcome)
            for own in rules
        ]
        meaning = (
            "Samples keep these, and a row that breaks one is an alert. Declare more with --rule."
        )
        yield section("Rules", meaning, table(["rule", "origin", "in the training file"], kept))
    if run.decisions:
        lines = [
            (d.name, d.column.type if d.column else "left out", d.reason) for d in run.decisions
        ]
        meaning = "If a type is wrong, set it with --column NAME=TYPE."
        yield section("Columns", meaning, table(["column", "type", "why"], lines))
    yield from fit_sections(manifest, run.training.progress.history if run.training else ())


def _origin(manifest: Manifest, training: Training | None) -> str:
    assert manifest.held_out
    noun, summary = manifest.data.row_noun, manifest.data.summary
    if training is None:
        return (
            f"It was trained elsewhere, on {summary}. It was calibrated and tested on the "
            f"{manifest.held_out.rows:,} held-out {noun}s that you gave."
        )
    split, source = training.split, f" of {training.file}" if training.file else ""
    held_out = np.setdiff1d(np.r_[split.validation, split.calibration], split.training)
    return (
        f"It was trained on {len(split.training):,} of the {training.rows:,} {noun}s{source}: "
        f"{summary}. Another {len(held_out):,} were held out, to "
        f"test it on {noun}s that it had not learnt. Training stopped because {manifest.ending}. "
        "Ranges in brackets are 95% intervals."
    )


def _verdict(use: str, judgement: Judgement, noun: str) -> str:
    verdict = judgement.verdict
    checks = "".join(map(_check, judgement.checks))
    return (
        f'<div class="verdict {verdict.grade}"><hgroup>'
        f"<h2>{use.title()}: {GRADES[verdict.grade]}</h2><p>{USES[use].format(noun)}</p></hgroup>"
        f'<p>{prose(verdict.summary)}.</p><h3>The evidence</h3><ul class="checks">{checks}</ul>'
        f"<h3>What to do next</h3>{bullets(judgement.advice)}</div>"
    )


def _check(check: Check) -> str:
    grade = "limited" if check.is_caveat else check.grade
    said = f"<b>{prose(check.claim)}.</b> {prose(check.evidence)}"
    return f'<li class="{grade}"><i>{SIGNS[grade]}</i><p>{said}</p></li>'
