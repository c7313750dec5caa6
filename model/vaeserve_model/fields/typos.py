"""Which known label a text is a slip of the keyboard away from.

Two texts are that close if dropping at most one letter from each makes them equal. That covers a
letter left out, added or replaced, and two that are swapped. Each label is listed under all its
shortened forms, so a search takes no longer with more labels (Mor and Fraenkel, 1982).
"""

from collections.abc import Iterator, Sequence

from vaeserve_model.cells.spelling import fold

SHORTEST, LONGEST = 3, 80  # letters of a label. Any two shorter ones are close


class Typos:
    def __init__(self, labels: Sequence[str]) -> None:
        self._owners: dict[str, list[int]] = {}
        for index, label in enumerate(labels):
            for form in set(_forms(label)) if len(label) >= SHORTEST else ():
                self._owners.setdefault(form, []).append(index)

    def meant(self, text: str, besides: int | None = None) -> int | None:
        """The index of a label that is close to the text, if any is `besides` that one."""
        close = (index for form in _forms(text) for index in self._owners.get(form, ()))
        return next((index for index in close if index != besides), None)


def _forms(text: str) -> Iterator[str]:
    if len(text) <= LONGEST:
        yield (folded := fold(text))
        yield from (folded[:at] + folded[at + 1 :] for at in range(len(folded)))
