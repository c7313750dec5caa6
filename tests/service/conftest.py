"""One server for each shared bundle. Tests that change a server start their own."""

import pytest

from tests.support.servers import serving_in_thread


@pytest.fixture(scope="session")
def table(table_bundle):
    with serving_in_thread(table_bundle, threads=1) as (http, _):
        yield http


@pytest.fixture(scope="session")
def numeric(numeric_bundle):
    with serving_in_thread(numeric_bundle, threads=1) as (http, _):
        yield http


@pytest.fixture(scope="session")
def image(image_bundle):
    with serving_in_thread(image_bundle, threads=1) as (http, _):
        yield http
