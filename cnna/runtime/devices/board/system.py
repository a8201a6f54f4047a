"""What the board's Linux must offer before PYNQ works, and what it says of its memory."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np

from cnna.errors import CnnaError

ROOT = Path("/")
_FPGA_MANAGER = "sys/class/fpga_manager/fpga0"
_PYNQ_SHELL = (
    "Use Jupyter's terminal, or run `sudo -i` and then "
    "`source /etc/profile.d/pynq_venv.sh` and, except on a Kria, "
    "`source /etc/profile.d/xrt_setup.sh`."
)


def on_board() -> bool:
    """Whether this machine is a Zynq board, with an FPGA that Linux can load."""
    try:
        return "zynq" in (ROOT / _FPGA_MANAGER / "name").read_text().lower()
    except OSError:
        return False


def require_board() -> None:
    if not on_board():
        raise CnnaError(
            f"this machine is not a Zynq board: it has no Zynq FPGA in /{_FPGA_MANAGER}. "
            "Run this on a board with PYNQ, or use the backend ref, csim or rtl."
        )


def obstacles() -> Iterator[str]:
    """Why PYNQ would fail in this process. Its own messages for these point elsewhere."""
    if os.geteuid() != 0:
        yield "only root can load a bitstream"
    if "pynq" not in sys.modules and find_spec("pynq") is None:
        yield f"this Python, {sys.executable}, has no package pynq"
    if not os.environ.get("XILINX_XRT"):
        yield "XILINX_XRT is not set, so PYNQ would find no device"
    if not shutil.which("xclbinutil"):
        yield "PYNQ needs xclbinutil, which is not on PATH"


def require_environment() -> None:
    require_board()
    if found := list(obstacles()):
        raise CnnaError(f"{'; '.join(found)}. {_PYNQ_SHELL}")
    if int(np.__version__.split(".")[0]) >= 2:
        raise CnnaError(
            f"PYNQ cannot allocate memory under NumPy {np.__version__}. Run pip install 'numpy<2', "
            "and install none of cnna's extras on the board."
        )


def import_pynq() -> ModuleType:
    require_environment()
    try:
        import pynq
    except ImportError as error:
        raise CnnaError(f"the package pynq does not load ({error}). {_PYNQ_SHELL}") from None
    return pynq


def contiguous_bytes(which: str = "Total") -> int | None:
    """The "Total" or "Free" size of the contiguous pool, if the kernel tells."""
    with suppress(OSError):
        text = (ROOT / "proc/meminfo").read_text()
        if match := re.search(rf"^Cma{which}:\s*(\d+) kB", text, re.MULTILINE):
            return int(match[1]) << 10
    return None
