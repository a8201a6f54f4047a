"""Yosys turns the RTL and a proof's checks into a model for a solver."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cnna.errors import CnnaError
from cnna.hardware import rtl
from cnna.toolchain import tools
from formal.proof import Design, Fault, Patterns, Proof

_HERE = Path(__file__).resolve().parent
# No pass here may take a register's unknown first value as a choice of its own.
_TO_GATES = (
    *("opt_expr -fine", "wreduce", "simplemap", "opt_expr", "opt_clean", "techmap", "aigmap"),
    *("opt_clean", "write_aiger -I -B -zinit -no-startoffset -ywmap names.json model.aig"),
)


@dataclass(frozen=True)
class Sources:
    """Copies of a design's sources in `folder`, where the models go too."""

    design: Design
    folder: Path
    files: tuple[str, ...]

    def _yosys(self, *commands: str) -> None:
        parameters = (f"-G {name}={value}" for name, value in self.design.parameters.items())
        options = ("-Wnone", "--allow-hierarchical-const", "--top", self.design.top, *parameters)
        read = " ".join(["read_slang", *self.files, *options])
        tools.require("yosys").run(["-p", "; ".join([read, *commands])], cwd=self.folder)

    def assertions(self) -> list[str]:
        self._yosys("select -write names t:$check r:FLAVOR=assert %i")
        return [line.partition("/")[2] for line in (self.folder / "names").read_text().split()]

    def write_gates(self, proof: Proof, *, covers: bool = False) -> list[str]:
        """Writes model.aig, whose outputs rise at a broken claim or a reached cover. Names them."""
        self._yosys(*_only(proof, covers, self.design.unknown_steps), *_TO_GATES)
        outputs = json.loads((self.folder / "names.json").read_text())["asserts"]
        return [name[0].lstrip("\\") for name in outputs]

    def write_words(self, proof: Proof, *, covers: bool = False) -> None:
        """Writes model.smt2. It has no registers, so its first step stands for all."""
        no_registers = "select -assert-none t:$ff"
        self._yosys(*_only(proof, covers, 0), no_registers, "opt_clean", "write_smt2 model.smt2")


@contextmanager
def sources(design: Design, fault: Fault | None = None) -> Iterator[Sources]:
    paths = [*rtl.sources(), *(_HERE.parent / name for name in design.files)]
    codes = {path.name: path.read_text(encoding="utf-8") for path in paths}
    if fault:
        name = f"cnna_{fault.unit}.sv"
        if codes[name].count(fault.right) != 1:
            raise CnnaError(f"{name} must hold {fault.right!r} once. Update the fault in formal/.")
        codes[name] = codes[name].replace(fault.right, fault.wrong)
    with tempfile.TemporaryDirectory(prefix="cnna-proof-") as folder:
        for name, code in codes.items():
            for constant, value in design.constants.items():
                code = re.sub(rf"(?<=localparam int {constant} = )\d+", str(value), code)
            Path(folder, name).write_text(code, encoding="utf-8")
        for path in _HERE.glob("*.v"):
            shutil.copy(path, folder)
        yield Sources(design, Path(folder), tuple(codes))


def _selection(kind: str, patterns: Patterns) -> str:
    return " ".join(f"{kind}:{pattern}" for pattern in patterns) or "* %n"


def _only(proof: Proof, covers: bool, unknown_steps: int) -> Iterator[str]:
    """Commands that leave the claims or the covers, the assumptions, and the logic behind them."""
    yield f"cutpoint {_selection('w', proof.frees)}"
    yield from ("async2sync", "chformal -lower", "chformal -early")
    yield f"select -set assumed {_selection('c', proof.assumes)}"
    yield f"select -set asked {_selection('c', proof.covers if covers else proof.claims)}"
    yield f"select -set goals @asked t:${'cover' if covers else 'assert'} %i"
    yield "select -assert-any @goals"
    yield "chformal -remove @assumed t:$cover %d @goals %u %n"
    if unknown_steps:
        yield f"chformal -assert -cover -skip {unknown_steps}"
    yield from ("chformal -assert2assume @assumed", "techmap -map covers.v")
    yield from ("delete -output *", "setattr -unset keep w:*", "opt_clean")
    yield from ("memory_map -formal", "setundef -undriven -anyseq", "dffunmap")
    if proof.design.two_clocks:
        yield "techmap -map clocks.v"
    else:
        yield from ("select -assert-none w:aclk2x %co1 t:$dff %i", "formalff -clk2ff")
