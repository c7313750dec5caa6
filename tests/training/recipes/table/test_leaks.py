"""The leak test, on samples that are known to be honest or to leak."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.fields import field
from vaeserve_training.data.split import Split
from vaeserve_training.recipes.table import leaks
from vaeserve_training.recipes.table.attacks import Column, attack

FIELDS = [
    *(field(name=name, type="real") for name in ("age", "pay", "height", "debt")),
    field(name="contact", type="categorical", labels=[f"c{n}" for n in range(64)]),
]


def people(count, seed):
    """Their contact is one of the first four labels, and a fifth of their debts are gaps."""
    random = np.random.default_rng(seed)
    rows = np.c_[random.normal(size=(count, 4)), random.integers(4, size=count)]
    rows[:, 1] += rows[:, 0]
    rows[random.random(count) < 0.2, 3] = np.nan
    return rows


def failed(samples, training, held_out):
    return [t.name for t in leaks.leak_tests(FIELDS, samples, training, held_out) if t.failed]


def test_fresh_rows_pass():
    for seed in range(0, 15, 3):
        assert not failed(people(2000, seed), people(240, seed + 1), people(60, seed + 2))


def test_jittered_training_rows_fail_every_test():
    training, held_out = people(400, 0), people(100, 1)
    samples = np.tile(training, (4, 1))
    samples[:, :4] += np.random.default_rng(2).normal(0, 0.01, (1600, 4))
    assert len(failed(samples, training, held_out)) == 5


def test_a_few_copies_among_fresh_rows_show_in_the_tail():
    training, held_out = people(800, 0), people(400, 1)
    samples = np.r_[people(1000, 2), training[:130]]
    assert "Spotting them with confidence" in failed(samples, training, held_out)


@pytest.mark.parametrize("owners_known", [True, False])
def test_rare_labels_fail_only_if_they_tell_of_training_rows(owners_known):
    """The model has the labels of held-out rows too, so it may use all of them alike."""
    training, held_out, samples = people(800, 0), people(200, 1), people(2000, 2)
    training[:48, 4], held_out[:12, 4] = np.arange(4, 52), np.arange(52, 64)
    if owners_known:
        samples[:144] = np.tile(training[:48], (3, 1))
        samples[:144, :4] += np.random.default_rng(3).normal(0, 0.5, (144, 4))
    else:
        samples[:180, 4] = np.tile(np.arange(4, 64), 3)
    expected = ["Spotting those with rare values"] if owners_known else []
    assert failed(samples, training, held_out)[:1] == expected


def test_the_attacks_give_what_is_worked_out_by_hand():
    real, samples = np.array([[0, 0], [0, 1], [0, 1], [1, 0.0]]), np.array([[0, 1], [1, 0.0]])
    columns = [Column.of(real[:, at], samples[:, at], is_label=True) for at in range(2)]
    suspicion, guessed = attack(columns, np.array([0, 3]), np.arange(4))
    # A match multiplies the weight by one over its share: 4/3 or 4, and 2 in the second column.
    around_samples = np.array([4 / 3 + 2, 1 + 4 * 2]) / 2
    around_others = np.array([1 + 4 / 3 + 4 / 3 + 2, 2 + 1 + 1 + 1]) / 4
    assert suspicion == pytest.approx(np.log(around_samples / around_others), abs=0.06)
    assert guessed.tolist() == [0, 1]


def test_the_limit_is_what_luck_passes_as_often_as_stated():
    values = np.random.default_rng(0).exponential(size=14)
    splits = [np.isin(np.arange(14), chosen) for chosen in combinations(range(14), 10)]
    test = leaks.compared("", values, splits[0], leaks._mean, allowed=0, level=0.05)
    by_luck = np.array([values[own].mean() - values[~own].mean() for own in splits])
    assert (by_luck > test.limit).mean() == pytest.approx(0.05, abs=0.012)
    assert test.std_error == pytest.approx(by_luck.std(), rel=0.05)


def test_success_is_the_auroc_and_the_true_claims_at_few_false_ones():
    values, trained = np.random.default_rng(0).normal(size=700), np.arange(700) < 500
    values[trained] += 1
    advantage = np.subtract(*leaks._mean_rank(values, trained))
    assert advantage == pytest.approx(roc_auc_score(trained, values) - 0.5)
    third_held_out = np.sort(values[~trained])[-3]
    expected = (values[trained] > third_held_out).mean(), 0.01
    assert leaks._claimed(values, trained) == pytest.approx(expected)


@pytest.mark.parametrize(("screened", "held_out"), [(False, 40), (True, 20)])
def test_copies_of_a_row_count_once_and_unscreened_rows_not_at_all(screened, held_out, monkeypatch):
    rows, originals = people(200, 0), np.r_[0:200, 0:100]
    dataset = SimpleNamespace(
        schema=SimpleNamespace(fields=FIELDS),
        split=Split.of(originals, 0),
        distinct=np.arange(200),
        chunk_rows=500,
        rows=lambda index: rows[originals[index]],
    )
    monkeypatch.setattr(leaks, "sampled", lambda _, count, gaps: {"x": people(count, 1)})
    assert leaks.leak_tests_of(None, dataset, screened)[0].rows == (160, held_out)
