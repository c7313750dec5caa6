"""KServe's own client. Its many pinned dependencies keep it in an environment of its own."""

import json
import os
import subprocess

import pytest

from tests.support.servers import serving_in_thread
from tests.support.wire import ONE, answer

PYTHON = os.environ.get("VAESERVE_TEST_KSERVE_PYTHON")
PROGRAM = """
import asyncio, json, sys
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, name, rows):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    seen = {"health": [await client.is_server_live(url), await client.is_server_ready(url)]}
    for model, binary in (("elbo", False), (name, True)):
        x = InferInput("x", [1, 6], "FP64")
        x.set_data_from_numpy(np.array(json.loads(rows)), binary_data=binary)
        reply = await client.infer(url, InferRequest(model, [x]), model_name=model)
        seen["health"].append(await client.is_model_ready(url, model))
        seen[model] = reply.get_output_by_name("elbo").as_numpy().tolist()
    await client.close()
    print(json.dumps(seen))

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.skipif(not PYTHON, reason="`make test-kserve` runs this")
def test_it_reads_health_and_scores(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, _):
        arguments = [str(http.base_url), numeric_bundle.name, json.dumps(ONE["x"])]
        environment = {**os.environ, "NO_PROXY": "127.0.0.1"}
        printed = subprocess.check_output([PYTHON, "-c", PROGRAM, *arguments], env=environment)
        expected = pytest.approx(answer(http.post("/elbo", json=ONE))["elbo"])
    seen = json.loads(printed.splitlines()[-1])
    assert seen == {"health": [True] * 4, "elbo": expected, numeric_bundle.name: expected}
