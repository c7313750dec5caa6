"""What `better` means: some figure clearly favours one model, and none favours the other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vaeserve_model.operations.comparison.result import Better, Difference

CLEAR = 2  # standard errors
# Less than these is no reason to prefer a model, since two seeds may differ by as much.
FIT_MARGIN = 0.05  # nats for each feature
PICTURE_MARGIN = 0.01  # of the likelihood of pixels that have a probability
AUROC_MARGIN = 0.02
RECALL_MARGIN = 0.1
NEARER = 2.0  # times nearer to the promised share of alerts
NEARER_ALONE = 1.5  # the same between models with the same networks, where nothing else can differ
SILENT = 0.2  # of the promised alerts; a model that clearly gives fewer is not praised for it
USELESS = 20  # times the promised alerts; no model of any use gives as many, or alerts on most rows


def higher(figure: Difference, margin: float) -> Difference:
    """The figure, in favour of the model for which it is clearly higher by the margin."""
    if not _is_clear(figure) or abs(figure.difference) <= margin:
        return figure
    return replace(figure, favours="new" if figure.difference > 0 else "old")


@dataclass(frozen=True)
class Promise:
    """A share `level` of ordinary rows is to alert."""

    level: float
    worth: float  # of the ordinary rows, in independent ones
    errors: dict[Better, float]  # of each model's share

    def nearer(self, alerts: Difference, times: float) -> Difference:
        """The alerts, in favour of the model that is so many times nearer, if the other is off."""
        shares: dict[Better, float] = {"old": alerts.old, "new": alerts.new}
        near, far = sorted(shares, key=lambda which: self._miss(shares[which]))
        is_nearer = self._miss(shares[far]) > times * self._miss(shares[near])
        is_nearer &= abs(shares[near] - self.level) < abs(shares[far] - self.level)
        is_silent = shares[near] < SILENT * self.level and self._is_off(near, shares[near])
        if _is_clear(alerts) and is_nearer and self._is_off(far, shares[far]) and not is_silent:
            return replace(alerts, favours=near)
        return alerts

    def _miss(self, share: float) -> float:
        """How many times too high or too low it is. Half an alert is added, so that 0 has one."""
        ratio = (share * self.worth + 0.5) / (self.level * self.worth + 0.5)
        return math.exp(abs(math.log(ratio)))

    def _is_off(self, which: Better, share: float) -> bool:
        return abs(share - self.level) > CLEAR * self.errors[which]


def more_found(recall: Difference, alerts: Difference) -> Difference:
    """Finding more anomalies is no merit in a model that also alerts on more ordinary rows."""
    alerts_more = _is_clear(alerts) and recall.difference * alerts.difference > 0
    return recall if alerts_more else higher(recall, RECALL_MARGIN)


@dataclass(frozen=True)
class Evidence:
    level: float
    fit: Difference | None
    alerts: Difference
    auroc: Difference | None
    recall: Difference | None
    sees_all: dict[Better, bool]  # whether each models every column that the other does

    def verdict(self) -> tuple[Better, str]:
        old, new = (_joined(list(self._merits(which))) for which in ("old", "new"))
        if old and new:
            return "neither", f"The evidence conflicts: the new model {new}, but the old one {old}."
        if not old and not new:
            return "neither", self._why_tied()
        better: Better = "new" if new else "old"
        if doubt := self._doubt(better):
            return "neither", f"The {better} model alerts less, but {doubt}."
        return better, f"The {better} model {old or new}."

    def _merits(self, which: Better) -> Iterator[str]:
        merits = [
            (self.auroc, "ranks the anomalies better"),
            (self.recall, "alerts on more of the anomalies"),
            (self.fit, "fits the rows better"),
            (self.alerts, f"is nearer to the promised {100 * self.level:.3g}% of alerts"),
        ]
        return (merit for figure, merit in merits if figure and figure.favours == which)

    def _doubt(self, which: Better) -> str | None:
        """Why a model whose one merit is that it alerts less may just be blind."""
        sign = 1 if which == "new" else -1
        if self.alerts.favours != which or sign * self.alerts.difference > 0:
            return None
        if any(own and own.favours == which for own in (self.fit, self.auroc)):
            return None
        if self.auroc:
            is_lower = sign * self.auroc.difference < -AUROC_MARGIN
            return "its AUROC is lower too, though not clearly" if is_lower else None
        is_useless = max(self.alerts.old, self.alerts.new) > min(0.5, USELESS * self.level)
        if self.fit or (is_useless and self.sees_all[which]):
            return None
        return "with no fit to compare and no labelled anomalies, it may only be seeing less"

    def _why_tied(self) -> str:
        figures = {"fit": self.fit, "alerts": self.alerts, "detection": self.auroc}
        compared = _joined([name for name, figure in figures.items() if figure], "or")
        if min(self.alerts.old, self.alerts.new) > 5 * self.level and self.alerts.std_error:
            return f"Both alert far too often, and neither is clearly better in {compared}."
        return f"Neither is clearly better in {compared}, by enough to matter."


def _is_clear(figure: Difference) -> bool:
    return figure.std_error is not None and abs(figure.difference) > CLEAR * figure.std_error


def _joined(parts: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
