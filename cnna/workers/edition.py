"""What made a figure. Figures of two editions are never held against each other."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cnna import __version__
from cnna.toolchain.sources import shipped

_PACKAGE = Path(__file__).resolve().parent.parent
_SUFFIXES = (".py", ".sv", ".cpp", ".hpp")
_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Edition:
    """`yosys` is its version, or None for work that does not need it."""

    cnna: str
    yosys: str | None = None


def cnna_edition() -> str:
    """The version and a hash of the sources, since a clone changes while its version stays."""
    # A wheel has the shipped folders inside the package, and must agree with its clone.
    packages = [path.parent for path in _PACKAGE.glob("*/__init__.py")]
    files = [*_PACKAGE.glob("*.py")]
    for folder in (*packages, *map(shipped, ("rtl", "hls", "sim"))):
        files += [path for path in folder.rglob("*") if path.suffix in _SUFFIXES]
    # Editors and file managers leave hidden files with the same suffixes.
    hashes = (hashlib.sha256(path.read_bytes()).digest() for path in files if path.name[0] != ".")
    return f"{__version__}+{hashlib.sha256(b''.join(sorted(hashes))).hexdigest()[:12]}"


def file_sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(_READ_BYTES):
            digest.update(piece)
    return digest.hexdigest()


def set_aside(folder: Path, results: Iterable[str]) -> None:
    """Rename the results of another edition, which this one could not make again."""
    number = next(n for n in count(1) if not any(folder.glob(f"*.earlier-{n}.*")))
    for path in (folder / name for name in results):
        if path.exists():
            kept = path.rename(path.with_stem(f"{path.stem}.earlier-{number}"))
            print(f"The earlier {path.name} is now {kept.name}.", file=sys.stderr)
