"""Tables and notes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cnna.data import Dataset
from cnna.hardware.resources import RESOURCES
from cnna.network import Network
from cnna.render.tables import Table, printable
from cnna.report import display
from cnna.report.run import Report


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    return Table(headings, list(rows)).lines()


def resources(heading: str, rows: Mapping[str, Mapping[str, float]]) -> list[str]:
    return table(
        [heading, *(f">{key.upper()}" for key in RESOURCES)],
        ([name, *(f"{row[key]:,.10g}" for key in RESOURCES)] for name, row in rows.items()),
    )


def shape(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes)) or "scalar"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"warning: {printable(note)}", file=sys.stderr)


def warn_of(net: Network, data: Dataset) -> None:
    warn(data.notes)
    if net.provenance.get("timing_only"):
        warn(["The network has random weights or no calibration: it is fit for timing only."])


def report(run: Report) -> Iterator[str]:
    """A run's layers and totals."""
    yield from display.report_table(run).lines()
    yield ""
    yield from display.report_notes(run)
