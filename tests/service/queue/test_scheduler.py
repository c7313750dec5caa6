"""Batching, without HTTP. Jobs submitted in one turn of the event loop queue together."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import data
from tests.support.wire import assert_same
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import RowError
from vaeserve_model.operations import Elbo, Encode, Sample
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.errors import Overloaded, Unavailable
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue import scheduler as scheduling
from vaeserve_service.queue.cost import costing
from vaeserve_service.settings import ServiceSettings

ROWS = data.measurements(200, seed=1)


class Overflowing(Elbo):
    """Its result for an extreme row is not finite."""

    def steps(self, runtime, rows):
        fields = yield from super().steps(runtime, rows)
        return fields | {"elbo": np.where(fields["elbo"] < -1e30, -np.inf, fields["elbo"])}


class Bench:
    """A scheduler that notes the rows of each run of /elbo's graph, and the order jobs end in."""

    def __init__(self, bundle):
        self.runtime = Runtime(read_bundle(bundle), ServiceSettings(threads=1))
        self.runtime.chunk_draws, self.runtime.seconds_per_draw = 40, 4e-6
        self.runtime.draws_per_alarm = 1  # so that only the draws size a run
        self.costed = costing("model", self.runtime, ServiceSettings())
        self.metrics = Metrics()
        self.metrics.start_model("model", self.runtime)
        self.runs, self.ended, self.before_run = [], [], lambda x: None
        run = self.runtime.sessions["elbo"].run

        def noted(inputs):
            self.runs.append(len(inputs["x"]))
            self.before_run(inputs["x"])
            return run(inputs)

        self.runtime.sessions["elbo"].run = noted

    def play(self, *jobs, **settings):
        """The result or error of each (operation, rows), (..., costing) or (..., address)."""
        with ThreadPoolExecutor(1) as thread:
            self.scheduler = scheduling.Scheduler(ServiceSettings(**settings), self.metrics, thread)
            return asyncio.run(self._play(jobs))

    async def _play(self, jobs):
        self.results = [self._submit(number, *job) for number, job in enumerate(jobs)]
        running = asyncio.create_task(self.scheduler.run())
        outcomes = await asyncio.gather(*self.results, return_exceptions=True)
        await asyncio.sleep(0)
        running.cancel()
        assert self.scheduler.depth == 0
        return outcomes

    def _submit(self, number, operation, rows, costed=None, address=""):
        result, costed = asyncio.get_running_loop().create_future(), costed or self.costed
        result.add_done_callback(lambda _: self.ended.append(number))
        job = scheduling.Job(rows, result, lambda: None, address)
        try:
            self.scheduler.submit(costed(operation), job)
        except Overloaded as error:
            result.set_exception(error)
        return result


@pytest.fixture
def bench(numeric_bundle):
    return Bench(numeric_bundle)


def test_only_equal_options_are_merged_and_each_caller_gets_its_own_rows(bench):
    operations = [Elbo(), Elbo(seed=1), Elbo(seed=0), Encode(), Elbo(samples=2), Elbo(seed=1)]
    jobs = [(operation, ROWS[10 * n : 11 * n + 1]) for n, operation in enumerate(operations)]
    results = bench.play(*jobs)
    assert bench.runs == [1 + 3, 2 + 6, 5]
    for (operation, rows), result in zip(jobs, results, strict=True):
        assert_same(result, operation.run(bench.runtime, rows))


def test_requests_to_different_models_are_not_merged(bench, numeric_bundle):
    other = Bench(numeric_bundle)
    bench.play((Elbo(), ROWS[:1]), (Elbo(), ROWS[:2], other.costed))
    assert (bench.runs, other.runs) == ([1], [2])


def test_samples_with_one_seed_are_not_merged(bench):
    sample = Sample(n=2, seed=5)
    first, second = bench.play(*[(sample, sample.blank_rows())] * 2)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(("samples", "runs"), [(1, [24]), (4, [9, 9, 6]), (12, [3] * 8)])
def test_a_batch_is_budgeted_by_rows_times_draws(bench, samples, runs):
    bench.play(*[(Elbo(samples=samples), ROWS[:3])] * 8)
    assert bench.runs == runs


