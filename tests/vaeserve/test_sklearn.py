"""`Detector`, as scikit-learn uses it."""

import inspect

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import data
from tests.support.exports import only_the_model
from tests.support.marks import long
from vaeserve.sklearn import Detector
from vaeserve_training.settings import Settings

CANNOT_APPLY = {
    "check_methods_subset_invariance": "it asks for 1e-7, and float32 rounds by the size of a batch"
}


@pytest.fixture(autouse=True)
def _quick():
    with only_the_model():
        yield


def test_it_has_every_setting_of_training():
    assert inspect.signature(Detector).parameters.keys() == {"level", *Settings.model_fields}
    assert clone(Detector(hidden=[4], seed=3)).get_params()["hidden"] == [4]


@long
def test_it_works_in_a_pipeline_and_a_search_on_a_frame_with_text_and_gaps():
    rows = data.customers(400)[["customer_id", "plan", "age", "spend"]]
    steps = make_pipeline(FunctionTransformer(), Detector(hidden=[8], likelihood="gaussian"))
    search = GridSearchCV(steps, {"detector__epochs": [1, 40]}, cv=ShuffleSplit(1, random_state=0))
    best = search.fit(rows).best_estimator_.set_output(transform="pandas")
    assert search.best_params_ == {"detector__epochs": 40}
    assert best.predict(rows[:1].assign(age=400)).tolist() == [-1]
    flagged = best[-1].model_.elbo(rows).p_value <= 0.05
    np.testing.assert_equal(best.predict(rows) == -1, flagged)
    assert 0 < flagged.mean() < 0.15
    assert list(best.transform(rows)) == ["detector0", "detector1", "detector2"]


@long
@parametrize_with_checks(
    [Detector(epochs=3, hidden=[8], device="cpu")], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
