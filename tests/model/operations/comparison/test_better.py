"""What `better` says, for made-up scores whose truth is known."""

import numpy as np
import pytest
from scipy import stats

import vaeserve
from tests.release.observations import FIXTURES
from vaeserve_model.operations.comparison.common import Common
from vaeserve_model.operations.comparison.contest import Contest
from vaeserve_model.operations.comparison.result import Difference
from vaeserve_model.operations.comparison.verdict import Evidence

ROWS, LEVEL = 4000, 0.05
OPPOSITE = {"old": "new", "new": "old", "neither": "neither"}


@pytest.fixture(scope="module")
def runtime():
    return vaeserve.load(FIXTURES / "format2/table")._runtime


def scores(seed, anomalous, fit=0.0, alerts=LEVEL, sees=3.0):
    """Of a model that alerts on that share of ordinary rows, and `sees` anomalies so far out."""
    shared, own = np.random.default_rng(0), np.random.default_rng(seed)
    score = 0.8 * shared.normal(size=ROWS) + 0.6 * own.normal(size=ROWS) + sees * anomalous
    return {
        "score": score,
        "p_value": stats.norm.sf(score) * LEVEL / alerts,
        "fit": shared.normal(-20, 3, ROWS) + own.normal(fit, 0.5, ROWS) - 50 * sees * anomalous,
        "known": np.full(ROWS, 9),
        "digest": np.arange(ROWS, dtype=np.uint64),
    }


def judged(runtime, old, new, anomalies=0, labelled=True, fits=True, seeds=(1, 2)):
    anomalous, results = (np.arange(ROWS) < anomalies) * 1.0, []
    both = [scores(seed, anomalous, **own) for seed, own in zip(seeds, (old, new), strict=True)]
    for order in (both, both[::-1]):
        contest = Contest(runtime, runtime, Common(refusal=None if fits else "of this"), LEVEL)
        for scoring, fields in zip(contest.scorings, order, strict=True):
            scoring.fields = fields.copy
        results.append(contest.result(anomalous if anomalies and labelled else None))
    assert results[1].better == OPPOSITE[results[0].better]
    return results[0]


CALIBRATED = {"seeds": (1, 1)}
CASES = {
    "two seeds": ({}, {"fit": 0.1, "alerts": 0.07}, {}, "neither", "Neither is clearly better"),
    "a better fit": ({}, {"fit": 1}, {}, "new", "fits the rows better"),
    "calibrated": ({"alerts": 0.09}, {}, CALIBRATED, "new", "promised 5%"),
    "calibrated, from too few alerts": ({"alerts": 0.01}, {}, CALIBRATED, "new", "promised"),
    "from too few to too many": ({"alerts": 0.005}, {"alerts": 0.12}, CALIBRATED, "neither", ""),
    "calibrated for no gain": ({"alerts": 0.06}, {}, CALIBRATED, "neither", "Neither"),
    "calibrated on faulty rows": ({}, {"alerts": 0.01}, CALIBRATED | {"anomalies": 200}, "old", ""),
    "silent": ({"alerts": 0.9}, {"alerts": 0.006}, CALIBRATED, "neither", "Neither"),
    "both alert on half": ({"alerts": 0.5}, {"alerts": 0.4}, {}, "neither", "far too often"),
    "better detection": ({"sees": 1}, {}, {"anomalies": 100}, "new", "ranks the anomalies better"),
    "blind": ({}, {"sees": 0}, {"anomalies": 400}, "old", "ranks the anomalies better"),
    "blind, and nearer": ({"alerts": 0.2}, {"sees": 0}, {"anomalies": 99}, "neither", "conflicts"),
    "blind to one": ({"alerts": 0.2}, {"sees": 0}, {"anomalies": 1}, "neither", "AUROC is lower"),
    "perhaps blind": (
        {},
        {"sees": 0},
        {"anomalies": 400, "labelled": False, "fits": False},
        "neither",
        "seeing less",
    ),
    "of no use": ({"alerts": 0.9}, {}, {"fits": False}, "new", "promised"),
    "conflict": ({}, {"fit": 1, "alerts": 0.2}, {}, "neither", "fits the rows better, but the old"),
}


@pytest.mark.parametrize(("old", "new", "how", "better", "why"), CASES.values(), ids=CASES)
def test_better(runtime, old, new, how, better, why):
    result = judged(runtime, old, new, **how)
    assert (result.better, why in result.reason) == (better, True), result


def test_anomalies_count_towards_neither_fit_nor_false_alarms(runtime):
    result = judged(runtime, {}, {"sees": 0}, anomalies=400)
    assert result.fit.difference == pytest.approx(0, abs=3 * result.fit.std_error)
    assert result.alerts.old == pytest.approx(LEVEL, abs=0.01)
    assert result.recall.old == pytest.approx(stats.norm.sf(stats.norm.isf(LEVEL) - 3), abs=0.04)


@pytest.mark.parametrize(("share", "better"), [(0.3, "new"), (0.1, "neither")])
def test_fewer_alerts_alone_count_only_against_far_too_many(share, better):
    alerts = Difference(share, 0.01, 0.01 - share, 0.005, favours="new")
    evidence = Evidence(0.01, None, alerts, None, None, {"old": True, "new": True})
    assert evidence.verdict()[0] == better
