"""From evidence to a verdict, with no model."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.fields import field
from vaeserve_model.evidence import LeakTest
from vaeserve_model.kinds import TableKind
from vaeserve_training.data.split import Split
from vaeserve_training.fit.progress import Round, RunProgress
from vaeserve_training.report.diagnosis import warnings_about
from vaeserve_training.report.evidence import AlertEvidence, Relation, SampleEvidence, Share, Trial
from vaeserve_training.report.run import Training
from vaeserve_training.report.verdict import on_alerts, on_samples
from vaeserve_training.settings import Settings

LEAKY = "They give away training rows: do not hand them over"


def manifest(rows=500):
    held_out = SimpleNamespace(rows=rows, active_latents=2, kl=3.0)
    schema = TableKind(columns=[field(name="x", type="real")])
    return SimpleNamespace(held_out=held_out, data=schema, baseline=None, settings={"epochs": None})


def training(steps=5000, seconds=60.0, **options):
    progress = RunProgress(steps=steps, seconds=seconds)
    return Training(None, 50, Split.of(np.arange(50), 0), Settings(**options), progress)


def of_200(hits):
    return Share.of(np.arange(200) < hits)


def alerts(caught=190, false=2, level=0.01, is_gross=True):
    return AlertEvidence(
        level, [Trial("a slip", 200, of_200(caught), is_gross)], 200, of_200(false)
    )


def samples(detected=0.6, kept=0.9, broken=0, spotted=0.52):
    share = detected and Share(detected, detected - 0.02, detected + 0.02)
    relation = Relation(("street", "district"), 1.0, kept, 0.0, 0.1)
    leak_test = LeakTest(
        name="Spotting", rows=(800, 200), training=spotted, held_out=0.5, std_error=0.02, limit=0.1
    )
    return SampleEvidence(1000, share, relation, 2500, broken, [leak_test])


@pytest.mark.parametrize(
    ("found", "grade", "summary"),
    [
        (alerts(), "fit", "At p_value ≤ 0.01, expect about 10 false alerts in 1,000 rows"),
        (alerts(caught=4, is_gross=False), "limited", "It often misses a slip"),
        (alerts(caught=22, is_gross=False), "limited", "It often misses a slip"),
        (alerts(caught=80), "unfit", "It often misses a slip"),
        (alerts(false=15), "limited", "It raises more false alerts than it should"),
        (AlertEvidence(0.01), "unknown", "It could not be tried on faults"),
        (AlertEvidence(None), "unknown", "Too few rows were held out"),
    ],
)
def test_alerts_are_graded_by_their_worst_evidence(found, grade, summary):
    judgement = on_alerts(manifest(), found, training())
    assert (judgement.verdict.grade, judgement.verdict.summary) == (grade, summary)
    assert any("Alert when" in line for line in judgement.advice) == (grade in ("fit", "limited"))


def test_a_subtle_fault_that_often_escapes_is_named_in_a_fit_verdict():
    judgement = on_alerts(manifest(), alerts(caught=50, is_gross=False), training())
    assert judgement.verdict.grade == "fit"
    assert judgement.verdict.summary.endswith(". It often misses a slip")
    assert "Do not rely on it alone to find a slip." in judgement.advice


def test_a_small_table_is_told_the_threshold_that_it_allows():
    judgement = on_alerts(manifest(rows=34), alerts(level=0.05), training())
    assert "At p_value ≤ 0.05, expect about 29 false alerts" in judgement.verdict.summary
    assert any("0.01 would never fire" in line for line in judgement.advice)


@pytest.mark.parametrize(
    ("found", "grade", "summary"),
    [
        (samples(), "fit", "They are hard to tell from real rows"),
        (samples(0.82), "limited", "They can be told from real rows"),
        (samples(0.97), "unfit", "They are easily told from real rows"),
        (samples(kept=0.1), "unfit", "They weaken a strong relation"),
        (samples(broken=1), "unfit", "They break the table's rules"),
        (samples(None), "unknown", "Too few rows were held out"),
        (samples(0.97, spotted=0.7), "unfit", LEAKY),
        (samples(None, spotted=0.7), "unfit", LEAKY),
    ],
)
def test_samples_are_graded_by_their_worst_evidence(found, grade, summary):
    verdict = on_samples(manifest(), found, training()).verdict
    assert (verdict.grade, verdict.summary) == (grade, summary)


@pytest.mark.parametrize(("spotted", "word"), [(0.52, "passed"), (0.7, "FAILED")])
def test_the_stored_evidence_says_whether_samples_leak(spotted, word):
    stored = samples(broken=3, spotted=spotted).stored
    lines = dict(stored.lines())
    assert stored.leaks == (word == "FAILED")
    assert lines["leak test"].startswith(word)
    assert "in 60% of tries" in lines["detection"]
    assert lines["rules"] == "3 of 2,500 samples break one"


@pytest.mark.parametrize(
    ("run", "flag"),
    [
        (training(steps=40, epochs=1), "--epochs"),
        (training(steps=40, seconds=2.0, time_limit=2), "--time-limit"),
        (training(steps=40, seconds=2.0, time_limit=600), None),  # it stopped of itself
        (training(steps=4000, epochs=1), None),  # one epoch of a long file
    ],
)
def test_a_model_that_has_barely_trained_is_never_fit(run, flag):
    for judgement in (on_alerts(manifest(), alerts(), run), on_samples(manifest(), samples(), run)):
        assert (judgement.verdict.grade == "fit") == (flag is None)
        assert judgement.advice[0].startswith(f"Train for longer: raise {flag},") == bool(flag)


@pytest.mark.parametrize(("best", "advice"), [(9, "Train for longer"), (2, "Train on more rows")])
def test_more_epochs_are_advised_only_while_they_still_gain(best, advice):
    run, same = training(epochs=10), {"stage": "fit", "training_elbo": 0, "kl": 0, "active": 1}
    run.progress.history += [
        Round(epoch=n, reconstruction=-abs(n - best), **same) for n in range(11)
    ]
    assert on_samples(manifest(), samples(0.97), run).advice[0].startswith(advice)


def test_only_many_skipped_steps_are_worth_a_warning():
    few, many = (RunProgress(steps=5000, skipped=count) for count in (3, 400))
    assert warnings_about(manifest(rows=20), few, ()) == []
    [warning] = warnings_about(manifest(rows=20), many, ())
    assert warning.endswith("Lower --learning-rate.")
