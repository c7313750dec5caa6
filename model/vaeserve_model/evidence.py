"""What training measured of a model's samples. These are figures alone, with no row in them."""

from collections.abc import Iterator

from pydantic import Field

from vaeserve_model.frozen import Frozen


class LeakTest(Frozen):
    """One attack on the samples, tried on training rows and on held-out ones."""

    name: str
    rows: tuple[int, int] = Field(description="How many training and held-out rows it tried.")
    training: float = Field(description="Its success on training rows.")
    held_out: float = Field(description="Its success on rows that the model never learnt from.")
    std_error: float = Field(description="Of the difference, which is the attack's advantage.")
    limit: float = Field(description="The test fails if the advantage is greater.")

    @property
    def advantage(self) -> float:
        return self.training - self.held_out

    @property
    def failed(self) -> bool:
        return self.advantage > self.limit

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.training:.0%} for training rows and {self.held_out:.0%} for "
            f"held-out ones, which may differ by at most {100 * self.limit:.0f} points"
        )


class Evidence(Frozen):
    detection: float | None = Field(
        None, description="How often a classifier picks a held-out row over a sample. 0.5 is best."
    )
    samples: int = Field(0, description="How many were checked against the rules, if it has any.")
    broken_rules: int = Field(0, description="How many of those break a rule.")
    leak_tests: tuple[LeakTest, ...] = Field((), description="Empty if they could not be run.")
    leaks: bool | None = Field(None, description="Whether any of them failed.")

    def lines(self) -> Iterator[tuple[str, str]]:
        """For a terminal."""
        if self.detection is not None:
            told = f"a classifier tells samples from held-out rows in {self.detection:.0%} of tries"
            yield "detection", f"{told}; guessing gets 50%"
        if self.samples:
            yield "rules", f"{self.broken_rules:,} of {self.samples:,} samples break one"
        if failed := [test for test in self.leak_tests if test.failed]:
            yield from (("leak test", f"FAILED. {test}") for test in failed)
        elif self.leak_tests:
            seen, unseen = self.leak_tests[0].rows
            told = f"{seen:,} training rows than of {unseen:,} held-out ones"
            yield "leak test", f"passed. Samples tell little more of {told}"
