"""Builds a module of the RTL for cocotb, and runs the benches of sim/benches/ on it."""

from __future__ import annotations

import os
import pickle
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache as remembered
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cnna.errors import CheckError, CnnaError
from cnna.hardware import rtl
from cnna.toolchain import cache, tools
from cnna.toolchain.sources import shipped

# A bench works in a folder of its own, and talks to `run` through these.
JOB_FILE, ANSWER_FILE, PROGRESS_MARK = "job.pickle", "answer.pickle", "cnna-progress"

_PROGRAM = "simulator"
_FLAGS = (
    *("--cc", "--exe", "--vpi", "--assert", "-Wno-lint", "--prefix", "Vtop", "-o", _PROGRAM),
    *("--timescale", "1ns/1ns", "--x-initial", "unique", "--unroll-count", "1024"),
    *("--output-split", "0"),
)
# Python sets the pace, so an optimising compiler would only make the build longer.
_MAKE_FLAGS = ("-f", "Vtop.mk", "OPT_FAST=-O0", "OPT_SLOW=-O0", "OPT_GLOBAL=-O0")
_QUOTED_LINES = 20


@dataclass(frozen=True)
class Design:
    """A built simulator of the module `top`."""

    top: str
    program: Path


def build(
    top: str, parameters: Mapping[str, int], *, waves: bool = False, coverage: bool = False
) -> Design:
    """The core comes with the AXI monitor bound to its ports, and its scratchpad poisoned."""
    cocotb = require_cocotb()
    verilator = tools.require("verilator")
    files = _sources(top)
    # A block with a counter in it cannot be split, and may then look like a combinational loop.
    counting = ["--coverage-line", "-Wno-UNOPTFLAT"]
    options = [*["--trace-vcd", "--trace-structs"] * waves, *counting * coverage]
    arguments = [
        *_FLAGS,
        *options,
        *("-LDFLAGS", "-Llibs -lcocotbvpi_verilator -Wl,-rpath-link,libs"),
        *(f"-G{name}={value}" for name, value in parameters.items()),
        *("--Mdir", ".", "--top-module", top, "pins.vlt", "main.cpp"),
        *(path.name for path in files),
    ]
    tool_key = [verilator.version, platform.machine(), cocotb["version"], *_MAKE_FLAGS]

    def fill(folder: Path) -> None:
        print(f"Building {top} for cocotb. This happens once.", file=sys.stderr)
        work = folder / "work"
        work.mkdir()
        for path in files:
            shutil.copyfile(path, work / path.name)
        shutil.copyfile(Path(cocotb["share"], "lib/verilator/verilator.cpp"), work / "main.cpp")
        (work / "libs").symlink_to(cocotb["lib-dir"])  # make could not take every path
        (work / "pins.vlt").write_text(
            f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
        )
        verilator.run(arguments, cwd=work)
        _make(verilator, work, [*tool_key, *_FLAGS, *options])
        (work / _PROGRAM).rename(folder / _PROGRAM)
        shutil.rmtree(work)

    key = [*tool_key, *arguments, *(path.read_bytes() for path in files)]
    return Design(top, cache.built("cocotb", key, fill) / _PROGRAM)  # type: ignore[arg-type]


def _sources(top: str) -> list[Path]:
    """Only what `top` uses, so that a change to one unit does not rebuild the others."""
    files = {path.stem: path for path in rtl.sources()}
    used, unread = {top}, [top]
    while unread:
        code = re.sub(r"//.*", "", files[unread.pop()].read_text(encoding="utf-8"))
        found = set(re.findall(r"\w+", code)) & set(files) - used
        used |= found
        unread += found
    monitor = sorted(shipped("sim").glob("*.sv")) if top == rtl.TOP else []
    return [path for name, path in files.items() if name in used] + monitor


def _make(verilator: tools.Tool, work: Path, runtime_key: list[str]) -> None:
    """Verilator's own library takes longer to compile than a design, so all designs share it."""
    make = replace(verilator, name="make for Verilator", path=Path("make"))
    arguments = [*_MAKE_FLAGS, "-j", str(os.cpu_count() or 1)]

    def keep_runtime(folder: Path) -> None:
        make.run(arguments, cwd=work)
        for path in work.glob("verilated*.o"):
            shutil.copyfile(path, folder / path.name)

    runtime = cache.built("cocotb-runtime", runtime_key, keep_runtime)
    if not (work / _PROGRAM).exists():
        kept = [shutil.copyfile(path, work / path.name).name for path in runtime.iterdir()]
        make.run([*arguments, *(f"--assume-old={name}" for name in kept)], cwd=work)


