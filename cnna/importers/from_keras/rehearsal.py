"""Walks an HDF5 file in a process of its own, since some damage hangs or crashes the library.

Run as a script, this imports nothing of cnna.
"""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

_CPU_SECONDS = 10  # the names and attributes of a thousand layers take about one


def survives(path: str | os.PathLike[str]) -> bool:
    """An error that the library reports is left for the real reading to meet."""
    return subprocess.run([sys.executable, __file__, path], capture_output=True).returncode >= 0


def _walk() -> None:
    import resource

    import h5py

    def read_attributes(_: str, item: Any) -> None:
        dict(item.attrs)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
    with h5py.File(sys.argv[1], "r") as root:
        read_attributes("/", root)
        root.visititems(read_attributes)


if __name__ == "__main__":
    _walk()
