"""Batching, without HTTP. Jobs submitted in one turn of the event loop queue together."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import data
from tests.support.wire import assert_same
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import RowError
from vaeserve_model.operations import Elbo, Encode, Sample, SampleGiven
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.errors import Overloaded, Unavailable
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue import scheduler as scheduling
from vaeserve_service.queue.cost import costing
from vaeserve_service.queue.memory import Memory, Share
from vaeserve_service.settings import ServiceSettings

ROWS = data.measurements(200, seed=1)


class Overflowing(Elbo):
    """Its result for an extreme row is not finite."""

    def steps(self, runtime, rows):
        fields = yield from super().steps(runtime, rows)
        return fields | {"elbo": np.where(fields["elbo"] < -1e30, -np.inf, fields["elbo"])}


class Caller:
    has_left = False

    def __init__(self, address="", alone=False):
        self.address, self.memory = address, Share(Memory(2**30))
        self.result = asyncio.get_running_loop().create_future()
        self.expect_result, self.is_alone = lambda: self.result, lambda: alone

    def watch(self):
        pass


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
        caller, costed = Caller(address), costed or self.costed
        caller.result.add_done_callback(lambda _: self.ended.append(number))
        try:
            self.scheduler.compute(costed(operation), rows, caller)
        except Overloaded as error:
            caller.result.set_exception(error)
        return caller.result

    def admits(self, *jobs, **settings):
        return [type(result) is dict for result in self.play(*jobs, **settings)]


@pytest.fixture
def bench(numeric_bundle):
    return Bench(numeric_bundle)


def test_only_equal_options_are_merged_and_each_caller_gets_its_own_rows(bench):
    operations = [Elbo(), Elbo(seed=1), Elbo(seed=0), Encode(), Elbo(samples=2), Elbo(seed=1)]
    sizes = [2, 3, 2, 2, 3, 3]
    jobs = [(operation, ROWS[10 * n :][: sizes[n]]) for n, operation in enumerate(operations)]
    results = bench.play(*jobs)
    assert sorted(bench.runs) == [3, 2 + 2, 3 + 3]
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


@pytest.mark.parametrize(("samples", "runs"), [(2, [18, 6]), (4, [9, 9, 6]), (12, [3] * 8)])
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


@pytest.mark.parametrize(("last", "answered"), [(ROWS[5:7], 7), (np.full((2, 6), 3e38), 5)])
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
        *[(Elbo(), rows) for rows in (ROWS[:2], np.full((2, 6), 7.0), ROWS[2:5])]
    )
    assert bench.runs == [7, 2, 2, 3]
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
    jobs = [(Elbo(), ROWS[: 2**power]) for power in range(5)]
    assert bench.admits(*jobs, max_queue=3) == [True] * 3 + [False] * 2


def test_a_backlog_of_large_work_refuses_only_more_as_large(bench):
    jobs = [(Elbo(), ROWS[:rows]) for rows in (*[200] * 8, 190, 30, 1)]  # a row takes 16 µs
    assert bench.admits(*jobs, max_queue_seconds=1e-3) == [True] * 8 + [False, True, True]


def test_a_request_is_admitted_past_any_number_of_dearer_lanes(bench):
    dear = [(Elbo(), ROWS[: 200 - n], None, f"caller {n}") for n in range(8)]
    dear += [(Elbo(), ROWS[:rows], None, f"caller {n}") for rows in (90, 40) for n in range(3)]
    assert all(bench.admits(*dear, (Elbo(), ROWS[:15]), max_queue_seconds=1e-4))


def test_short_requests_are_refused_when_their_wait_is_too_long(bench):
    admitted = bench.admits(*[(Elbo(), ROWS[:1])] * 70, max_queue_seconds=1e-3)
    assert admitted == [True] * 63 + [False] * 7  # 62 rows before it take 0.992 ms


@pytest.mark.parametrize("shorter", [30, 130], ids=["in two lanes", "in one"])
def test_large_requests_take_turns(bench, monkeypatch, shorter):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-6)
    order = []
    bench.before_run = lambda x: order.append("long" if x[0, 0] else "short")
    bench.play((Elbo(), ROWS), (Elbo(), np.zeros((shorter, 6))))
    assert bench.ended == [1, 0]
    assert set(order[:3]) == {"long", "short"}


@pytest.mark.parametrize("bound", [{"max_queue": 8}, {"max_queue_seconds": 1e-4}])
@pytest.mark.parametrize(
    ("flood", "other"),
    [
        ((Elbo(refine=2), ROWS[:1]), (Elbo(), ROWS[:1])),
        ((Elbo(refine=2), ROWS[:1]), (Elbo(), ROWS)),
        ((Elbo(), ROWS[:1]), (Elbo(), ROWS)),
        ((Elbo(), ROWS, None, "greedy"), (Elbo(), ROWS, None, "modest")),
    ],
    ids=["cheap beside dear", "bulk beside dear", "bulk beside cheap", "another caller's"],
)
def test_a_flood_leaves_room_for_other_work(bench, flood, other, bound):
    *flooding, admitted = bench.admits(*[flood] * 12, other, **bound)
    assert (flooding[-1], admitted) == (False, True)


def test_a_cheap_request_waits_for_one_dear_lane_at_most(bench, monkeypatch):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-6)
    dear = [(Elbo(), ROWS[:rows]) for rows in (200, 100, 50, 20)]
    bench.play(*dear, (Elbo(), ROWS[:1]))
    assert bench.runs.index(1) <= 1


def test_cheap_requests_do_not_starve_a_dear_one(bench, monkeypatch):
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 1e-6)
    cheap = [(Elbo(seed=n, samples=1), ROWS[: 1 + n % 2]) for n in range(30)]
    bench.play(*cheap, (Elbo(), ROWS[:50]))
    assert 30 in bench.ended[:-5]


def test_small_requests_of_different_callers_share_a_batch(bench):
    bench.play(*[(Elbo(), ROWS[:1], None, address) for address in "abc"])
    assert bench.runs == [3]


def test_a_lone_job_runs_at_once_unless_it_is_long_fails_or_has_company(bench):
    def at_once(*jobs):
        """The result of the last job, if it has one before the scheduler has run."""

        async def compute():
            scheduler = scheduling.Scheduler(ServiceSettings(), bench.metrics, thread=None)
            for operation, rows in jobs:
                result = scheduler.compute(bench.costed(operation), rows, Caller(alone=True))
            return result.result() if result.done() else None

        return asyncio.run(compute())

    short, long = (Elbo(), ROWS[:3]), (Elbo(), np.tile(ROWS, (2, 1)))
    assert_same(at_once(short), Elbo().run(bench.runtime, ROWS[:3]))
    assert at_once(long) is None
    assert at_once((Overflowing(), np.full((1, 6), 3e38))) is None
    assert at_once((Elbo(refine=12), ROWS[:1])) is None  # few draws, but many steps
    assert at_once((SampleGiven(), ROWS[:1])) is None  # its condition is tried first
    assert at_once(long, short) is None
