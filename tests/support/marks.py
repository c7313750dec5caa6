import os

import pytest

long = pytest.mark.skipif(
    "VAESERVE_TEST_LONG" not in os.environ, reason="too long for every change; see `make test-long`"
)
