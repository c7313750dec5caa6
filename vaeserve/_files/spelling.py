"""How people write numbers, dates and labels. The patterns suit both `re` and Arrow's RE2."""

import re
import unicodedata

# Fewer than among numbers: in a column of text, "None" and "-" may be real labels.
TEXT_GAPS = frozenset({"", "NA", "N/A", "#N/A", "NaN", "null", "NULL", "?"})

GROUPING = "[ '\u2019\u00a0\u202f]"  # between thousands, whatever the decimal mark
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"


def _plain(mark: str) -> str:
    return rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


def _grouped(mark: str, other: str) -> str:
    thousands = rf"[1-9][0-9]{{0,2}}(?:(?:[{other}]|{GROUPING})[0-9]{{3}})"
    # Four groups with points and no fraction are more often an IP address than billions.
    whole = thousands + ("{1,2}" if other == "." else "+")
    return rf"(?:{_plain(mark)}|{thousands}+[{mark}][0-9]+|{whole})"


_EITHER = f"(?:{_grouped('.', ',')}|{_grouped(',', '.')})"
_CURRENCY = "[$€£¥₹]"

# By decimal mark. With none known, nothing may stand between thousands.
NUMBER = {
    None: f"^[-+]?{_plain('.')}$",
    ".": f"^[-+]?{_grouped('.', ',')}$",
    ",": f"^[-+]?{_grouped(',', '.')}$",
}
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
INFINITY = r"(?i)^[-+]?inf(?:inity)?$"
# Meant as a number, though perhaps not readable as one: $5, 12%, (30), 30-.
NUMBER_LIKE = (
    f"^[-+(\u2212]?(?:{_CURRENCY} ?-?)?{_EITHER}[ \u00a0]?(?:{_CURRENCY}|%)?[-)]?$|^[-+]?[iI]nf$"
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:1[6-9]|2[01])\d\d"
_CLOCK = (
    r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[a-z]{1,3}t)? ?(?:[-+][\d:]+)?"
)
_CALENDAR = "|".join(
    [
        rf"{_YEAR}[-/.][01]?\d[-/.]{_DAY}",
        rf"{_YEAR}[-/][01]\d|[01]?\d/{_YEAR}",
        rf"{_DAY}[-/.] ?{_DAY}[-/.] ?(?:{_YEAR}|\d\d)",
        rf"{_DAY}\.?[- /]?{_MONTH}(?:,?[- /]?(?:{_YEAR}|\d\d))?",
        rf"{_MONTH}[- ](?:{_DAY},? )?(?:{_YEAR}|{_DAY}|\d\d)",
        rf"{_YEAR}年\d+月\d+日",
    ]
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATE = rf"(?i)^(?:{_WEEKDAY}(?:{_CALENDAR})(?:(?:t|,? ){_CLOCK})?|{_CLOCK})$"

TOTAL = r"(?i)^(?:(?:grand |sub)?totals?|sum|summe|gesamt|totaal|totale|итого|合计|合計):?$"


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: padding, and two forms of one accent."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip("\ufeff\0").strip()


def is_number_like(text: str) -> bool:
    return re.match(NUMBER_LIKE, text) is not None
