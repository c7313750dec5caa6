"""Choosing what samples will have in a column that the model leaves out.

Nothing is kept that fewer than `fewest` different values share, and a bound is rounded coarsely.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, takewhile

import numpy as np

from vaeserve_model.fields.shapes import ALPHABETS, Part, Pattern
from vaeserve_model.fields.stand_ins import Slot, StandIn, Template
from vaeserve_model.fields.text import TextField

DIGITS = string.digits
MOST_DIGITS = 15  # of a number that float64, and so any spreadsheet, holds exactly
MOST_INTEGER_DIGITS = 18
AMPLE = 10  # times as many stand-ins as there are real values
_CLASSES = (DIGITS, string.ascii_uppercase, string.ascii_lowercase)
_MASK = str.maketrans({character: own[0] for own in _CLASSES for character in own})
_UUID = re.compile(r"(?i)[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


def stand_in(field: TextField, texts: Sequence[str], place: int, fewest: int) -> StandIn:
    """`texts` are the column's cells, or a sample of them, with no gaps."""
    if field.role != "identifier":
        return StandIn(place=place, prefix=_prefix(field, texts))
    values = list(dict.fromkeys(texts))
    if field.outline.needs == "e-mail address":
        name = Slot(characters=DIGITS + string.ascii_lowercase, width=10)
        templates = [_template([_text("sample-"), [name], _text("@example.com")], 1)]
    elif field.patterns:
        templates = [_of_pattern(pattern, values, fewest) for pattern in field.patterns]
    else:
        templates = [_of_codes(values, fewest)]
    # Values that share their every character cannot make a template of their own.
    templates = [own for own in templates if own.slots[own.growing].size > 1]
    if not templates:
        return StandIn(place=place, prefix=_prefix(field, texts))
    most = MOST_DIGITS if field.gaps else MOST_INTEGER_DIGITS  # pandas has floats beside a gap
    is_whole = all(_is_integer(own, most) for own in templates)
    may_repeat = len(values) < 0.9 * len(texts)
    return StandIn(place=place, templates=templates, is_whole=is_whole, may_repeat=may_repeat)


def _prefix(field: TextField, texts: Sequence[str]) -> str:
    """The column's name, unless `validate` would refuse that, or real values start so."""
    prefixes = [f"{field.name} ", f"made-up {field.name} ", "text ", "made-up text number ", "x"]
    for prefix in prefixes:
        looks_real = re.compile(f"{re.escape(prefix)}[0-9]+", re.IGNORECASE).fullmatch
        is_valid = not any(field.fault(f"{prefix}{row}") for row in (1, 10**6))
        if prefix[0].isalnum() and is_valid and not any(map(looks_real, texts)):
            return prefix
    return prefixes[1]


def _of_pattern(pattern: Pattern, values: Sequence[str], fewest: int) -> Template:
    """One part tells the stand-ins from real keys if it can: a counter, or the longest number."""
    parts = pattern.parts
    grouped = re.compile("".join(f"({part.expression})" for part in parts)).fullmatch
    matches = [match.groups() for match in map(grouped, values) if match]
    if len(matches) < fewest:
        return _template([_text(str(pattern))], 0)
    pieces = list(zip(*matches, strict=True))
    main = max(range(len(parts)), key=lambda at: _rank(parts[at]))
    runs = []
    for at, (part, own) in enumerate(zip(parts, pieces, strict=True)):
        [(usual, holders)] = Counter(own).most_common(1)
        # Beside a counter, a part of few values is a year or a branch, and keeps its commonest.
        is_label = parts[main].is_counter and at != main and AMPLE * len(set(own)) <= len(own)
        if part.text or not part.alphabet or (is_label and holders >= fewest):
            runs.append(_text(part.text or usual))
        elif part.alphabet == "digits":
            runs.append(_number(part, own if at == main else ()))
        else:
            shared = _common_start(own)[: part.width - 1]
            runs.append([*_text(shared), _run(part.alphabet, part.width - len(shared))])
    if len(parts) == 9 and all(_UUID.fullmatch("".join(match)) for match in matches):
        characters = runs[6][-1].characters  # of the fourth group, which starts with its variant
        runs[6] = [Slot(characters=characters[8:12]), Slot(characters=characters, width=3)]
    return _template(runs, main, pattern.share)


