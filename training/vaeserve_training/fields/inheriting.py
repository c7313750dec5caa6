"""What became of a parent model's columns in a new table."""

from collections.abc import Iterator, Sequence

from vaeserve_model.errors import listed, quote
from vaeserve_model.fields import Field, LabelField
from vaeserve_model.fields.category import Category


def changes(before: Sequence[Field], after: Sequence[Field]) -> Iterator[str]:
    """For the terminal alone, since a label that is gone may now be one to withhold."""
    fields = {field.name: field for field in before}
    for new in after:
        old, said = fields[new.name], []
        if old.type != new.type:
            said.append(f"was {old.type} and is now {new.type}")
        if isinstance(old, Category) and isinstance(new, Category):
            if gained := _beyond(new, old):
                said.append(f"gains {gained}")
            if lost := _beyond(old, new):
                said.append(f"loses {lost}, which too few of the new rows hold")
        if said:
            yield f"Column {quote(new.name)} {'; it '.join(said)}"


def _beyond(field: Category, other: Category) -> str:
    """The categories that only the first has, in words."""
    own = field.category_names[: field.pool if isinstance(field, LabelField) else None]
    known = set(other.category_names)
    return listed(name for name in own if name not in known)