@remembered
def require_cocotb() -> dict[str, str]:
    """Where cocotb's parts are, as its `cocotb-config` tells."""
    mend = "In a clone of cnna, run: pip install '.[all]'"
    if not (find_spec("cocotb_tools") and find_spec("cocotbext") and find_spec("cocotbext.axi")):
        raise CnnaError(f"co-simulation needs cocotb and cocotbext-axi. {mend}")
    answers = {}
    for question in ("version", "share", "lib-dir", "pygpi-entry-point", "libpython"):
        command = [sys.executable, "-m", "cocotb_tools.config", f"--{question}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode and question == "libpython":
            raise CnnaError(
                "cocotb needs Python as a shared library, and this Python has none. "
                "Install it (on Debian or Ubuntu: apt install libpython3-dev)."
            )
        if done.returncode:
            raise CnnaError(f"co-simulation needs cocotb 2.1 or later. {mend}")
        answers[question] = done.stdout.strip()
    return answers


def run(
    design: Design,
    bench: str,
    job: Any = None,
    *,
    seed: int = 0,
    waves: Path | None = None,
    coverage: Path | None = None,
    progress: Callable[[int], None] | None = None,
) -> Any:
    """Give `job` to a bench such as "core.random_programs", and return its answer, if any.

    A failed check or assertion is a CheckError. `waves` and `coverage` are files to write.
    """
    # Every register and RAM powers up as noise. Verilator takes a seed of 0 as "any".
    command = [str(design.program), "+verilator+rand+reset+2", f"+verilator+seed+{seed + 1}"]
    if waves:
        command += ["--trace", "--trace-file", str(waves.absolute())]
    if coverage:
        command.append(f"+verilator+coverage+file+{coverage.absolute()}")
    with tempfile.TemporaryDirectory(prefix="cnna-") as name:
        folder = Path(name)
        (folder / JOB_FILE).write_bytes(pickle.dumps(job))
        status, output = _simulate(command, _environment(design, bench, seed), folder, progress)
        _judge(status, output, folder / "results.xml")
        answer = folder / ANSWER_FILE
        return pickle.loads(answer.read_bytes()) if answer.exists() else None


def _environment(design: Design, bench: str, seed: int) -> dict[str, str]:
    cocotb = require_cocotb()
    # The user's own cocotb settings are meant for other designs.
    env = {key: value for key, value in os.environ.items() if not re.match("COCOTB|(PY)?GPI_", key)}
    return env | {
        "GPI_USERS": f"{cocotb['libpython']};{cocotb['pygpi-entry-point']}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(shipped("sim")), *map(os.path.abspath, sys.path)]),
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [cocotb["lib-dir"], env.get("LD_LIBRARY_PATH")])
        ),
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_TOPLEVEL": design.top,
        "COCOTB_TEST_MODULES": f"benches.{bench.partition('.')[0]}",
        "COCOTB_TEST_FILTER": rf"\.{re.escape(bench)}$",
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "benches/*.py",
        "COCOTB_LOG_LEVEL": "WARNING",
        "COCOTB_ANSI_OUTPUT": "0",
    }


def _simulate(
    command: list[str], env: dict[str, str], folder: Path, progress: Callable[[int], None] | None
) -> tuple[int, str]:
    """The exit status, and the end of the output."""
    lines: deque[str] = deque(maxlen=10 * _QUOTED_LINES)
    with subprocess.Popen(
        command,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                if not line.startswith(PROGRESS_MARK):
                    lines.append(line)
                elif progress:
                    progress(int(line.split()[1]))
        except BaseException:
            process.kill()
            raise
    return process.returncode, "".join(lines)


def _judge(status: int, output: str, results: Path) -> None:
    if found := re.search(r"\[(\d+)\] %Error: (\S+): Assertion failed in ([^\s:]+)", output):
        time, place, name = found.groups()
        raise CheckError(f"the assertion {name} ({place}) failed at {time} ns.")
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    for case in cases:
        for failure in (*case.iter("failure"), *case.iter("error")):
            error = CheckError(failure.get("message") or "a check failed.")
            raise error from RuntimeError(output)
    if status or not cases:
        said = "\n".join(output.splitlines()[-_QUOTED_LINES:])
        raise CnnaError(f"cocotb ended with status {status} and no verdict:\n{said}")
