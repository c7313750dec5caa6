"""How people and tools write gaps, numbers and labels. Patterns suit `re` and Arrow's RE2 alike."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property

EXACT = 2**53  # float64 holds every whole number below this

# Letter case counts among labels, where Na and Nan are names.
LABEL_GAPS = frozenset({
    "", "?", "NA", "na", "N/A", "N/a", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "\\N",
    "null", "Null", "NULL", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!",
})  # fmt: skip
NUMBER_GAPS = frozenset({*map(str.casefold, LABEL_GAPS), "none", "-"})
BOOLEANS = {"false": "0", "true": "1"}
# What a spreadsheet takes for the start of a formula, in full-width forms too.
FORMULA = "[\t\r]|\\s*[-+=@\uff0d\uff0b\uff1d\uff20]\\s*\\S"

GROUPING = "[ '\u2019\u00a0\u202f]"  # between thousands, whatever the decimal mark
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"


def _plain(mark: str) -> str:
    return rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


def _grouped(mark: str, other: str) -> str:
    thousands = rf"[1-9][0-9]{{0,2}}(?:(?:[{other}]|{GROUPING})[0-9]{{3}})"
    # Four groups with points and no fraction are more often an IP address than billions.
    whole = thousands + ("{1,2}" if other == "." else "+")
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}(?:\.[0-9]+)?" if mark == "." else ""
    return rf"(?:{_plain(mark)}|{thousands}+[{mark}][0-9]+|{whole}{lakhs})"


DIGITS = f"(?:{_grouped('.', ',')}|{_grouped(',', '.')})"  # of a number, with either decimal mark

_SYMBOLS = "$€£¥₹₩₽₺₪₫₱฿₦₴¢"
CURRENCY = (
    f"(?:[A-Z]{{0,3}}[{_SYMBOLS}]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK"
    r"|DKK|PLN|CZK|HUF|RON|RUB|BRL|MXN|ZAR|AED|SAR|ILS|IDR|MYR|THB|zł|Kč|Rp|(?:kr|Rs|Fr)\.?)"
)
_WORD = f"[A-Za-zµÀ-žΑ-ωЀ-ӿ一-龥°℃℉%‰²³{_SYMBOLS}]{{1,10}}"
UNIT = rf"/?{_WORD}(?:(?:/|\.? ){_WORD})?[23.]?"  # such as mm, m2, km/h or sq ft

NUMERAL = f"^[-+]?{_plain('.')}$"
NUMBER = {".": f"^[-+]?{_grouped('.', ',')}$", ",": f"^[-+]?{_grouped(',', '.')}$"}  # by its mark
_RESPELLED = r"^[-+]?(?:[0-9]+(?:\.[0-9]*|,0{1,2})?|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?$"
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Surely meant as a number, as 5 kg is not on its own: $5, 12%, (30), 30-, 5 USD.
NUMBER_LIKE = (
    f"^[-+(\u2212]? ?(?:{CURRENCY} *[-(]?)?{DIGITS}[-)]?[ \u00a0\u202f]?(?:{CURRENCY}|%)?[-)]?$"
    "|^[-+]?[iI]nf$"
)
LIMIT = f"^[<>≤≥~]=? ?[-+]?(?:{CURRENCY} ?)?{DIGITS} ?(?:{UNIT})?$"  # such as <0.5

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
_COMPACT = rf"{_YEAR}[01]\d[0-3]\d[t ]\d\d:?\d\d(?::?\d\d)?z?"  # 20241231T2359
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATE = rf"(?i)^(?:{_WEEKDAY}(?:{_CALENDAR})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}|{_COMPACT})$"


def spell(value: object, mark: str | None = None) -> str | None:
    """A value of any type as text, the same from any format. `mark` is the decimal mark."""
    match value:
        case None | str():
            return value
        case bool():
            return str(value).lower()
        case float() if value != value:
            return None
        case float() if value.is_integer() and abs(value) < EXACT:
            return str(int(value))
        case float():
            return str(value).replace(".", mark or ".")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
        case bytes():
            return value.hex()
    return str(value)


def tidy(text: str) -> str:
    """Without padding, a second form of an accent, or the `'` that kept it from being a formula."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()
    return re.sub(f"^'+(?={FORMULA})", "", text).strip() if text.startswith("'") else text


def fold(text: str) -> str:
    """Text without its letter case."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def is_number_like(text: str) -> bool:
    return re.match(NUMBER_LIKE, text) is not None


def mark_of(digits: str) -> str | None:
    """The decimal mark that a number must have, if it can have only one."""
    if "." not in digits and "," not in digits:
        return None
    marks = [mark for mark, pattern in NUMBER.items() if re.match(pattern, digits)]
    return marks[0] if len(marks) == 1 else None


def number_of(digits: str, mark: str) -> float:
    return float(re.sub(f"[^-+0-9eE{mark}]", "", digits).replace(",", "."))


def loose_label(label: str) -> str | Decimal:
    """What is left of a label after any tool: 02134 is 2134, 100.0 is 100, and true is 1."""
    folded = fold(label).replace("\r\n", "\n").replace("\r", "\n")
    text = BOOLEANS.get(folded, folded)
    return Decimal(text.replace(",", ".")) if re.match(_RESPELLED, text) else text


def loose_name(name: str) -> str:
    """Bill Length is bill_length, and the x3 of a table without names is its column 3."""
    words = re.sub(r"(?<![0-9])[\s_.-]+|[\s_.-]+(?![0-9])", "", fold(name))
    return re.sub(r"^x(?=[0-9]+$)", "", words)


class Lookup:
    """Which of some known texts another text is a spelling of."""

    def __init__(self, known: Sequence[str], loosen: Callable[[str], object]) -> None:
        self._known, self._loosen = known, loosen
        self.exact = {text: index for index, text in enumerate(known)}

    def find(self, text: str) -> Sequence[int]:
        """The closest matches. More than one is a collision, which is for the caller to report."""
        if text in self.exact:
            return [self.exact[text]]
        return self._by_case.get(fold(text)) or self.find_loosely(text)

    def find_loosely(self, text: str) -> Sequence[int]:
        return self._by_loose_form.get(self._loosen(text), ())

    @cached_property
    def _by_case(self) -> dict[object, list[int]]:
        return self._grouped(fold)

    @cached_property
    def _by_loose_form(self) -> dict[object, list[int]]:
        return self._grouped(self._loosen)

    def _grouped(self, key: Callable[[str], object]) -> dict[object, list[int]]:
        groups = defaultdict(list)
        for index, text in enumerate(self._known):
            groups[key(text)].append(index)
        return dict(groups)
