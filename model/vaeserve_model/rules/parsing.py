"""From a rule's text to the rule. The text is only ever read, and never run."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, NoReturn, cast, get_args

from vaeserve_model.cells.dates import DAY, seconds_of
from vaeserve_model.cells.spelling import Lookup, loose_name
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import DateField, Field
from vaeserve_model.rules.base import BARE_NAME, Rule, written
from vaeserve_model.rules.blanks import BlankTogether
from vaeserve_model.rules.comparison import Comparison, Sign
from vaeserve_model.rules.dependency import Dependency
from vaeserve_model.rules.expressions import Arithmetic, Cell, Constant, Expression, Operator
from vaeserve_model.rules.one_of import OneOf

MOST_CHARACTERS, MOST_TOKENS, MOST_DEPTH = 4000, 120, 10
EXAMPLES = "rules look like total >= fare + tip, zone -> borough or blank(a) == blank(b)"
_TOKEN = re.compile(
    r"""(?P<date>['"]?\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?['"]?)"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    rf"|(?P<name>{BARE_NAME}|`(?:[^`]|``)*`)"
    r"|(?P<symbol>->|[<>=!]=|\S)"
)


class _Token(NamedTuple):
    sort: str
    text: str


_END = _Token("end", "")


def parse_rule(text: str, fields: Sequence[Field], left_out: Sequence[str] = ()) -> Rule:
    """The rule, without what is learnt from rows: a mapping, or the rounding of its columns."""
    return _Parser(text, fields, left_out).rule()


class _Parser:
    def __init__(self, text: str, fields: Sequence[Field], left_out: Sequence[str]) -> None:
        self._text, self._fields = text, fields
        self._names = [*(field.name for field in fields), *left_out]
        self._lookup = Lookup(self._names, loose_name)
        found = _TOKEN.finditer(text[:MOST_CHARACTERS])
        self._tokens = [_Token(str(match.lastgroup), match[0]) for match in found]
        if len(text) > MOST_CHARACTERS or len(self._tokens) > MOST_TOKENS:
            self._refuse(
                f"a rule has at most {MOST_TOKENS} names, numbers and signs, "
                f"and {MOST_CHARACTERS:,} characters"
            )

    def rule(self) -> Rule:
        rule: Rule
        if self._peek(1).text == "->":
            rule = self._dependency()
        elif self._is_at_blank():
            first = self._blank()
            self._expect("==", "=")
            rule = BlankTogether(first=first, second=self._blank())
        else:
            rule = self._arithmetic()
        if self._peek().text in (*get_args(Sign), "=", "->"):
            self._refuse("it chains several rules; give each with a --rule of its own")
        if self._peek() != _END:
            self._unexpected("the end of the rule")
        if not rule.columns:
            self._refuse("it names no column")
        if len(set(rule.columns)) < len(rule.columns):
            self._refuse("it relates a column to itself")
        return rule

    def _dependency(self) -> Dependency:
        determinant = self._field().name
        self._expect("->")
        of_blank = self._is_at_blank()
        dependent = self._blank() if of_blank else self._field().name
        return Dependency(determinant=determinant, dependent=dependent, of_blank=of_blank)

    def _is_at_blank(self) -> bool:
        return self._peek().text == "blank" and self._peek(1).text == "("

    def _blank(self) -> str:
        self._expect("blank")
        self._expect("(")
        name = self._field().name
        self._expect(")")
        return name

    def _arithmetic(self) -> Comparison | OneOf:
        left = self._sum(0)
        sign = self._expect(*get_args(Sign), "=", "in")
        if sign == "in":
            return self._one_of(left)
        right = self._sum(0)
        if self._dates_in(left) != self._dates_in(right):
            self._refuse("it compares a date with a number; write a date as 2024-12-31")
        return Comparison(left=left, sign=cast(Sign, "==" if sign == "=" else sign), right=right)

    def _one_of(self, expression: Expression) -> OneOf:
        self._expect("(")
        listed = [self._sum(1)]
        while self._expect(",", ")") == ",":
            listed.append(self._sum(1))
        if any(own.columns or self._dates_in(own) for own in listed) or self._dates_in(expression):
            self._refuse("`in` is for numbers, as in total - fare in (0, 2.5)")
        return OneOf(expression=expression, amounts=[own.value({}) for own in listed])

    def _sum(self, depth: int) -> Expression:
        whole = self._product(depth)
        while self._peek().text in ("+", "-"):
            whole = Arithmetic(left=whole, operator=self._operator(), right=self._product(depth))
        return whole

    def _product(self, depth: int) -> Expression:
        whole = self._factor(depth)
        while self._peek().text in ("*", "/"):
            whole = Arithmetic(left=whole, operator=self._operator(), right=self._factor(depth))
            if whole.operator == "/" and not whole.right.columns and not whole.right.value({}):
                self._refuse("it divides by zero")
        return whole

    def _operator(self) -> Operator:
        return cast(Operator, self._take().text)

    def _factor(self, depth: int) -> Expression:
        if depth > MOST_DEPTH:
            self._refuse(f"it is nested more than {MOST_DEPTH} deep")
        if self._peek().sort in ("number", "date"):
            return self._constant()
        if self._peek().sort == "name":
            return self._cell()
        if self._peek().text not in ("(", "-"):
            self._unexpected("a column, a number or a date")
        if self._take().text == "(":
            inner = self._sum(depth + 1)
            self._expect(")")
            return inner
        if self._peek().sort == "number":
            return Constant(number=-self._constant().number)
        return Arithmetic(left=Constant(number=-1), operator="*", right=self._factor(depth + 1))

    def _constant(self) -> Constant:
        sort, text = self._take()
        if sort == "number":
            if not math.isfinite(float(text)):
                self._refuse(f"{quote(text)} is too large a number")
            return Constant(number=float(text))
        try:
            moment = datetime.fromisoformat(text.strip("'\""))
        except ValueError:
            self._refuse(f"{quote(text)} is not a date")
        return Constant(number=seconds_of(moment) / DAY, is_date=True)

    def _cell(self) -> Cell:
        if self._peek(1).text == "(":
            self._refuse(f"arithmetic has only + - * / and parentheses; {EXAMPLES}")
        field = self._field()
        if field.labels:
            self._refuse(
                f"column {quote(field.name)} holds labels, which cannot be compared or added; "
                f"{written(field.name)} -> OTHER says that it fixes another column"
            )
        return Cell(column=field.name, is_date=isinstance(field, DateField))

    def _field(self) -> Field:
        if self._peek().sort != "name":
            self._unexpected("a column")
        name = self._take().text
        name = name[1:-1].replace("``", "`") if name.startswith("`") else name
        places = self._lookup.find(name)
        if len(places) != 1:
            known = ", ".join(written(own) for own in self._names[:20] if own.isprintable())
            known += ", ..." * (len(self._names) > 20)
            self._refuse(
                f"{quote(name)} is not one of the columns: {known}; "
                "a name with spaces or signs goes in backticks"
            )
        if places[0] >= len(self._fields):
            self._refuse(f"training leaves column {quote(name)} out; --dry-run says why")
        return self._fields[places[0]]

    def _dates_in(self, part: Expression) -> int:
        """Those that are added, less those taken away: 1 for a date, and 0 for a span of days."""
        if not isinstance(part, Arithmetic):
            return int(part.is_date)
        left, right = self._dates_in(part.left), self._dates_in(part.right)
        if part.operator in "*/" and (left or right):
            self._refuse("a date cannot be multiplied or divided, though (end - start) can")
        return left - right if part.operator == "-" else left + right

    def _peek(self, ahead: int = 0) -> _Token:
        return self._tokens[ahead] if ahead < len(self._tokens) else _END

    def _take(self) -> _Token:
        return self._tokens.pop(0)

    def _expect(self, *texts: str) -> str:
        if self._peek().text not in texts:
            self._unexpected(" or ".join(text for text in texts if text != "="))
        return self._take().text

    def _unexpected(self, expected: str) -> NoReturn:
        found = "nothing more" if self._peek() == _END else quote(self._peek().text)
        self._refuse(f"expected {expected}, and found {found}; {EXAMPLES}")

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"--rule {quote(self._text, 80)}: {problem}")
