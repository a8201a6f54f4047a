"""The files of results in a sweep's folder."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from cnna import guard
from cnna.atomic import Place, replacing
from cnna.dse import folder
from cnna.dse.plan import LEVELS
from cnna.dse.points import Point
from cnna.dse.report import page
from cnna.dse.summary import Standing, Summary
from cnna.hardware.config import Config
from cnna.hardware.resources import describe_lack
from cnna.hardware.settings import as_toml
from cnna.workers.edition import cnna_edition


def to_write(points: Sequence[Point], board: Place, path: Path) -> list[str]:
    """A sweep of the folder's own best.toml leaves that file, its input, as it is."""
    first, *others = (point for point in points if point.candidate)
    settings = _settings(cnna_edition(), first.config, board, path).encode()
    with suppress(OSError), guard.own_state():
        if not others and (path / folder.BEST).read_bytes() == settings:
            return [name for name in folder.RESULTS if name != folder.BEST]
    return list(folder.RESULTS)


def write(summary: Summary, path: Path, names: Sequence[str]) -> None:
    best, edition, board = summary.best, summary.edition.cnna, summary.plan.board
    texts: dict[str, Iterable[str] | None] = {
        folder.PAGE: [page.render(summary)],  # first, so that the JSON reuses its memory
        folder.JSON: json.JSONEncoder(indent=1).iterencode(summary.as_dict()),
        folder.CSV: _csv(summary.points),
        folder.BEST: [_settings(edition, best.config, board, path)] if best else None,
    }
    for name in names:
        parts = texts[name]
        if parts is None:
            (path / name).unlink(missing_ok=True)  # an earlier winner would pass for this one
            continue
        with replacing(path / name) as file:
            file.writelines(part.encode(errors="backslashreplace") for part in parts)


def _csv(points: Sequence[Standing]) -> Iterator[str]:
    """No cell starts with a user's text, so a spreadsheet takes none for a formula."""
    for number, point in enumerate(points):
        row = point.as_dict()
        cells = {
            **row["config"],
            **{key: value for key, value in row.items() if not isinstance(value, dict)},
            "lacking": describe_lack(point.lacking),
            **{f"{level}_cycles": point.cycles_by_source.get(level) for level in LEVELS},
        }
        text = io.StringIO()
        csv.writer(text).writerows([cells.keys()] * (number == 0) + [cells.values()])
        yield text.getvalue()


def _settings(edition: str, config: Config, board: Place, path: Path) -> str:
    """`board` is as the user gave it: a name or a file."""
    heading = f"# For --config: the best point of a sweep by cnna {edition}.\n"
    return heading + as_toml(board, asdict(config), path)
