"""The memory and the CPU time that processes take, as Linux counts them."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Usage(NamedTuple):
    cpu_s: float
    peak_bytes: int


def of_cnna(arguments: Sequence[object], **options: Any) -> Usage:
    """Runs one cnna command, and exits if that fails. `options` are those of `subprocess.Popen`."""
    command = [sys.executable, "-m", "cnna", *map(str, arguments)]
    with subprocess.Popen(command, **options) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"cnna {arguments[0]} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def resident_bytes() -> int:
    return _own("VmRSS")


def peak_bytes() -> int:
    """Of this process. Not `ru_maxrss`, which starts from that of its parent."""
    return _own("VmHWM")


def _own(key: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[key].split()[0]) << 10
