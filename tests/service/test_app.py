import uvicorn

from tests.support.servers import running
from tests.support.wire import ONE, answer, assert_same, refusal
from vaeserve_service.app import App
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings


def test_the_application_needs_nothing_but_asgi(numeric_bundle, numeric):
    app = App(Service([numeric_bundle], ServiceSettings(threads=1)))
    with running(uvicorn.Config(app, http="h11", ws="none", log_config=None)) as http:
        assert_same(answer(http.post("/elbo", json=ONE)), answer(numeric.post("/elbo", json=ONE)))
        assert len(answer(http.get("/sample?n=10000"))["x"]) == 10_000  # sent in pieces
        assert "no rows" in refusal(http.post("/elbo", json={"x": []}), 422)
