"""The three files that `cnna build` leaves, checked before any of them touches the FPGA."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cnna.errors import CnnaError
from cnna.hardware.boards import Chip, Dram, Power
from cnna.hardware.config import Config

DEFAULT_NAME = "cnna.bit"
VARIABLE = "CNNA_BITSTREAM"
MANIFEST_FORMAT = 2
_COPY_ALL = "Copy cnna.bit, cnna.hwh and cnna.json from one `cnna build` into one folder."
_ZYNQ_7000_PORT_BITS = "64"
CLOCK_TOLERANCE = 1.001  # the timed clock is rounded, and so is PYNQ's figure for the crystal
_LOWEST_CLOCK_MHZ = 1.0  # of any Config


@dataclass(frozen=True)
class Mmcm:
    """What makes a pumped core's clocks. The bus clock is `bus_ratio` times the processor's fabric
    clock. `control` is the AXI GPIO that resets it and shows its LOCKED."""

    control: str
    bus_ratio: float
    lowest_clock_mhz: float


@dataclass(frozen=True)
class Overlay:
    """`config.clock_mhz` is the clock at which the design met timing, and `wanted_mhz` the one to
    run it at."""

    bitstream: Path
    instance: str
    board: str
    chip: Chip
    dram: Dram
    config: Config
    power: Power
    mmcm: Mmcm | None
    wanted_mhz: float

    @property
    def lowest_mhz(self) -> float:
        return self.mmcm.lowest_clock_mhz if self.mmcm else _LOWEST_CLOCK_MHZ

    def with_settings(self, settings: Mapping[str, Any]) -> Overlay:
        """Of a user's settings, only a lower clock can apply to what is built already."""
        if set(settings) - {"clock_mhz"}:
            raise CnnaError(
                "on a board the bitstream decides the hardware, and only clock_mhz can be set. "
                "Leave the rest of --config and --set out, or use another backend."
            )
        if "clock_mhz" not in settings:
            return self
        mhz, timed = settings["clock_mhz"], self.config.clock_mhz
        if not self.lowest_mhz <= mhz <= timed * CLOCK_TOLERANCE:
            cause = "It met timing at no higher clock."
            if mhz < timed and self.mmcm:
                cause = (
                    "Its MMCM locks at no lower clock; for one, build with it or with pumping=0."
                )
            elif mhz < timed:
                cause = "No core runs at a lower clock."
            raise CnnaError(
                f"clock_mhz is {mhz:g}, but {self.bitstream} runs from "
                f"{math.ceil(self.lowest_mhz * 10) / 10:g} to {timed:.4g} MHz. {cause}"
            )
        return replace(self, wanted_mhz=min(mhz, timed))


def read(bitstream: str | os.PathLike[str] | None) -> Overlay:
    """`bitstream` may be the folder. By default it is $CNNA_BITSTREAM, or else ./cnna.bit."""
    path = _locate(bitstream)
    description = path.with_suffix(".hwh")
    manifests = [path.with_suffix(".json"), path.with_name("cnna.json")]
    manifest = next(filter(os.path.exists, manifests), manifests[0])
    overlay, hashes = _parse(path, manifest)
    hwh = _bytes(description)
    # A copy in text mode changes the line ends, and nothing else.
    unix = hwh.replace(b"\r\n", b"\n")
    copies = {path: [_bytes(path)], description: [hwh, unix, unix.replace(b"\n", b"\r\n")]}
    for file, forms in copies.items():
        if not any(hashlib.sha256(data).hexdigest() == hashes[file.suffix] for data in forms):
            raise CnnaError(
                f"{file} is not the file that {manifest.name} describes: it is from another "
                f"build, or damaged. {_COPY_ALL}"
            )
    if path.with_suffix(".xsa").exists():
        raise CnnaError(f"PYNQ would read {path.with_suffix('.xsa')} for the .hwh. Move it away.")
    _check_ports(description, hwh)
    return overlay


def _locate(bitstream: str | os.PathLike[str] | None) -> Path:
    named = os.environ.get(VARIABLE) or DEFAULT_NAME if bitstream is None else bitstream
    path = Path(os.path.abspath(os.path.expanduser(named)))
    if os.path.isdir(path):
        path /= DEFAULT_NAME
    if not os.path.isfile(path):
        raise CnnaError(
            f"there is no bitstream {path}. Name the one that `cnna build` made, with --bitstream, "
            f'Accelerator("{DEFAULT_NAME}") or ${VARIABLE}; or use the backend ref.'
        )
    if path.suffix != ".bit":
        raise CnnaError(f"{path} is not a .bit file. Name the {DEFAULT_NAME} of `cnna build`.")
    return path


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CnnaError(f"cannot read {path}: {error.strerror}. {_COPY_ALL}") from None


def _parse(bitstream: Path, path: Path) -> tuple[Overlay, dict[str, str]]:
    """The manifest's contents, and its hashes by suffix."""
    data = _bytes(path)
    try:
        manifest = json.loads(data)
        if manifest["format"] > MANIFEST_FORMAT:
            raise CnnaError(f"its format {manifest['format']} is a newer cnna's. Update cnna.")
        power = _known(manifest["power"], Power)
        power |= {key: tuple(value) for key, value in power.items() if isinstance(value, list)}
        config = Config.as_built(_known(manifest["config"], Config))
        overlay = Overlay(
            bitstream,
            str(manifest["instance"]),
            str(manifest["board"]),
            Chip(**_known(manifest["chip"], Chip)),
            Dram(**_known(manifest["dram"], Dram)),
            config,
            Power(**power),
            _mmcm(manifest["mmcm"]) if config.pumping else None,
            config.clock_mhz,
        )
        return overlay, {end: manifest["sha256"][f"cnna{end}"] for end in (".bit", ".hwh")}
    except CnnaError as error:
        raise CnnaError(f"cannot use {path}: {error}") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise CnnaError(f"{path} is not an overlay's manifest ({error!r}). {_COPY_ALL}") from None


def _mmcm(table: dict[str, Any]) -> Mmcm:
    mmcm = Mmcm(str(table["control"]), float(table["bus_ratio"]), float(table["lowest_clock_mhz"]))
    if not (0 < mmcm.bus_ratio < math.inf and 0 < mmcm.lowest_clock_mhz < math.inf):
        raise ValueError(f"mmcm is {table}")
    return mmcm


def _known(table: dict[str, Any], kind: type) -> dict[str, Any]:
    """A later cnna may add keys without a new format."""
    return {field.name: table[field.name] for field in fields(kind) if field.name in table}


def _check_ports(path: Path, hwh: bytes) -> None:
    """PYNQ sets the widths of the processor's ports on UltraScale+, but not on a Zynq-7000."""
    try:
        found = ElementTree.fromstring(hwh).iterfind(
            ".//MODULE[@MODTYPE='processing_system7']/PARAMETERS/PARAMETER"
        )
    except ElementTree.ParseError as error:
        raise CnnaError(f"{path} is not a hardware description ({error}). {_COPY_ALL}") from None
    settings = {parameter.get("NAME"): parameter.get("VALUE") for parameter in found}
    for port in ("HP0", "HP1", "HP2", "HP3"):
        bits = settings.get(f"PCW_S_AXI_{port}_DATA_WIDTH", _ZYNQ_7000_PORT_BITS)
        if settings.get(f"PCW_USE_S_AXI_{port}") == "1" and bits != _ZYNQ_7000_PORT_BITS:
            raise CnnaError(
                f"{path} sets the port {port} to {bits} bits, but the board keeps it at "
                f"{_ZYNQ_7000_PORT_BITS}, so data would be lost. Build it with `cnna build`."
            )