def test_a_result_that_is_not_finite_fails_only_its_own_request(bench):
    extreme = np.vstack([ROWS[0], np.full(6, 3e38)])
    before, failed, after = bench.play(*[(Overflowing(), x) for x in (ROWS[:3], extreme, ROWS[:3])])
    assert bench.runs == [8]
    assert (type(failed), failed.row) == (RowError, 1)
    for result in (before, after):
        assert_same(result, Elbo().run(bench.runtime, ROWS[:3]))


@pytest.mark.parametrize(("last", "answered"), [(ROWS[5:6], 6), (np.full((1, 6), 3e38), 5)])
def test_metrics_hear_of_each_answered_row_once(bench, last, answered):
    heard = []
    bench.metrics.note_rows = lambda model, operation, runtime, rows: heard.append(rows)
    bench.play(*[(Overflowing(), rows) for rows in (ROWS[:2], ROWS[2:5], last)])
    np.testing.assert_equal(np.vstack(heard), ROWS[:answered])


def test_a_row_that_breaks_the_graph_fails_only_its_own_request(bench):
    def break_on_a_seven(x):
        if (x == 7).any():
            raise RuntimeError

    bench.before_run = break_on_a_seven
    before, failed, after = bench.play(
        *[(Elbo(), rows) for rows in (ROWS[:2], np.full((1, 6), 7.0), ROWS[2:5])]
    )
    assert type(failed) is Unavailable
    assert_same(before, Elbo().run(bench.runtime, ROWS[:2]))
    assert_same(after, Elbo().run(bench.runtime, ROWS[2:5]))
    assert bench.scheduler.fault() is None


def test_small_requests_pass_a_large_one(bench, monkeypatch):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-4)
    large, *_ = bench.play((Elbo(), ROWS), *[(Elbo(seed=n), ROWS[:1]) for n in range(3)])
    assert bench.ended == [1, 2, 3, 0]
    assert max(bench.runs) == 10
    assert_same(large, Elbo().run(bench.runtime, ROWS))


def test_a_large_request_stops_when_its_caller_leaves(bench, monkeypatch):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-4)

    def leave(_):
        bench.results[0].get_loop().call_soon_threadsafe(bench.results[0].cancel)

    bench.before_run = leave
    _, other = bench.play((Elbo(), ROWS), (Encode(), np.tile(ROWS, (2, 1))))
    assert len(other["mean"]) == 400
    assert 0 < sum(bench.runs) < len(ROWS)


def test_the_queue_is_bounded_by_requests(bench):
    results = bench.play(*[(Elbo(), ROWS[:1])] * 5, max_queue=3)
    assert [type(result) for result in results] == [dict] * 3 + [Overloaded] * 2


def test_a_backlog_of_large_work_refuses_only_more_as_large(bench):
    jobs = [(Elbo(), ROWS[:rows]) for rows in (200, 200, 30, 1)]  # a row takes 16 microseconds
    results = bench.play(*jobs, max_queue_seconds=1e-3)
    assert [type(result) for result in results] == [dict, Overloaded, dict, dict]


def test_large_requests_take_turns(bench, monkeypatch):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-6)
    bench.play((Elbo(), ROWS), (Elbo(seed=1), ROWS[:30]))
    assert bench.ended == [1, 0]


@pytest.mark.parametrize("bound", [{"max_queue": 8}, {"max_queue_seconds": 1e-4}])
def test_one_caller_cannot_take_the_whole_queue(bench, bound):
    flood, other = [(Elbo(), ROWS[:1], None, "greedy")] * 9, (Elbo(), ROWS[:1], None, "modest")
    results = bench.play(*flood, other, **bound)
    assert [type(result) for result in results] == [dict] * 7 + [Overloaded] * 2 + [dict]


def test_a_lone_job_runs_at_once_unless_it_is_long_fails_or_has_company(bench):
    scheduler = scheduling.Scheduler(ServiceSettings(), bench.metrics, thread=None)

    def at_once(rows):
        return scheduler.run_at_once(bench.costed(Overflowing()), rows)

    assert_same(at_once(ROWS[:3]), Elbo().run(bench.runtime, ROWS[:3]))
    assert at_once(np.tile(ROWS, (2, 1))) is None
    assert at_once(np.full((1, 6), 3e38)) is None
    refined = Elbo(refine=100)  # few draws, but many steps
    assert scheduler.run_at_once(bench.costed(refined), ROWS[:1]) is None
    scheduler.submit(bench.costed(Elbo()), scheduling.Job(ROWS[:1], None, lambda: None))
    assert at_once(ROWS[:3]) is None
