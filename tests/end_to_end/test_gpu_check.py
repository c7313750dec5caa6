"""The judgements of `make gpu-check`, with the CPU as the device."""

import itertools

import pytest

from benchmarks import gpu


@pytest.fixture
def runtimes(table_bundle):
    [(_, cpu, other)] = gpu.opened([table_bundle], "cpu")
    return cpu, other


def test_a_device_that_is_one_percent_off_in_one_graph_is_caught_there(runtimes):
    cpu, other = runtimes
    run = other.sessions["encode"].run
    other.sessions["encode"].run = lambda inputs: {k: 1.01 * v for k, v in run(inputs).items()}
    failed = {name for name, _, fine in gpu.compared(cpu, other) if not fine}
    assert "encode" in failed <= {"encode", "elbo refine"}


def test_a_backbones_map_that_is_off_is_caught(backbone_bundle):
    [(_, cpu, other)] = gpu.opened([backbone_bundle], "cpu")
    run = other.sessions["elbo"].run

    def off(inputs):
        found = run(inputs)
        return found | {"surprise": 1.01 * found["surprise"]}

    other.sessions["elbo"].run = off
    assert {name for name, _, fine in gpu.compared(cpu, other) if not fine} == {"elbo explain"}


def test_memory_that_keeps_rising_is_caught(runtimes, monkeypatch):
    assert gpu.watched(runtimes[1])[-1]
    rising = itertools.count(1000, 100)
    monkeypatch.setattr(gpu, "megabytes_in_use", lambda device: next(rising))
    assert gpu.watched(runtimes[1]) == [[1000, 1100, 1200, 1300], False]


def test_a_step_that_fails_is_reported_and_fails_the_check(table_bundle, capsys):
    assert gpu.section("Good", ["a"], iter([[1, True]]))
    assert not gpu.section("Bad", ["a"], iter([[1, True], [2, False]]))
    assert not gpu.section("Absent", ["a"], gpu.opened([table_bundle / "absent"], "cpu"))
    assert "Failed: BundleError" in capsys.readouterr().out
