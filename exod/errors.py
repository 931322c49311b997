"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class ExodError(Exception):
    """The job failed. Commands exit with 1."""


class InputError(ExodError, ValueError):
    """The input was wrong, and nothing has changed. Commands exit with 2."""


class NotReady(InputError):
    """exod declines to take control, and nothing has changed."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one suggested."""
    names = sorted(known)
    shown = str(name)[:80]
    nearest = get_close_matches(shown, names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"expected one of {', '.join(names)}"
    return InputError(f"unknown {kind} {shown!r}; {hint}")
