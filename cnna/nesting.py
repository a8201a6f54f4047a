"""Walking what JSON and TOML give without recursion, since a file may nest past Python's limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 100


def values_in(tree: Any) -> Iterator[Any]:
    """Itself and all that it holds. Raises ValueError if it is nested too deeply."""
    level = [tree]
    for _ in range(MAX_DEPTH + 1):
        yield from level
        homes = (home for home in level if isinstance(home, dict | list))
        level = [it for home in homes for it in (home.values() if isinstance(home, dict) else home)]
    if level:
        raise too_deep()


def check_depth(tree: Any) -> None:
    for _ in values_in(tree):
        pass


def too_deep() -> ValueError:
    return ValueError(f"it is nested more than {MAX_DEPTH} deep")
