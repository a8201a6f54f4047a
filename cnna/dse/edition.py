"""What made a figure. Figures of two editions are never held against each other."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cnna import __version__
from cnna.toolchain.sources import shipped

_PACKAGE = Path(__file__).resolve().parent.parent
_SUFFIXES = (".py", ".sv", ".cpp", ".hpp")


@dataclass(frozen=True)
class Edition:
    """`yosys` is its version, or None for a sweep that stops before the RTL."""

    cnna: str
    yosys: str | None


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
