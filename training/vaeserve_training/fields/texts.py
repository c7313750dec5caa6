"""What is learnt of a column that the model leaves out: its shape, its gaps, and if it is a key."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vaeserve_model.fields.shapes import ALPHABETS, Need, Outline, Pattern, marks_in, meets
from vaeserve_model.fields.text import TextField
from vaeserve_training.fields.column import Column, Decision
from vaeserve_training.fields.dates import holds_dates
from vaeserve_training.fields.identifiers import is_named_as_key
from vaeserve_training.fields.patterns import (
    FEWEST_SHARING,
    FEWEST_VALUES,
    RARELY,
    few,
    find_patterns,
    is_rigid,
)
from vaeserve_training.fields.stand_ins import stand_in

MOST_ROWS = 20_000  # that a shape is learnt from
FEWEST_SURE = 500  # rows with no exception, after which one is a fault
MOST_COPIES = 0.1  # the share of rows that may be there twice, in a table with a key
PROSE_LENGTH = 60  # texts that often are longer, or have many words, are sentences
PROSE_WORDS = 7
HASH_BITS = 48  # so many are drawn at random only to keep rows apart
_EVERYDAY_MARKS = " '\u2019\"-\u2013.,:()/&_+"  # any name or address may bring one of these


def with_text_field(decision: Decision, column: Column) -> Decision:
    """The decision to leave a column out, with what will still be checked."""
    field = text_field(column)
    if not (checks := field.checks):
        return replace(decision, text=field)
    listed = ", ".join(checks[:-1]) + " and " * (len(checks) > 1) + checks[-1]
    return replace(decision, text=field, reason=f"{decision.reason}; validate checks {listed}")


def asked_to_ignore(column: Column) -> Decision:
    """The decision on a column of --ignore, which keeps its place in samples and is not checked."""
    return replace(column.left_out("asked for with --ignore"), text=text_field(column, True))


def text_field(column: Column, is_ignored: bool = False) -> TextField:
    field = TextField(name=column.name, gaps=_share_of_gaps(column))
    texts = _some_texts(column, field)
    field = field.changed(role="ignored") if is_ignored else _with_checks(field, texts, column)
    place = sum(bool(decision.column or decision.text) for decision in column.earlier)
    return field.changed(stand_in=stand_in(field, texts, place, _fewest_sharing(column)))


def _fewest_sharing(column: Column) -> int:
    """So many different values must share whatever is stored."""
    return max(FEWEST_SHARING, column.settings.protect)


def _with_checks(field: TextField, texts: Sequence[str], column: Column) -> TextField:
    values = list(dict.fromkeys(texts))
    # Each format spells dates and nested values in its own way, so they have no one shape.
    is_nested = all(value.startswith(("[", '{"', "{}")) for value in values)
    if len(values) < FEWEST_VALUES or is_nested or holds_dates(column.contents):
        return field
    patterns = find_patterns(values, _fewest_sharing(column))
    field = field.changed(patterns=patterns)
    # A word that stands on many rows, such as "pending" among codes, is part of the column.
    if not patterns or _count_misfits(field, texts) > few(len(texts)):
        field = field.changed(patterns=(), outline=_outline(texts, _fewest_sharing(column)))
    is_code = bool(field.patterns) or _are_codes(texts) or field.outline.needs == "e-mail address"
    field = field.changed(
        role="identifier" if is_code else "text",
        is_numeric=len(column.contents.texts) <= few(len(column.contents.plain)),
        misfit_chance=(_count_misfits(field, texts) + 1) / (len(texts) + 1),
    )
    if is_rigid(field.patterns) and len(values) >= FEWEST_SURE:
        faults = field.check(column.cells, column.table.conventions).faults
        field = field.changed(never_misfit=not any(faults))
    could_be_key = is_code and len(values) >= (1 - MOST_COPIES) * len(texts)
    return _with_key(field, column) if could_be_key else field


def _share_of_gaps(column: Column) -> float:
    contents, conventions = column.contents, column.table.conventions
    words = contents.others.keys() - contents.texts.keys()
    marked = sum(contents.others[word] for word in words if not conventions.label(word))
    marked += int(conventions.marked(contents.plain).sum())
    return 1 - (len(contents.plain) + contents.others.total() - marked) / max(1, len(column.cells))


def _some_texts(column: Column, field: TextField) -> list[str]:
    """Of rows from all over the file, in its order and without the gaps."""
    cells, wanted = column.cells, round(MOST_ROWS / max(1 - field.gaps, RARELY))
    if len(cells) > wanted:
        cells = cells.take(np.sort(np.random.default_rng(0).choice(len(cells), wanted, False)))
    return list(filter(None, field.check(cells, column.table.conventions).texts))


def _count_misfits(field: TextField, texts: Sequence[str]) -> int:
    return sum(1 for _ in filter(field.fault, texts))


def _are_codes(texts: Sequence[str]) -> bool:
    """Most have a digit, and few have a space and a word."""
    has_word = re.compile("[a-z]{3}").search
    codes = sum(meets(text, "digit") and not (" " in text and has_word(text)) for text in texts)
    return codes >= 0.8 * len(texts)


def _outline(texts: Sequence[str], fewest: int) -> Outline:
    needs, marks = _need(texts), _marks(texts, fewest)
    lengths = np.sort([len(text) for text in texts])
    words = np.quantile([text.count(" ") + 1 for text in texts], 0.9)
    shortest, longest = lengths[few(len(texts))], lengths[-1 - few(len(texts))]
    if shortest == longest and words == 1 and _are_codes(texts):
        return Outline(needs=needs, marks=marks, shortest=shortest, longest=longest)
    if needs == "e-mail address":
        return Outline(needs=needs)
    if words >= PROSE_WORDS or np.quantile(lengths, 0.9) > PROSE_LENGTH:
        # Among sentences, a lone "..." or "5" is an answer and no slip.
        is_wordy = sum(not meets(text, "letter or digit") for text in texts) <= RARELY * len(texts)
        return Outline(needs="letter or digit" if is_wordy else None)
    return Outline(needs=needs, marks=marks, shortest=max(1, shortest // 4), longest=8 * longest)


def _need(texts: Sequence[str]) -> Need | None:
    """The most that can be asked of every value."""

    def lacking(need: Need) -> int:
        return sum(not meets(text, need) for text in texts)

    count = len(texts)
    if lacking("e-mail address") <= 2 * few(count):
        return "e-mail address"
    if (empty := lacking("letter or digit")) > few(count):
        return None
    # A few hundred codes with a digit do not show that all have one, but words do have letters.
    if lacking("letter") - empty <= RARELY * count and not _are_codes(texts):
        return "letter"
    if lacking("digit") - empty <= RARELY * count and count >= 1 / RARELY:
        return "digit"
    return "letter or digit"


def _marks(texts: Sequence[str], fewest: int) -> str | None:
    """The punctuation that values use, or None if new values would often bring more."""
    used = [marks_in(text) for text in set(texts) if meets(text, "letter or digit")]
    counts = Counter(mark for marks in used for mark in marks)
    allowed = {*_EVERYDAY_MARKS, *(mark for mark, n in counts.items() if n >= fewest)}
    is_settled = sum(not marks <= allowed for marks in used) + 1 <= RARELY * len(used)
    return "".join(sorted(allowed)) if is_settled else None


def _with_key(field: TextField, column: Column) -> TextField:
    """Values that do not repeat are a key only if something says that this is no accident."""
    count, repeats, copies = _count_repeats(field, column)
    parts = [part for pattern in field.patterns[:1] for part in pattern.parts]
    bits = _bits(field.patterns[0]) if field.patterns else 0
    if any(part.is_counter for part in parts) or bits >= HASH_BITS:
        is_key = repeats <= few(count)
    else:
        # Among so many possible values, a far larger batch would still have no repeat by chance.
        is_roomy = bits >= math.log2(count / RARELY**2) or not field.patterns
        is_shown = is_roomy and count >= 1 / RARELY and not repeats
        is_key = is_shown or (is_named_as_key(column.name) and repeats <= RARELY * count)
    if not is_key:
        return field
    return field.changed(
        is_unique=True,
        repeat_chance=(repeats + copies + 1) / (count + 1),
        never_repeated=count >= FEWEST_SURE and not repeats + copies,
    )


def _count_repeats(field: TextField, column: Column) -> tuple[int, int, int]:
    """Of values; of rows that differ from an earlier one with their value; and of exact copies."""
    values, codes = column.cells.distinct()
    is_repeated = np.bincount(codes) > 1
    for index in np.flatnonzero(is_repeated).tolist():
        text = field.read(values[index], column.table.conventions)
        is_repeated[index] = bool(text and not field.fault(text))
    count = round((1 - field.gaps) * len(codes))
    if not len(rows := np.flatnonzero(is_repeated[codes])):
        return count, 0, 0
    table = column.table.take(rows)
    whole_rows = np.column_stack([cells.distinct()[1] for cells in table.columns.values()])
    different = len(np.unique(whole_rows, axis=0))
    return count, different - int(is_repeated.sum()), len(rows) - different


def _bits(pattern: Pattern) -> float:
    """The logarithm of how many values it surely has room for."""
    ascii_ = "".join(map(chr, range(128)))
    return sum(
        part.least * math.log2(len(re.findall(f"[{ALPHABETS[part.alphabet].characters}]", ascii_)))
        for part in pattern.parts
        if part.alphabet and not part.text
    )
