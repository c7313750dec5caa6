"""One server for each shared bundle. Tests that change a server start their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import serving_in_thread
from tests.support.wire import KEY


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


@pytest.fixture(scope="session")
def private(numeric_bundle):
    with serving_in_thread(numeric_bundle, api_key=f"{KEY}\n", access_log=True) as (http, _):
        yield http


@pytest.fixture
def callers():
    with ThreadPoolExecutor(8) as pool:
        yield pool
