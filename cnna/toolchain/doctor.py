"""`cnna doctor`: what is installed, what each part is for, and how to get what is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

from cnna.errors import CnnaError
from cnna.toolchain import cxx, systemc, tools

_TOOLS: dict[str, tuple[str, Callable[[], tools.Tool | systemc.SystemC]]] = {
    "verilator": ("simulating the RTL", lambda: tools.require("verilator")),
    "yosys": ("synthesis", lambda: tools.require("yosys")),
    "systemc": ("the csim backend", systemc.require),
    "c++": ("the csim backend", lambda: cxx.require().tool),
}
_PACKAGES = {
    "numpy": "everything",
    "pillow": "image files",
    "onnx": "ONNX models",
    "onnxruntime": "checking ONNX imports",
    "h5py": "Keras models",
    "keras": "checking Keras imports",
    "tensorflow": "checking Keras imports",
    "ai-edge-litert": "TFLite models",
    "hls4ml": "the hls4ml backend",
    "cocotb": "cnna cosim",
    "cocotbext-axi": "cnna cosim",
    "pycocotools": "a detector's mAP",
    "matplotlib": "plots",
    "distributed": "cnna dse --scheduler",
    "py-rattler": "cnna setup",
}
_OTHER_NAMES = {"tensorflow": ("tensorflow-cpu", "tensorflow-aarch64", "tensorflow-macos")}


@dataclass(frozen=True)
class Finding:
    """One part. If it is missing, `version` is None and `mend` says how to get it."""

    name: str
    needed_for: str
    version: str | None = None
    path: str | None = None
    mend: str | None = None


def examine() -> list[Finding]:
    """What a PC needs."""
    mend = "For the missing Python packages, run in a clone of cnna: pip install '.[all]'"
    return [*map(_tool, _TOOLS), *(package(name, use, mend) for name, use in _PACKAGES.items())]


def _tool(name: str) -> Finding:
    needed_for, require = _TOOLS[name]
    try:
        tool = require()
    except CnnaError as error:
        return Finding(name, needed_for, mend=str(error))
    return Finding(name, needed_for, tool.version, str(tool.path))


def package(name: str, needed_for: str, mend: str) -> Finding:
    # Metadata only: importing TensorFlow alone takes seconds.
    for distribution in (name, *_OTHER_NAMES.get(name, ())):
        for found in metadata.distributions(name=distribution):
            return Finding(name, needed_for, found.version)
    return Finding(name, needed_for, mend=mend)
