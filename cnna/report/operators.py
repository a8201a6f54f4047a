"""The manual's tables of operators, which lie between two marks in docs/reference/operators.md.

After changing an operator, run `python -m cnna.report.operators` in the checkout.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from cnna.compiler.lowering import LOWERINGS
from cnna.ops import KINDS, host

PAGE = "docs/reference/operators.md"
_START = "<!-- Generated from cnna/ops/ by `python -m cnna.report.operators`. Do not edit. -->"
_END = "<!-- End of the generated tables. -->"


def _tables() -> Iterator[str]:
    yield "| operator | computes | arithmetic | runs |\n| --- | --- | --- | --- |"
    for kind, layer in sorted(KINDS.items(), key=lambda item: (not item[1].is_integer, item[0])):
        arithmetic = "integer" if layer.is_integer else "float32"
        place = "core" if layer.is_integer and LOWERINGS[layer] else "host"
        yield f"| `{kind}` | {layer.summary} | {arithmetic} | {place} |"
    yield "\n| host operator | computes |\n| --- | --- |"
    names: dict[str, list[str]] = {}
    for name, function in sorted(host.OPS.items()):
        names.setdefault(function.summary, []).append(f"`{name}`")
    for summary, alike in names.items():
        yield f"| {', '.join(alike)} | {summary} |"


def updated(page: str) -> str:
    before, after = page[: page.index(_START)], page[page.index(_END) :]
    return "\n".join([before + _START, "", *_tables(), "", after])


if __name__ == "__main__":
    Path(PAGE).write_text(updated(Path(PAGE).read_text(encoding="utf-8")), encoding="utf-8")
