import pytest

from vaeserve_service.queue.pace import Pace


def test_only_a_storm_of_refusals_is_held_back_and_not_for_long():
    pace = Pace()
    assert [pace.delay(now) for now in (5.0, 5.01, 5.02)] == [0, 0, 0]
    storm = [pace.delay(6.0) for _ in range(1000)]
    assert storm[:3] == pytest.approx([0, 0.002, 0.004])
    assert max(storm) == 0.5
    assert pace.delay(6.6) == 0
