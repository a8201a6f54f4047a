"""A sweep's folder: which sweep it holds, and which edition of cnna wrote its results."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cnna import guard
from cnna.atomic import replacing
from cnna.dse.journal import Journal
from cnna.dse.workload import Net
from cnna.errors import CnnaError
from cnna.flows.locking import locked
from cnna.hardware.boards import Board
from cnna.workers.edition import Edition, set_aside

FORMAT_VERSION = 1  # it changes only if a key changes its meaning or goes
JSON, CSV, PAGE, BEST = RESULTS = ("results.json", "points.csv", "report.html", "best.toml")

_MANIFEST, _JOURNAL = "sweep.json", "journal.jsonl"
# What cores could be when a folder was begun. A manifest without the key is of the first kind.
PLAIN_CORES, FAST_CORES, FUSING_CORES = 1, 2, 3


def check(folder: str, board: Board, nets: Sequence[Net]) -> None:
    """Refuse a folder in which this sweep would replace anything but its own results."""
    if not folder:
        raise CnnaError("the output folder has no name. Give one, such as -o sweep.")
    path = Path(folder)
    if path.exists() and not path.is_dir():
        raise CnnaError(f"{folder} is a file. Give -o a folder.")
    held = _read_manifest(path)
    if held is None:
        for name in (_MANIFEST, _JOURNAL, *RESULTS):
            if os.path.lexists(path / name):
                raise CnnaError(
                    f"{folder} holds {name}, which the sweep would replace, and is not a folder "
                    "that `cnna dse` wrote. Choose another folder."
                )
        return
    if held["format_version"] > FORMAT_VERSION:
        raise CnnaError(f"{folder} was written by a newer cnna. Update, or choose another folder.")
    if held["networks"].keys() != {net.sha256 for net in nets} or held["board"] != board.name:
        names = ", ".join(map(repr, held["networks"].values()))
        raise CnnaError(
            f"{folder} holds a different sweep, of {names} on {held['board']!r}. To resume it, "
            "give the very same exports and board; otherwise choose another folder."
        )


def begun_with(folder: str) -> int:
    """Which kind of cores. A new folder begins with the latest."""
    held = _read_manifest(Path(folder))
    kind = FUSING_CORES if held is None else held.get("core", PLAIN_CORES)
    return kind if kind in (PLAIN_CORES, FAST_CORES) else FUSING_CORES


def claim(folder: Path, results: Sequence[str]) -> None:
    """Refuse to write these results, or the sweep's own records, over an input."""
    guard.will_replace([folder / name for name in (_MANIFEST, _JOURNAL, *results)], "-o")


@contextmanager
def opened(folder: str, board: Board, nets: Sequence[Net], edition: Edition) -> Iterator[Journal]:
    """Keeps other cnna processes out until the block ends."""
    path = Path(folder)
    with locked(path, "a sweep"):
        check(folder, board, nets)
        held = _read_manifest(path)
        if held is None:
            manifest = {
                "format_version": FORMAT_VERSION,
                "cnna": edition.cnna,
                "core": FUSING_CORES,
                "board": board.name,
                "networks": {net.sha256: net.name for net in nets},
            }
            _write_manifest(path, manifest)
        elif held.get("cnna") != edition.cnna:
            print(
                f"{folder} has figures of cnna {held.get('cnna')!r}. This is {edition.cnna!r}, "
                "whose core, compiler or DRAM model may differ, so it uses none of them.",
                file=sys.stderr,
            )
        yield Journal(path / _JOURNAL, edition)


def set_aside_earlier(folder: Path, edition: Edition) -> None:
    """Those of another edition stay in the folder, since a best.toml may name a file from there."""
    held = _read_manifest(folder)
    if held is None or held.get("cnna") == edition.cnna:
        return
    set_aside(folder, RESULTS)
    _write_manifest(folder, held | {"cnna": edition.cnna})


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with replacing(folder / _MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())


@guard.own_state()
def _read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if there is none, or if another program wrote it."""
    kinds = {"format_version": int, "board": str, "networks": dict}
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        held: dict[str, Any] = json.loads((folder / _MANIFEST).read_bytes())
        if held["format_version"] > FORMAT_VERSION:
            return held
        if all(isinstance(held[key], kind) for key, kind in kinds.items()):
            return held
    return None
