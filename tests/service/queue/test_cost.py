import pytest

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import InputError
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.queue.cost import costing


def test_an_operation_that_has_passed_some_requests_still_refuses_others(numeric_bundle):
    costed = costing("model", Runtime(read_bundle(numeric_bundle)), Limits(max_work=40))(Elbo())
    for rows in (3, 10, 1):
        costed.check(rows)
        for wrong, cause in ((11, "11 rows × 4 draws"), (0, "no rows")):
            with pytest.raises(InputError, match=cause):
                costed.check(wrong)
