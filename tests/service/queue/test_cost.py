import numpy as np
import pytest

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import InputError
from vaeserve_model.operations import Elbo, Impute
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.queue.cost import costing


@pytest.fixture(scope="module")
def runtime(numeric_bundle):
    runtime = Runtime(read_bundle(numeric_bundle))
    runtime.work_per_pass = 3
    return runtime


def test_an_operation_that_has_passed_some_requests_still_refuses_others(runtime):
    costed = costing("model", runtime, Limits(max_work=120))(Elbo())
    for rows in (3, 10, 1):
        assert costed.charge(np.zeros((rows, 6))) == rows
        for wrong, cause in ((11, "work is 132 on this model"), (0, "no rows")):
            with pytest.raises(InputError, match=cause):
                costed.charge(np.zeros((wrong, 6)))


def test_rows_that_passed_with_no_gaps_do_not_let_as_many_pass_with_them(runtime):
    costed = costing("model", runtime, Limits(max_work=10_000))(Impute())
    costed.charge(np.zeros((200, 6)))
    with pytest.raises(InputError, match="work limit"):
        costed.charge(np.full((200, 6), np.nan))
