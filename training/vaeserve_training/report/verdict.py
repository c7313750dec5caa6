"""Whether a model is fit for alerts and for samples, for a reader who knows no VAEs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vaeserve_model.manifest import Grade, Manifest, Verdict
from vaeserve_training.report.detection import FEWEST_ROWS
from vaeserve_training.report.evidence import (
    LEVELS,
    AlertEvidence,
    Relation,
    SampleEvidence,
    Share,
    Trial,
    expected_false_alerts,
)
from vaeserve_training.report.run import Training

WORST_FIRST: tuple[Grade, ...] = ("unfit", "unknown", "limited", "fit")
# A run that an option ends before these many steps is limited, and unfit.
FEW_STEPS, VERY_FEW_STEPS = 300, 100
SUBTLE = 0.25  # of the rows with a subtle fault, which must alert
# The shares at which samples become limited, and unfit.
DETECTED = 0.75, 0.9  # of the pairs in which the classifier picks the real row
LOST = 0.25, 0.6  # of a strong relation's strength


@dataclass(frozen=True)
class Check:
    """One piece of evidence, and what follows from it."""

    grade: Grade
    claim: str  # a few words, which sum up the verdict if no check is worse
    evidence: str
    advice: Sequence[str] = ()
    is_caveat: bool = False  # whether it limits the use of a model that is fit all the same


@dataclass(frozen=True)
class Judgement:
    checks: Sequence[Check]
    if_fit: str  # the summary, if every check passes
    usage: Sequence[str]  # advice for a model that may be used

    @property
    def verdict(self) -> Verdict:
        worst = min(self.checks, key=lambda check: WORST_FIRST.index(check.grade))
        caveats = [check.claim for check in self.checks if check.is_caveat]
        summary = ". ".join([self.if_fit, *caveats]) if worst.grade == "fit" else worst.claim
        return Verdict(grade=worst.grade, summary=summary)

    @property
    def advice(self) -> list[str]:
        remedies = [line for check in self.checks if check.grade != "fit" for line in check.advice]
        is_usable = self.verdict.grade in ("fit", "limited")
        return list(dict.fromkeys([*remedies, *(self.usage if is_usable else ())]))


def on_alerts(manifest: Manifest, found: AlertEvidence, training: Training | None) -> Judgement:
    assert manifest.held_out
    rows, noun, level = manifest.held_out.rows, manifest.data.row_noun, found.level
    lowest = 1 / (rows + 1)
    floor = f"p_value is a rank among {rows:,} held-out {noun}s, so is never below {lowest:.2g}."
    stretches = manifest.baseline.stretches if manifest.baseline else None
    if stretches and manifest.calibration:
        rows = len(manifest.calibration.anomaly_scores)
        floor = (
            "Neighbouring rows go together, so the held-out ones are worth only "
            f"{stretches.held_out:,.0f} independent rows. A longer file narrows the range."
        )
    more = f"Train on {found.enough_rows:,} {noun}s or more to alert at {LEVELS[0]}."
    if level is None:
        too_few = Check("unknown", f"Too few {noun}s were held out", floor, [more])
        return Judgement([too_few, *_length(training)], "", ())
    own_faults = f"If you have {noun}s with known faults, score them to see how many alert."
    expected = expected_false_alerts(rows, level, stretches.held_out if stretches else 0)
    checks = [
        *_length(training),
        *(_trial(manifest, trial, level, training) for trial in found.trials),
        _false_alerts(manifest, found, expected, floor),
    ]
    if not found.trials:
        evidence = f"These {noun}s allow none of the faults that the report plants."
        checks.append(Check("unknown", "It could not be tried on faults", evidence, [own_faults]))
    usage = [f"Alert when p_value, from vaeserve score or POST /elbo, is at most {level}."]
    if level > LEVELS[0]:
        usage.append(f"A threshold of {LEVELS[0]} would never fire. {more}")
    missed = (trial.name for trial in found.trials if trial.caught.value < 0.5)
    usage += [f"Do not rely on it alone to find {name}." for name in missed]
    if not manifest.data.rows_stand_alone:
        usage.append("False alerts come in bursts: count events, with vaeserve score --events.")
    usage.append(own_faults)
    return Judgement(checks, _expectation(noun, found, expected), usage)


def on_samples(manifest: Manifest, found: SampleEvidence, training: Training | None) -> Judgement:
    noun, remedies = manifest.data.row_noun, _remedies(manifest, training)
    checks = [*_leaks(found), *_length(training), _detection(noun, found, remedies)]
    checks += _rules(found, remedies)
    if found.detection:  # or else the rows are too few to measure relations
        checks += _relation(found.weakened, remedies)
    if not manifest.data.fields:
        usage = ["For pictures to look at, vaeserve sample --mean leaves out the pixels' noise."]
    elif manifest.data.rows_stand_alone:
        usage = ["If your rows keep a rule that is not listed here, declare it with --rule."]
    else:
        usage = ["Use samples as single readings. They do not follow each other in time."]
    usage.append(
        "A passed leak test is evidence, and no proof that samples are anonymous."
        if found.leak_tests
        else "No leak test was run. Do not assume that samples are anonymous."
    )
    return Judgement(checks, f"They are hard to tell from real {noun}s", usage)


def _length(training: Training | None) -> Iterator[Check]:
    if training and training.limits and (steps := training.progress.steps) < FEW_STEPS:
        flags = " or ".join(training.limits)
        evidence = f"It took {steps:,} steps under {flags}; it needs hundreds at the least."
        grade: Grade = "unfit" if steps < VERY_FEW_STEPS else "limited"
        yield Check(grade, "The model has barely trained", evidence, [_longer(training)])


def _trial(manifest: Manifest, trial: Trial, level: float, training: Training | None) -> Check:
    """A gross fault must mostly alert. A subtle one that often does not is named as a caveat."""
    caught, noun = trial.caught, manifest.data.row_noun
    evidence = f"Of {trial.rows} ordinary {noun}s given this fault, {_percent(caught)} alert."
    if caught.value >= 0.5:
        return Check("fit", f"It usually catches {trial.name}", evidence)
    missed = f"It often misses {trial.name}"
    if trial.is_gross:
        return Check("unfit", missed, evidence, _remedies(manifest, training))
    if caught.value >= SUBTLE and caught.low > 2 * level:
        return Check("fit", missed, evidence, is_caveat=True)
    evidence += f" The pass mark is {SUBTLE:.0%}."
    return Check("limited", missed, evidence, _remedies(manifest, training))


def _false_alerts(manifest: Manifest, found: AlertEvidence, expected: Share, floor: str) -> Check:
    noun, seen = manifest.data.row_noun, found.false_alerts
    evidence = (
        f"This model's own rate may be from {_in_1000(expected.low)} to {_in_1000(expected.high)}, "
        f"as long as new {noun}s are like the old. {floor}"
    )
    if seen:
        count = round(seen.value * found.ordinary_rows)
        evidence += f" Of {found.ordinary_rows:,} other held-out {noun}s, {count:,} alerted."
    if seen and seen.low > expected.high:
        advice = [f"Train on more {noun}s, which cover all that is ordinary."]
        return Check("limited", "It raises more false alerts than it should", evidence, advice)
    return Check("fit", _expectation(noun, found, expected), evidence)


def _expectation(noun: str, found: AlertEvidence, expected: Share) -> str:
    count = _in_1000(expected.value)
    return f"At p_value ≤ {found.level}, expect about {count} false alerts in 1,000 {noun}s"


def _detection(noun: str, found: SampleEvidence, remedies: Sequence[str]) -> Check:
    if found.detection is None:
        evidence = f"{found.rows} were, and comparing them with samples takes {FEWEST_ROWS}."
        more = [f"Train on more {noun}s. Until then, judge the samples by eye."]
        return Check("unknown", f"Too few {noun}s were held out", evidence, more)
    grade = _grade(found.detection.value, *DETECTED)
    ease = {"fit": "are hard to tell", "limited": "can be told", "unfit": "are easily told"}[grade]
    evidence = (
        f"Shown a sample and one of {found.rows:,} held-out {noun}s, a classifier picks the real "
        f"one in {_percent(found.detection)} of tries. Guessing gets 50%, and the pass mark is "
        f"{DETECTED[0]:.0%} or less."
    )
    return Check(grade, f"They {ease} from real {noun}s", evidence, remedies)


def _relation(weakened: Relation | None, remedies: Sequence[str]) -> Iterator[Check]:
    if weakened is None:
        return
    pair = " and ".join(f"“{name}”" for name in weakened.columns)
    grade = _grade(1 - weakened.sampled / weakened.real, *LOST)
    claim = "They keep strong relations" if grade == "fit" else "They weaken a strong relation"
    evidence = (
        f"The one kept worst is between {pair}: {weakened.real:.2f} in real rows and "
        f"{weakened.sampled:.2f} in samples, on a scale of 0 to 1."
    )
    if weakened.sampled_clashes >= 0.01:
        evidence += (
            f" {weakened.sampled_clashes:.0%} of samples pair two values that almost never go "
            f"together, against {weakened.real_clashes:.0%} of held-out rows."
        )
    yield Check(grade, claim, evidence, remedies)


def _rules(found: SampleEvidence, remedies: Sequence[str]) -> Iterator[Check]:
    evidence = f"Of {found.checked:,} samples, {found.broken or 'none'} broke one."
    if found.broken:
        yield Check("unfit", "They break the table's rules", evidence, remedies)
    elif found.checked:
        yield Check("fit", "They keep the table's rules", evidence)


def _leaks(found: SampleEvidence) -> Iterator[Check]:
    if failed := [test for test in found.leak_tests if test.failed]:
        advice = [
            "Do not hand over the samples or this model's folder.",
            "Train again with --protect 5, which is the default, or higher. Leave out with "
            "--ignore any column that names people.",
            "If it still fails, train on more rows, or with a smaller --hidden or fewer --epochs.",
        ]
        evidence = " ".join(["The leak test failed.", *(f"{test}." for test in failed)])
        yield Check(
            "unfit", "They give away training rows: do not hand them over", evidence, advice
        )
    elif found.leak_tests:
        evidence = "They tell little more of training rows than of others. The figures are below."
        yield Check("fit", "They pass the leak test", evidence)


def _remedies(manifest: Manifest, training: Training | None) -> list[str]:
    """What may improve a model that failed a check, the likeliest first."""
    if training is None:
        return ["Train the model further and export it again, or try vaeserve train."]
    if training.limits and not training.peaked_early:
        return [_longer(training)]
    remedies = [f"Train on more {manifest.data.row_noun}s."]
    if manifest.data.fields:
        remedies.append(
            "Check each column's type below, and leave out with --ignore any column that can be "
            "worked out from the others."
        )
    return remedies


def _longer(training: Training) -> str:
    return f"Train for longer: raise {' and '.join(training.limits)}, or give no limit."


def _grade(value: float, limited: float, unfit: float) -> Grade:
    return "unfit" if value > unfit else "limited" if value > limited else "fit"


def _percent(share: Share) -> str:
    return f"{share.value:.0%} ({100 * share.low:.0f} to {share.high:.0%})"


def _in_1000(share: float) -> str:
    return f"{1000 * share:.0f}"
