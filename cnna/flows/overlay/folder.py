"""Writing a folder that holds all that its build needs: scripts, settings and the core."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cnna import __version__, guard
from cnna.atomic import replacing
from cnna.errors import CnnaError
from cnna.flows.locking import locked, unwritable
from cnna.flows.overlay import shell
from cnna.hardware import hls, rtl
from cnna.hardware.boards import Board
from cnna.hardware.config import Config
from cnna.toolchain.sources import shipped

MANIFEST = "cnna.json"

_SETTINGS = "scripts/settings.tcl"
_MARK = b"# Written by `cnna build`"
# All that is written or replaced in the folder, here or by the Tcl.
_OWN_NAMES = ("build.tcl", "scripts", "rtl", "hls", "work", "reports")
_OUTPUTS = ("cnna.bit", "cnna.hwh", MANIFEST)
_BEYOND_HLS = {
    "pairing": "its multipliers are plain ones, so the array would take twice the DSPs",
    "pumping": "Vitis HLS cannot express a second clock",
    "activation_uram": "Vitis HLS chooses the kind of RAM itself",
}

# A core's files by name, and what the scripts must know of them.
_Core = tuple[dict[str, bytes], dict[str, Any]]


def _rtl_core(config: Config) -> _Core:
    files = {f"rtl/{path.name}": path.read_bytes() for path in rtl.sources()}
    files[f"rtl/{shell.TOP}.v"] = shell.verilog(config).encode()
    return files, {"top": shell.TOP, "sources": list(files)}


def _hls_core(config: Config) -> _Core:
    if lacking := [key for key in _BEYOND_HLS if getattr(config, key)]:
        raise CnnaError(
            f"the HLS core cannot have {' or '.join(f'{key}=1' for key in lacking)}: "
            f"{', and '.join(_BEYOND_HLS[key] for key in lacking)}. "
            f"Use --core rtl, or {' '.join(f'--set {key}=0' for key in lacking)}."
        )
    if config.protection_level:
        raise CnnaError(
            f"the HLS core has no checks for soft errors, so it cannot have protection="
            f"{config.protection}. Use --core rtl, or --set protection=none."
        )
    paths = sorted(shipped("hls").glob("*.[ch]pp"))
    files = {f"hls/{path.name}": path.read_bytes() for path in paths}
    flags = ["-std=c++14", *hls.definitions(config)]
    # The top function has the name of the RTL's top module.
    return files, {"top": rtl.TOP, "sources": ["hls/top.cpp"], "cflags": flags}


CORES: Mapping[str, Callable[[Config], _Core]] = {"rtl": _rtl_core, "hls": _hls_core}


def write_scripts(
    folder: str | os.PathLike[str], board: Board, config: Config, core: str = "rtl"
) -> None:
    """Make `folder` ready to build. An overlay that was built there earlier stays."""
    with prepared(folder, board, config, core):
        pass


@contextmanager
def prepared(
    folder: str | os.PathLike[str], board: Board, config: Config, core: str
) -> Iterator[Path]:
    """Write the folder, and keep other cnna processes out of it until the block ends."""
    files = _files(board, config, core)
    if not os.fspath(folder):
        raise CnnaError("the output folder has no name. Give one, such as -o overlay.")
    path = Path(folder)
    try:
        _check_is_free(path)
        own = [path / name for name in (*_OWN_NAMES, *_OUTPUTS, "vivado.log", "vivado.jou")]
        guard.will_replace([*own, *(file for place in own for file in place.rglob("*"))], "-o")
    except OSError as error:
        raise unwritable(path, error) from None
    with locked(path, "a build"):
        _write(path, files)
        yield path


@guard.own_state()
def _check_is_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CnnaError(f"{folder} is a file. Give -o a folder.")
    if (folder / _SETTINGS).is_file() and (folder / _SETTINGS).read_bytes().startswith(_MARK):
        return
    for name in (*_OWN_NAMES, *_OUTPUTS):
        if os.path.lexists(folder / name):
            raise CnnaError(
                f"{folder} holds {name}, which the build would replace, and `cnna build` did not "
                "write it. Choose another folder."
            )


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        # It goes first and returns last, so that a folder written by half does not build.
        (folder / "build.tcl").unlink(missing_ok=True)
        for name in sorted(files, key=lambda name: (name != _SETTINGS, name == "build.tcl")):
            (folder / name).parent.mkdir(exist_ok=True)
            with replacing(folder / name) as file:
                file.write(files[name])
    except OSError as error:
        raise unwritable(folder, error) from None


def _files(board: Board, config: Config, core: str) -> dict[str, bytes]:
    if core not in CORES:
        raise CnnaError(f"there is no core {core!r}. Use {' or '.join(CORES)}.")
    if not board.chip.board_part:
        raise CnnaError(
            f"the board {board.name} has no chip.board_part, from which Vivado sets up the "
            "processor. Add it to the board file: `get_board_parts` in Vivado lists them."
        )
    board.check(config)
    files, core_settings = CORES[core](config)
    manifest = {
        # A cnna that knows of no MMCM would set the fabric's clock to the bus clock, and hang.
        "format": 2 if config.pumping else 1,
        "cnna": __version__,
        "core": core,
        "board": board.name,
        **{table: asdict(getattr(board, table)) for table in ("chip", "dram", "power")},
    }
    settings = {
        "core": core,
        **core_settings,
        "family": board.chip.family,
        "part": board.chip.part,
        "board_part": board.chip.board_part,
        "config": {key: json.dumps(value) for key, value in asdict(config).items()},
        "manifest": {key: json.dumps(value) for key, value in manifest.items()},
    }
    scripts = shipped("overlays/vivado")
    for path in (*scripts.rglob("*.tcl"), *scripts.rglob("*.xdc")):
        files[path.relative_to(scripts).as_posix()] = path.read_bytes()
    text = f"namespace eval cnna {{}}\nset ::cnna::settings {_tcl(settings)}\n"
    files[_SETTINGS] = _MARK + b". For other settings, run that again.\n" + text.encode("ascii")
    return files


def _tcl(value: object, depth: int = 1) -> str:
    """One Tcl word, in ASCII, that stands for the value whatever its text holds."""
    gap = " \\\n" + "    " * depth
    if isinstance(value, dict):
        pairs = (f"{_tcl(key)} {_tcl(item, depth + 1)}" for key, item in value.items())
        return f"[dict create{gap}{gap.join(pairs)}]"
    if isinstance(value, list):
        return f"[list{gap}{gap.join(map(_tcl, value))}]"
    text = str(value)
    if re.fullmatch(r"[\w.:/+=-]+", text, re.ASCII):
        return text
    return '"' + re.sub(r'["$\[\]\\]|[^ -~]', lambda match: _escaped(match[0]), text) + '"'


def _escaped(character: str) -> str:
    if " " <= character <= "~":
        return "\\" + character
    return f"\\u{min(ord(character), 0xFFFD):04x}"  # Tcl 8 has 16-bit characters
