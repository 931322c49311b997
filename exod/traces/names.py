"""Finds the columns that a user means."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from exod.errors import InputError
from exod.traces.table import Table

UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]\d]*\])$")
REPEAT = re.compile(r"#\d+$")


def folded(name: str) -> str:
    """`name` without regard to letter case, or to how its words are joined."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def matches(name: str, columns: list[str]) -> list[str]:
    """The column called `name`, or the members of the vector called that. Strictest rule first."""
    if name in columns:
        return [name]
    for spelling in (folded, lambda text: folded(UNIT.sub("", REPEAT.sub("", text)))):
        same = [column for column in columns if spelling(column) == folded(name)]
        if len(same) > 1:
            raise InputError(f"{name!r} could be any of the columns {listed(same)}")
        if same:
            return same
    member = re.compile(re.escape(folded(name)) + r"[_.\[]?(\d+)\]?((?:_\d+)*)")
    found = {column: place for column in columns if (place := member.fullmatch(folded(column)))}
    return sorted(found, key=lambda column: int(found[column][1]))


def resolve(table: Table, names: str) -> list[str]:
    """Columns for a list such as `a,b`, which may hold vectors, patterns, and places from 1."""
    whole = matches(names, table.columns)
    return whole or [found for name in names.split(",") for found in one(table, name.strip())]


def one(table: Table, name: str) -> list[str]:
    columns = table.columns
    found = matches(name, columns)
    if not found and "*" in name:
        found = [column for column in columns if fnmatchcase(folded(column), folded(name))]
    if not found and name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(columns):
        found = [columns[int(name) - 1]]
    if not found:
        nearest = get_close_matches(name, columns, n=1)
        hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise InputError(f"{table.path.name} has no column {name!r}{hint}; {offer(table)}")
    return found


def single(table: Table, name: str) -> str:
    found = resolve(table, name)
    if len(found) > 1:
        raise InputError(f"expected one column, but {name!r} means {listed(found)}")
    return found[0]


def offer(table: Table) -> str:
    if table.columns == [str(place + 1) for place in range(len(table.columns))]:
        return f"it has no header, so its columns are called {listed(table.columns)}"
    return f"its columns are {listed(table.columns)}"


def listed(names: Iterable[str], limit: int = 60) -> str:
    shown = [name if re.fullmatch(r"[\w.#]+", name) else repr(name[:80]) for name in names]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest
