"""Learning how a column writes its numbers: their unit, their signs and their digits."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from vaeserve_model.cells import spelling
from vaeserve_model.cells.amounts import Amount, is_same_unit
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.fields.notation import DIGITS, Notation
from vaeserve_training.fields.contents import NEARLY_ALL, Contents

_OTHER_MARK = {".": ",", ",": "."}


def notation_of(contents: Contents) -> Notation | None:
    """None if its numbers are plain. Reading the column refuses the cells that do not fit."""
    if all(amount.is_plain for amount in contents.amounts.values()):
        return None
    unit = _unit_of(contents)
    own = [amount for amount in contents.amounts.values() if is_same_unit(amount.unit, unit)]
    if all(amount.is_plain for amount in own):
        return None
    positive = _usual(_pattern(amount) for amount in own if amount.sign > 0)
    negative = _usual(_pattern(amount) for amount in own if amount.sign < 0)
    positive = positive or re.sub("[-()]", "", negative)
    mark = _mark_of(own, contents.conventions)
    wholes = [amount.digits.partition(mark or "e")[0] for amount in own]
    thousands = [re.sub("[0-9]", "", whole)[:1] for whole in wholes if len(whole) > 3]
    if not mark:  # then reading asks what a point or a comma means
        thousands = [sign for sign in thousands if sign not in _OTHER_MARK]
    elif not thousands and own[0].is_money:
        thousands = [_OTHER_MARK[mark]]
    places = [_places(amount.digits, mark or ".") for amount in own]
    most = max(
        places + [_places(repr(level), ".") for level in contents.levels.tolist() if level % 1]
    )
    return Notation(
        unit=unit,
        positive=positive or DIGITS,
        negative=negative or "-" + positive.replace("+", ""),
        mark=mark,
        grouping=_usual(thousands),
        places=(min(places), most),
    )


def _unit_of(contents: Contents) -> str:
    """The commonest unit, unless so many cells lack one that they may be in another."""
    units: Counter[str] = Counter()
    for text, amount in contents.amounts.items():
        units[amount.unit] += contents.texts[text]
    bare = units.pop("", 0) + np.count_nonzero(np.isin(contents.plain, contents.levels))
    bare -= np.count_nonzero(contents.plain == 0)
    if not units:
        return ""
    [(unit, _)] = units.most_common(1)
    if unit == "%" and any(0 < abs(level) <= 1 for level in contents.levels):
        return ""  # 0.5 could be 50%
    needed = 0.5 if re.fullmatch(spelling.CURRENCY, unit) else NEARLY_ALL
    return unit if units.total() >= needed * (units.total() + bare) else ""


def _mark_of(amounts: Sequence[Amount], conventions: Conventions) -> str:
    """What the column's own cells show or, failing that, its file. Empty if nothing does."""
    if shown := set(filter(None, (spelling.mark_of(amount.digits) for amount in amounts))):
        return shown.pop() if len(shown) == 1 else ""
    unclear = [amount for amount in amounts if re.match(spelling.AMBIGUOUS, amount.digits)]
    if not unclear:
        return conventions.mark or "." * _is_english(amounts[0])
    first, separator = unclear[0], unclear[0].digits[-4]
    if separator == "," and _is_english(first):
        return "."
    # Beside 950 €, and with no shorter fraction anywhere, 1.050 € is over a thousand.
    has_hundreds = any(re.fullmatch("[0-9]{3}", amount.digits) for amount in amounts)
    if has_hundreds and (first.is_money or separator == ","):
        return _OTHER_MARK[separator]
    with suppress(BadCell):
        return conventions.mark or conventions.mark_for(first.digits, first)
    return "." * (_is_english(first) and not conventions.wary)


def _is_english(amount: Amount) -> bool:
    """Those who write these signs first write a decimal point, as in $1,234."""
    return re.match(r"[-+( ]*[$£¥₹]", amount.before) is not None


def _pattern(amount: Amount) -> str:
    return re.sub(r"\s+", " ", amount.before + DIGITS + amount.after)


def _places(digits: str, mark: str) -> int:
    exponent = (
        Decimal(re.sub(f"[^-+0-9eE{mark}]", "", digits).replace(",", ".")).as_tuple().exponent
    )
    return min(max(0, -int(exponent)), 30)


def _usual(texts: Iterable[str]) -> str:
    return next((text for text, _ in Counter(texts).most_common(1)), "")
