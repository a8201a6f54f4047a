"""The measurements of a sweep that are done. A key starts with its job's step."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from cnna.dse.measurements import Agreement, Result, Timing, Usage
from cnna.workers import journal
from cnna.workers.edition import Edition

_KINDS: dict[str, Callable[..., Result]] = {
    **dict.fromkeys(("estimate", "csim", "rtl"), Timing),
    "cosim": Agreement,
    "yosys": Usage,
}


class Journal(journal.Journal[Result]):
    def __init__(self, path: Path, edition: Edition) -> None:
        def maker(key: str) -> str:
            by_yosys = key.startswith("yosys ")
            return f"{edition.cnna} with Yosys {edition.yosys}" if by_yosys else edition.cnna

        super().__init__(path, maker, lambda key: _KINDS[key.partition(" ")[0]])
