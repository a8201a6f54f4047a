"""Copy the example notebooks into a folder."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cnna.atomic import replacing
from cnna.errors import CnnaError
from cnna.toolchain.sources import shipped


@dataclass(frozen=True)
class Copies:
    written: list[str]
    kept: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default=".",
        help="where the notebooks go (default: this folder); a file that is there already is kept",
    )


def execute(args: argparse.Namespace) -> Copies:
    folder = Path(args.folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CnnaError(f"cannot make {folder}: {error.strerror}. Name another folder.") from None
    result = Copies(written=[], kept=[])
    for source in sorted(shipped("overlays/notebooks").glob("*.ipynb")):
        target = folder / source.name
        if os.path.lexists(target):
            result.kept.append(str(target))
            continue
        with replacing(target) as file:
            file.write(source.read_bytes())
        result.written.append(str(target))
    return result


def render(result: Copies) -> Iterator[str]:
    yield from (f"Wrote {path}" for path in result.written)
    yield from (f"Kept {path}; delete it to get a new copy." for path in result.kept)
