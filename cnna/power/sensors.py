"""Finds the board's own power sensors, which depend on its image."""

from __future__ import annotations

import math
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from cnna.hardware.boards import Power
from cnna.power.meters import Meter, NoMeter, read_microwatts

_HWMON = "sys/class/hwmon"


def find(power: Power, pynq: ModuleType, root: Path) -> Meter:
    """The board's main rails, or else its hwmon device, or else the rails to fall back on."""
    sensors = _pynq_sensors(pynq) if power.rails or power.fallback_rails else {}

    def meter(names: list[str] | tuple[str, ...], scope: str) -> Meter:
        return Meter({name: partial(_watts, sensors[name]) for name in names}, scope)

    if power.rails and sensors.keys() >= set(power.rails):
        return meter(power.rails, power.scope)
    files = _hwmon_files(root)
    if power.hwmon in files:
        return Meter({power.hwmon: partial(read_microwatts, files[power.hwmon])}, power.scope)
    if found := [name for name in power.fallback_rails if name in sensors]:
        absent = ", ".join(name for name in power.fallback_rails if name not in sensors)
        lacking = f"; but this image lacks {absent}, so the watts are too low" if absent else ""
        return meter(found, power.fallback_scope + lacking)

    wanted = " and ".join(power.rails) or power.hwmon
    cause = f"this image has no power sensor {wanted}" if wanted else "this board has no sensor"
    others = ", ".join(f"{path} ({name})" for name, path in files.items())
    raise NoMeter(
        f"{cause}. Plug in a meter, as docs/guides/power.md shows"
        + (f", or name one of these sensors: {others}." if others else ".")
    )


def _pynq_sensors(pynq: ModuleType) -> dict[str, Any]:
    """Some rails have only a voltage."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # without libsensors there are no rails, which we say
        rails = pynq.get_rails()
    return {name: rail.power for name, rail in rails.items() if rail.power is not None}


def _watts(sensor: Any) -> float:
    # PYNQ hides a failed read, and returns what its cell held before.
    with suppress(AttributeError):
        sensor._value[0] = math.nan
    return float(sensor.value)


def _hwmon_files(root: Path) -> dict[str, str]:
    """By the device's name, since its number changes from boot to boot."""
    files = {}
    for path in sorted((root / _HWMON).glob("*/power1_input")):
        with suppress(OSError):
            files[path.with_name("name").read_text().strip()] = str(path)
    return files
