"""An operation's options, from the query string and from beside the rows."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations import AnyOperation

T = TypeVar("T", bound=AnyOperation)

MOST_OPTIONS = 32  # more than any route has; refusing thousands one by one would take seconds


def check_option_count(count: int) -> None:
    if count > MOST_OPTIONS:
        raise InputError(f"there are {count:,} options; /docs lists the few that this route takes")


@lru_cache(maxsize=256)
def operation_of(kind: type[AnyOperation], query: bytes) -> AnyOperation:
    return kind.parse(query_options(query))


def query_options(query: bytes) -> dict[str, str]:
    check_option_count(query.count(b"&") + 1)
    options: dict[str, str] = {}
    for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        if options.setdefault(name, value) != value:
            raise InputError(f"option {quote(name)} is given twice")
    return options


def with_options(from_query: T, options: Mapping[str, Any]) -> T:
    given = {name: getattr(from_query, name) for name in from_query.model_fields_set}
    for name in given.keys() & options.keys():
        # The form in /docs puts every default in the query, whatever its body says.
        if given[name] not in (options[name], type(from_query).model_fields[name].default):
            raise InputError(f"option {quote(name)} differs between the query and the body")
    # JSON has one kind of number, so 16.0 is a whole one.
    whole = {k: int(v) for k, v in options.items() if type(v) is float and v.is_integer()}
    return from_query.parse({**given, **options, **whole}, strict=True)
