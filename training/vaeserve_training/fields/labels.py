"""What a column of labels turns out to be: categories, or something that a model cannot use."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import LabelField
from vaeserve_model.types import Array
from vaeserve_training.fields.column import ASKED, MOST_CATEGORIES, Column, Decision, share_matching
from vaeserve_training.fields.contents import FEW_VALUES
from vaeserve_training.fields.identifiers import why_identifier
from vaeserve_training.fields.pooling import pooled

_NESTED = r'^(\[.*\]|\{(".*)?\})$'
_LIST = r'.*[,"]|^\[[\d.]*\]$'  # an interval such as [0-10] is a label; a list has commas or quotes
# The spellings of a gap that people also type as an answer. The others come only from programs.
_MAY_BE_LABELS = ("NA", "na", "N/A", "N/a", "n/a", "null", "Null")
_NEIGHBOURS_OF_NA = r"((?!NO)[A-Z]{2}|EMEA|APAC|LATAM)$"  # as North America, or as Namibia
FREQUENT = 0.1  # of a column's cells


def detect(column: Column) -> Decision | None:
    if not isinstance(field := column.plain, LabelField) or not field.labels:
        return None
    codes = column.values[~np.isnan(column.values)].astype(int)
    counts = _counts(field, codes)
    if not (column.asked or column.before) and (reason := _why_unusable(column, counts, codes)):
        return column.left_out(reason)
    gaps = _gap_words(column)
    if _counts_na_as_label(column, counts):
        if "NA" in gaps:
            return _with_na(column)
        field = field.changed(keep=("NA",))
    _refuse_doubtful(column, counts, gaps)
    column.category_type(len(counts))  # which refuses too many
    held = _counts(field, column.held(column.values))
    if held.total() < column.settings.protect:
        return column.too_sparse()
    field = pooled(field.changed(protect=column.settings.protect, is_key=column.is_key), held)
    field = field.changed(type=column.category_type(len(field.labels)))
    reason = ASKED if column.asked else f"{len(counts)} label{'s' * (len(counts) != 1)}"
    return column.modelled(field, column.values, reason, *_remarks(field, counts, gaps))


def _counts(field: LabelField, codes: Array) -> Counter[str]:
    counts = np.bincount(codes.astype(int), minlength=len(field.labels))
    return Counter(dict(zip(field.labels, counts.tolist(), strict=True)))


def _why_unusable(column: Column, counts: Counter[str], codes: Array) -> str | None:
    if share_matching(counts, _NESTED) == 1 and share_matching(counts, _LIST):
        return "nested values"
    # By Good and Turing's rule, this share of new rows would bring a label never seen before.
    novelty = sum(count == 1 for count in counts.values()) / counts.total()
    if len(counts) > MOST_CATEGORIES or (novelty > 0.2 and len(counts) > 5):
        free_text = f"an identifier or free text: {len(counts)} values in {counts.total()} cells"
        return _why_not_numbers(counts) or free_text
    # Such as INV-1001, on each line of that invoice.
    if len({re.sub("[0-9]+", "0", label) for label in counts}) == 1:
        numbers = np.array([float(re.sub("[^0-9]", "", label)[-15:] or 0) for label in counts])
        if why := why_identifier(column.name, numbers[codes], bool(column.settings.time), True):
            return f"{why}; --column NAME=categorical keeps it"
    return None


def _gap_words(column: Column) -> dict[str, int]:
    """The words that count as gaps though its user has not named them, and how often each comes."""
    conventions = column.table.conventions
    return {
        text: count
        for text, count in column.contents.others.items()
        if not conventions.label(text)
        and not conventions.is_marker(text)
        and re.search(r"\w", text)
    }


def _counts_na_as_label(column: Column, counts: Counter[str]) -> bool:
    if isinstance(before := column.before, LabelField) and "NA" in (*before.labels, *before.keep):
        return True
    return _has_place_for_na(counts) and "NA" not in column.gap_words()


def _has_place_for_na(counts: Counter[str]) -> bool:
    are_codes = share_matching(counts, "[A-Z]{2,5}$") >= 0.5
    return are_codes and share_matching(counts, _NEIGHBOURS_OF_NA) > 0


def _with_na(column: Column) -> Decision | None:
    conventions = column.table.conventions
    keeping = replace(
        column.table, conventions=replace(conventions, keep=(*conventions.keep, "NA"))
    )
    decision = detect(replace(column, table=keeping))
    remark = "'NA' counts as a label, like the codes beside it; --missing NA makes it a gap"
    return decision and replace(decision, remarks=(remark, *decision.remarks))


def _refuse_doubtful(column: Column, counts: Counter[str], gaps: Mapping[str, int]) -> None:
    """A gap gets filled, so a word that may well be a label is not taken for one on a guess."""
    for word in filter(gaps.__contains__, _MAY_BE_LABELS):
        is_frequent = gaps[word] >= FREQUENT * (gaps[word] + counts.total())
        if (word == "NA" and _has_place_for_na(counts)) or (
            is_frequent and word not in column.gap_words()
        ):
            raise InputError(
                f"column {quote(column.name)}: {quote(word)}, in {gaps[word]:,} of its cells, "
                f"could be a gap or a label like {quote(counts.most_common(1)[0][0])}; "
                f"say which with --missing {word} or --keep {word}"
            )


def _remarks(field: LabelField, counts: Counter[str], gaps: Mapping[str, int]) -> Iterator[str]:
    """What its user may not have expected of a column that became categories."""
    for word, count in gaps.items():
        yield f"{quote(word)} counts as a gap ({count:,} cells); --keep makes it a label"
    if pair := field.collision():
        yield f"{quote(pair[0])} and {quote(pair[1])} are two labels, so give them as text"
    if len(counts) > FEW_VALUES and (cause := _why_not_numbers(counts)):
        yield f"each value is a category, since these are {cause}"


def _why_not_numbers(counts: Counter[str]) -> str | None:
    if any(re.match("0.", label) for label in counts) and all(map(str.isdecimal, counts)):
        return "codes with leading zeros; --column NAME=integer makes them numbers"
    return None
