"""Markdown tables, and their places in a page: each follows a line `<!-- table: NAME -->`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from bench.pretrained import ROOT
from cnna.atomic import replacing

DOCS = ROOT / "docs"


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    headings = list(headings)
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def milliseconds(time: float) -> str:
    """With three significant digits or more, or to a hundredth."""
    return f"{time:,.{0 if time >= 100 else 1 if time >= 10 else 2}f} ms"


def write_tables(name: str, tables: Mapping[str, str]) -> None:
    """`name` is the page's path in docs/."""
    page = (DOCS / name).read_text(encoding="utf-8")
    for place, text in tables.items():
        page, count = re.subn(rf"(<!-- table: {place} -->\n\n)(\|.*\n)*", rf"\g<1>{text}", page)
        assert count == 1, f"{name} needs one place for the table {place}"
    with replacing(DOCS / name) as file:
        file.write(page.encode())