def _common_start(pieces: Sequence[str]) -> str:
    pairs = zip(min(pieces), max(pieces), strict=False)
    return "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _rank(part: Part) -> tuple[bool, bool, bool, int]:
    varies = bool(part.alphabet and not part.text)
    return varies, part.is_counter, part.alphabet == "digits", part.width


def _number(part: Part, real: Sequence[str]) -> list[Slot]:
    """Past the `real` numbers if its width has room for that. A counter widens if it has not."""
    width, least = part.width, 0 if part.is_padded or part.width == 1 else 10 ** (part.width - 1)
    if width > MOST_DIGITS:
        return [Slot(characters=DIGITS, start=min(least, 1)), _run("digits", width - 1)]
    if real:
        low, high = np.quantile([float(own[:MOST_INTEGER_DIGITS]) for own in real], [0.005, 0.995])
        far, near = (_past(high, high - low, margin) for margin in (1, 0.1))
        if 10**width - far >= AMPLE * len(real):
            least = max(least, far)
        elif part.is_counter:
            keeps_width = part.least >= width and near < 10**width
            least = max(least, near if keeps_width else far)
        elif 10**width - near >= (10**width - least) / 2:
            least = max(least, near)
    return [Slot(characters=DIGITS, width=max(width, len(str(least))), start=least)]


def _past(high: float, span: float, margin: float) -> int:
    """So many spans above the highest, and rounded up to the span's first digit."""
    unit: int = 10 ** max(1, math.floor(math.log10(max(1, span))))
    return (math.floor((high + margin * span) / unit) + 1) * unit


def _of_codes(values: Sequence[str], fewest: int) -> Template:
    """With no strict pattern: their commonest order of digits and letters, or else a mixture."""
    [(mask, holders)] = Counter(value.translate(_MASK) for value in values).most_common(1)
    if holders < max(fewest, len(values) / 20):
        length = max(3, sorted(map(len, values))[len(values) // 2])
        has_lower = sum(value != value.upper() for value in values) >= fewest
        letters = "lower" if has_lower else "upper"
        middle = _run(f"{letters} and digits", length - 2)
        return _template([[_run(letters, 1)], [middle], [_run("digits", 1)]], 1)
    classes, runs = {own[0]: own for own in _CLASSES}, []
    for symbol, same in groupby(mask):
        width = len(list(same))
        if symbol == "0":
            runs.append(_number(Part(alphabet="digits", width=width, least=width, most=width), ()))
        else:
            runs.append([Slot(characters=classes.get(symbol, symbol), width=width)])
    return _template(runs, max(range(len(runs)), key=lambda at: runs[at][-1].size))


def _template(runs: Sequence[Sequence[Slot]], growing: int, share: float = 1.0) -> Template:
    """The last slot of the run `growing` is the one that widens."""
    slots = [slot for run in runs for slot in run]
    return Template(slots=slots, growing=sum(map(len, runs[: growing + 1])) - 1, share=share)


def _text(text: str) -> list[Slot]:
    return [Slot(characters=character) for character in text]


def _run(alphabet: str, width: int) -> Slot:
    is_member = re.compile(f"[{ALPHABETS[alphabet].characters}]").match
    return Slot(characters="".join(filter(is_member, "".join(_CLASSES))), width=width)


def _is_integer(template: Template, most_digits: int) -> bool:
    slots = template.slots
    is_number = all(slot.characters == DIGITS for slot in slots)
    has_no_padding = slots[0].start >= 10 ** (slots[0].width - 1)
    return is_number and has_no_padding and sum(slot.width for slot in slots) <= most_digits
