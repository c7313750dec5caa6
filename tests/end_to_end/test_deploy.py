"""The container and cluster files are well formed, and agree with the service that they run."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.support.servers import serving, serving_in_thread, wait_for
from vaeserve_service.settings import ServiceSettings

ROOT = Path(__file__).parents[2]
DOCKERFILE, MANUAL = ROOT / "Dockerfile", ROOT / "docs/deployment.md"
COMPOSE = [*ROOT.glob("docker-compose*.yml"), *ROOT.glob("deploy/docker-compose*.yml")]
FILES = [DOCKERFILE, MANUAL, *COMPOSE, *(p for p in ROOT.glob("deploy/**/*") if p.is_file())]
KUBERNETES = ROOT / "deploy/kubernetes"
MANIFESTS = sorted(set(KUBERNETES.glob("*/*.yaml")) - set(KUBERNETES.glob("*/kustomization.yaml")))
DEFAULTS = {name: field.default for name, field in ServiceSettings.model_fields.items()}


def load(path):
    return yaml.safe_load(path.read_text())


def named(pattern):
    return {name for path in FILES for name in re.findall(pattern, path.read_text())}


@pytest.fixture(scope="module")
def pod():
    return load(KUBERNETES / "base/deployment.yaml")["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def http(numeric_bundle):
    with serving_in_thread(numeric_bundle, api_key="key") as (http, _):
        yield http


def test_hadolint_finds_nothing():
    hadolint = Path(sysconfig.get_path("scripts"), "hadolint")
    lint = subprocess.run([hadolint, DOCKERFILE], capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_manifest_fits_the_kubernetes_schema_and_is_listed(path):
    kubernetes_validate.validate(load(path), "1.33", strict=True)
    kustomization = load(path.with_name("kustomization.yaml"))
    patches = [patch["path"] for patch in kustomization.get("patches", [])]
    assert path.name in kustomization["resources"] + patches


def test_compose_builds_stages_that_exist_and_publishes_on_loopback():
    text = "".join(path.read_text() for path in COMPOSE)
    stages = re.findall(r"^FROM .* AS (\S+)", DOCKERFILE.read_text(), re.MULTILINE)
    assert set(re.findall(r"target: (\S+)", text)) == {"cpu", "gpu", "trainer"} < set(stages)
    assert set(re.findall(r"ports:\n +- ([^:]+)", text)) == {"127.0.0.1"}


def test_every_variable_is_a_setting():
    variables = named(r"VAESERVE_(?!TEST_)([A-Z_]+)")
    assert {name.lower() for name in variables} - set(DEFAULTS) == {"model"}


def test_the_manual_gives_every_setting_and_its_default():
    listed = dict(re.findall(r"^\| `--([\w-]+)` \| (.*?) \|", MANUAL.read_text(), re.MULTILINE))
    listed = {name.replace("-", "_"): text for name, text in listed.items()}
    assert set(listed) == set(DEFAULTS) - {"api_key"}  # a flag would show the key in `ps`
    for name, default in DEFAULTS.items():
        if type(default) in (int, float):
            assert float(listed[name].split()[0].replace(",", "")) == default, name
        elif default:
            assert listed[name] == f"`{default}`", name


def test_every_probe_answers_without_the_key(http, pod):
    probes = [probe for name, probe in pod["containers"][0].items() if name.endswith("Probe")]
    statuses = [http.get(probe["httpGet"]["path"]).status_code for probe in probes]
    assert statuses == [200, 200, 200]


def test_the_health_check_tells_a_ready_service_from_a_draining_one(numeric_bundle):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*\n +CMD (.*)", DOCKERFILE.read_text())[1])

    def check(port):
        environment = {**os.environ, "VAESERVE_PORT": str(port)}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)

    with serving(numeric_bundle, "--drain-seconds", 60) as server:
        port = server.http.base_url.port
        assert check(port).returncode == 0
        server.process.terminate()
        wait_for(lambda: server.http.get("/readyz").status_code == 503)
        draining = check(port)
        server.process.kill()
    assert (draining.returncode, draining.stderr) == (1, b"")


def test_every_metric_and_bucket_is_served(http):
    key = {"Authorization": "Bearer key"}
    http.post("/elbo", json={"x": [[0] * 6]}, headers=key).raise_for_status()
    served = http.get("/metrics", headers=key).text
    served = re.sub(r',model="\w*"', "", served)
    metrics = set(re.findall(r"^# TYPE (\w+)", served, re.MULTILINE))
    families = {re.sub("_(bucket|count)$", "", name) for name in named(r"\bvaeserve_\w+")}
    assert families == {name for name in metrics if not name.endswith("_created")}
    buckets = named(r'\bvaeserve_p_value_bucket\{le="[\d.]+"\}')
    assert buckets
    assert [bucket for bucket in buckets if bucket not in served] == []


def test_the_grace_periods_outlast_the_drain(pod):
    compose = load(ROOT / "docker-compose.yml")["services"]["server"]
    assert int(compose["stop_grace_period"].removesuffix("s")) > DEFAULTS["drain_seconds"]
    variables = {item["name"]: item.get("value") for item in pod["containers"][0]["env"]}
    assert pod["terminationGracePeriodSeconds"] > int(variables["VAESERVE_DRAIN_SECONDS"])


def test_the_service_name_cannot_set_the_port(pod):
    """Kubernetes gives pods <SERVICE>_PORT=tcp://..., which here would be a setting."""
    assert pod["enableServiceLinks"] is False


def test_prometheus_scrapes_the_pods_with_their_key(pod):
    template = load(KUBERNETES / "base/deployment.yaml")["spec"]["template"]["metadata"]
    assert "annotations" not in template  # a scrape that follows them cannot send the key
    [job] = load(ROOT / "deploy/prometheus/prometheus.yml")["scrape_configs"]
    name, value = job["kubernetes_sd_configs"][0]["selectors"][0]["label"].split("=")
    assert template["labels"][name] == value
    [container] = pod["containers"]
    assert job["relabel_configs"][0]["regex"] == container["ports"][0]["name"]
    [secret] = (
        item["valueFrom"]["secretKeyRef"] for item in container["env"] if "valueFrom" in item
    )
    assert job["authorization"]["credentials_file"].endswith("/{name}/{key}".format(**secret))


def test_the_proxy_passes_the_largest_body():
    (mebibytes,) = named(r"client_max_body_size (\d+)m;")
    assert int(mebibytes) * 2**20 == DEFAULTS["max_body_bytes"]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_the_alerts_fire_when_they_should():
    done = subprocess.run(
        ["promtool", "test", "rules", ROOT / "deploy/prometheus/alerts.test.yml"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
