"""Finding the few strict patterns that a column's identifiers follow, if there are any."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from vaeserve_model.fields.shapes import ALPHABETS, Part, Pattern
from vaeserve_model.types import Array

RARELY = 0.001  # the share of ordinary new values that may fail a check
FEWEST_SHARING = 5  # different values must share a pattern or a piece of text, or it is not stored
FEWEST_VALUES = 10  # that show a pattern to be more than chance
FEWEST_VARIED = 200  # if there are several patterns, or their widths vary
MOST_PATTERNS = 12
MOST_PARTS = 24

# A value is cut where letters meet digits, as in AB123, or only at other characters, as a hash is.
_FINE = re.compile("[0-9]+|[A-Za-z]+|.", re.DOTALL)
_COARSE = re.compile("[0-9A-Za-z]+|.", re.DOTALL)
_MONTH = re.compile(r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}")


def few(count: int) -> int:
    """How many of so many values may be slips."""
    return max(count // 200, min(count // 50, FEWEST_SHARING - 1))


def find_patterns(values: Sequence[str], fewest: int = FEWEST_SHARING) -> tuple[Pattern, ...]:
    """`values` are distinct, and in the file's order. The commonest pattern comes first.

    No pattern or piece of text is kept that fewer than `fewest` of them share.
    """
    fine, coarse = _patterns(values, _FINE, fewest), _patterns(values, _COARSE, fewest)
    strays_of_fine, strays_of_coarse = _strays(values, fine), _strays(values, coarse)
    is_as_good = strays_of_fine <= strays_of_coarse + RARELY * len(values)
    if is_as_good and len(fine) <= len(coarse) and _will_hold(fine, strays_of_fine, len(values)):
        return fine
    return coarse if _will_hold(coarse, strays_of_coarse, len(values)) else ()


def _will_hold(patterns: Sequence[Pattern], strays: int, count: int) -> bool:
    """By Good and Turing's rule, new values stray about as often as those with a rare shape did."""
    parts = [part for pattern in patterns for part in pattern.parts]
    if not patterns or any(map(_is_word, parts)) or any(part.text == "@" for part in parts):
        return False
    # What a program wrote has no rare shapes of its own, so its few strays are bad cells.
    if is_rigid(patterns):
        return count >= FEWEST_VALUES and strays <= few(count)
    # Beside a pattern that was seldom seen, a small file has probably missed others.
    is_seen_enough = patterns[-1].share * count >= 2 * FEWEST_VALUES and count >= FEWEST_VARIED
    return (is_seen_enough or count >= 1 / RARELY) and strays <= RARELY * count


def is_rigid(patterns: Sequence[Pattern]) -> bool:
    """Whether there is one pattern, in which only a counter may change its width."""
    return len(patterns) == 1 and all(
        part.least == part.most or part.is_counter for part in patterns[0].parts
    )


def _is_word(part: Part) -> bool:
    return part.alphabet in ("lower", "letters", "letters and digits") and part.least < part.most


def _strays(values: Sequence[str], patterns: Sequence[Pattern]) -> int:
    return sum(not any(p.expression.fullmatch(value) for p in patterns) for value in values)


def _patterns(values: Sequence[str], cutter: re.Pattern[str], fewest: int) -> tuple[Pattern, ...]:
    """One for each sequence of runs and separators that enough values share."""
    groups = defaultdict(list)
    for value in values:
        pieces = cutter.findall(value[: 64 * MOST_PARTS])
        if len(pieces) <= MOST_PARTS:
            groups[tuple(_sort_of(piece, cutter) for piece in pieces)].append(pieces)
    common = sorted(groups.values(), key=len, reverse=True)[:MOST_PATTERNS]
    return tuple(
        Pattern(
            parts=[_part(own, fewest) for own in zip(*group, strict=True)],
            share=len(group) / len(values),
        )
        for group in common
        if len(group) >= fewest and len(group) > RARELY * len(values) / MOST_PATTERNS
    )


def _sort_of(piece: str, cutter: re.Pattern[str]) -> str:
    if not (piece.isascii() and piece.isalnum()):
        return piece
    return "digits" if cutter is _FINE and piece.isdigit() else "run"


def _part(pieces: Sequence[str], fewest: int) -> Part:
    """From what each value of one pattern has in the same place."""
    slips = few(len(pieces))
    [(text, count)] = Counter(pieces).most_common(1)
    # Only a piece that many different values have is kept, so it is never a whole value.
    if count < max(fewest, len(pieces) - slips):
        text = ""
    # A year, a month or the single letter of a series will change in time.
    is_name = text.isalpha() and len(text) > 1 and not _MONTH.fullmatch(text)
    if text and (is_name or not (text.isascii() and text.isalnum())):
        return Part.literal(text)
    alphabet = next(name for name in ALPHABETS if _count_outside(pieces, name) <= slips)
    widths = Counter(map(len, pieces))
    [(width, count)] = widths.most_common(1)
    part = Part(alphabet=alphabet, text=text, width=width, least=width, most=width)
    if count < len(pieces) - slips:
        part = part.changed(least=max(1, min(widths) // 2), most=2 * max(widths))
    return _as_number(part, pieces) if alphabet == "digits" and not text else part


def _count_outside(pieces: Sequence[str], alphabet: str) -> int:
    is_outside = re.compile(f"[^{ALPHABETS[alphabet].characters}]").search
    return sum(1 for _ in filter(is_outside, pieces))


def _as_number(part: Part, pieces: Sequence[str]) -> Part:
    """Digits may be padded with zeros, and a counter needs room to grow."""
    pieces = [piece for piece in pieces if piece.isdigit()]
    is_padded = sum(piece[0] == "0" and len(piece) > 1 for piece in pieces) > few(len(pieces))
    part = part.changed(is_padded=is_padded)
    numbers = np.array([float(piece[:30]) for piece in pieces])
    low, high = np.quantile(numbers, [0.005, 0.995], method="nearest")
    if not _counts(numbers, high - low):
        return part
    least, most = part.least, len(f"{high + 100 * (high - low):.0f}")
    if not is_padded:
        most = max(most, part.width + 1)
        if len(set(map(len, pieces))) > 1:  # it may have been a digit shorter just before
            least = min(part.width, len(f"{max(0, low - (high - low) / 50):.0f}"))
    return part.changed(is_counter=True, least=least, most=max(most, part.most))


def _counts(numbers: Array, span: float) -> bool:
    """They mostly go one way, or else they fill their range too well to be drawn at random."""
    steps = np.sign(np.diff(numbers))
    distinct = len(np.unique(numbers))
    is_one_way = abs(steps.sum()) > 0.8 * np.abs(steps).sum() and distinct >= FEWEST_VALUES
    return bool(is_one_way or (distinct > 0.9 * len(numbers) and span < 5 * len(numbers)))
