"""Builds the RTL and its harness into a shared library, once for each circuit."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from cnna.hardware import rtl
from cnna.hardware.config import Config
from cnna.toolchain import cache, tools
from cnna.toolchain.sources import shipped

_LIBRARY = "core.so"
_HARNESS = ("harness.cpp", "simulator.hpp", "dram.hpp", "memory.hpp")
_RUNTIME = ("verilated.o", "verilated_threads.o")
_FLAGS = (
    *("--cc", "--exe", "--build", "-O3", "--assert", "-Wno-lint"),
    *("--x-assign", "fast", "--x-initial", "unique", "--unroll-count", "1024"),
    # Cores of several configurations share a process, so each keeps its symbols to itself.
    *("-CFLAGS", "-fPIC -fvisibility=hidden -fno-semantic-interposition"),
    *("-LDFLAGS", "-shared -static-libstdc++ -static-libgcc -Wl,-Bsymbolic,--exclude-libs,ALL"),
    # -O2 takes twice as long to build, and simulates no faster.
    *("-MAKEFLAGS", "OPT_FAST=-O1 OPT_SLOW=-O0 OPT_GLOBAL=-O1"),
)
_JOBS = ("-j", str(os.cpu_count() or 1))


def library(config: Config) -> Path:
    design = [*rtl.sources(), shipped("sim") / "cnna_poison.sv"]
    return library_of(design, parameter_options(config), array(config), pumping=config.pumping)


def parameter_options(config: Config) -> list[str]:
    return [f"-G{name}={value}" for name, value in rtl.parameters(config).items()]


def array(config: Config) -> str:
    return f"{config.in_lanes}x{config.out_lanes} lanes at {config.word_bits} bits"


def library_of(
    design: Sequence[Path], options: Sequence[str], label: str, *, pumping: int = 0
) -> Path:
    """Any design with the core's name and ports, and any C++ beside the harness.

    `options` are Verilator's.
    """
    verilator = tools.require("verilator")
    files = [*design, *(shipped("sim") / name for name in _HARNESS)]
    arguments = [
        *_FLAGS,
        *options,
        *("-CFLAGS", f"-DCNNA_PUMPING={pumping}"),
        *("--top-module", rtl.TOP, "-o", _LIBRARY),
        *(path.name for path in design),
        _HARNESS[0],
    ]

    def build(folder: Path) -> None:
        print(f"Building the simulator for {label}. This happens once.", file=sys.stderr)
        work = folder / "work"
        work.mkdir()
        for path in files:
            shutil.copyfile(path, work / path.name)
        runtime = [shutil.copy(path, work) for path in _runtime(verilator)]
        verilator.run([*arguments, *_JOBS, "-MAKEFLAGS", "VM_GLOBAL_FAST=", *runtime], cwd=work)
        (work / "obj_dir" / _LIBRARY).rename(folder / _LIBRARY)
        shutil.rmtree(work)

    key: list[str | bytes] = [verilator.version, platform.machine(), *arguments]
    key += [path.read_bytes() for path in files]
    return cache.built("rtl", key, build) / _LIBRARY


def _runtime(verilator: tools.Tool) -> list[Path]:
    """Verilator's own library, which is the same for every design and half of a small build."""
    design = shipped("rtl") / "cnna_ram.sv"  # any will do

    def build(folder: Path) -> None:
        shutil.copyfile(design, folder / design.name)
        targets = ("-MAKEFLAGS", " ".join(_RUNTIME))
        verilator.run([*_FLAGS, *_JOBS, *targets, "--Mdir", ".", design.name], cwd=folder)

    folder = cache.built("verilated", [verilator.version, platform.machine(), *_FLAGS], build)
    return [folder / name for name in _RUNTIME]
