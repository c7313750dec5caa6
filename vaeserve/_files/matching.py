"""Which of a source's columns are a model's: by their names, however spelt, or by their order."""

from collections import Counter
from collections.abc import Sequence

from vaeserve._files.source import Source
from vaeserve_model.cells.spelling import Lookup, loose_name
from vaeserve_model.errors import InputError, quote, warn
from vaeserve_model.kinds.table.kind import Tabular


def match_columns(source: Source, schema: Tabular, forgiving: bool = False) -> dict[str, int]:
    """Where each of the model's columns stands in the source.

    A date may be absent and, if it is `forgiving`, any column.
    """
    names = source.names
    exact = {name: position for position, name in enumerate(names)}
    unclaimed = sorted(exact.keys() - {*schema.names, *schema.ignored}, key=exact.__getitem__)
    lookup = Lookup(unclaimed, loose_name)
    found = {
        name: [name] if name in exact else [unclaimed[index] for index in lookup.find(name)]
        for name in schema.names
    }
    # A model of a bare array has no names that could disagree with a frame's.
    bare = schema.names == tuple(f"x{i}" for i in range(schema.width)) and not source.handmade
    if len(names) == schema.width and (not source.named or (bare and not any(found.values()))):
        return {name: position for position, name in enumerate(schema.names)}
    # A file like the one that trained the model also has the columns that were left out.
    like_training = len(names) == schema.width + len(schema.ignored) and all(found.values())
    if not source.named and not like_training:
        raise InputError(
            f"there are {len(names)} columns without names, and the model takes "
            f"{schema.width}: {_listed(schema.names)}; give them names, or just those in order"
        )
    excused = [
        c.name for c in schema.columns if (forgiving or c.may_be_absent) and not found[c.name]
    ]
    if forgiving or len(excused) < schema.width:
        found = {name: alike for name, alike in found.items() if name not in excused}
    if absent := [name for name, alike in found.items() if not alike]:
        hint = " (see --skip-rows, --separator and --no-header)" if source.handmade else ""
        raise InputError(
            f"the model needs {_listed(absent)}, and the columns here are {_listed(names)}{hint}"
        )
    uses = Counter(name for alike in found.values() for name in alike)
    for name, alike in found.items():
        if alike[1:]:
            raise InputError(
                f"{_listed(alike)} could each be the model's {quote(name)}; rename one"
            )
        if uses[alike[0]] > 1:
            raise InputError(
                f"{quote(alike[0])} could be several of the model's columns; rename it"
            )
    for name in () if forgiving else excused:
        warn(f"there is no column {quote(name)}, so its dates count as gaps")
    return {name: exact[alike[0]] for name, alike in found.items()}


def _listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + rest
