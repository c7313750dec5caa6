"""The pace of refusals. Callers who try again at once would leave no time for anything else."""

SECONDS_APART = 0.002
LONGEST_DELAY = 0.5  # seconds


class Pace:
    def __init__(self) -> None:
        self._next = 0.0

    def delay(self, now: float) -> float:
        """The seconds for which to hold a refusal back: none, unless it is one of a storm."""
        delay = min(max(0.0, self._next - now), LONGEST_DELAY)
        self._next = now + delay + SECONDS_APART
        return delay
