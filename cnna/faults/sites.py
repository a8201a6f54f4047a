"""Every flip-flop and RAM of a core, from the design as Verilator elaborates it.

A register is a variable that some non-blocking assignment writes, so new RTL cannot be left out.
"""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from cnna.hardware import rtl
from cnna.toolchain import cache, tools

Node = dict[str, Any]

_LIST, _PUBLIC = "registers.json", "registers.vlt"


@dataclass(frozen=True)
class Register:
    """`words` of `width` bits. `scope` is inside `instance`, which is one of `module`."""

    module: str
    instance: str
    scope: str
    name: str
    words: int
    width: int

    @property
    def path(self) -> str:
        return f"{self.scope}.{self.name}".removeprefix(f"{rtl.TOP}.")

    @property
    def bits(self) -> int:
        return self.words * self.width

    @property
    def unit(self) -> str:
        around = [path for path in rtl.UNIT_OF if f"{self.instance}.".startswith(f"{path}.")]
        return rtl.UNIT_OF[max(around, key=len)] if around else next(iter(rtl.UNITS))


@dataclass(frozen=True)
class Sites:
    """`public` is a file for Verilator that lets a harness write each of the `registers`."""

    registers: tuple[Register, ...]
    public: Path


def sites(design: Sequence[Path], options: Sequence[str]) -> Sites:
    """Of a design with the core's name. `options` are Verilator's."""
    verilator = tools.require("verilator")
    arguments = ["--json-only", "-Wno-lint", "--unroll-count", "1024", "--top-module", rtl.TOP]

    def build(folder: Path) -> None:
        copies = [shutil.copyfile(path, folder / path.name).name for path in design]
        verilator.run([*arguments, *options, "--Mdir", ".", *copies], cwd=folder)
        tree = json.loads((folder / f"V{rtl.TOP}.tree.json").read_bytes())
        registers = sorted(map(astuple, _Design(tree).registers()))
        for made in folder.iterdir():
            made.unlink()
        (folder / _LIST).write_text(json.dumps(registers))
        names = sorted({(module, name) for module, _, _, name, _, _ in registers})
        lines = (f'public_flat_rw -module "{module}" -var "{name}"\n' for module, name in names)
        (folder / _PUBLIC).write_text("".join(["`verilator_config\n", *lines]))

    key: list[str | bytes] = [verilator.version, *arguments, *options]
    key += [path.read_bytes() for path in (*design, Path(__file__))]
    folder = cache.built("sites", key, build)
    found = json.loads((folder / _LIST).read_bytes())
    return Sites(tuple(Register(*fields) for fields in found), folder / _PUBLIC)


class _Design:
    """Verilator's syntax tree. Its nodes refer to each other by `addr`."""

    def __init__(self, tree: Node) -> None:
        self._nodes = {node["addr"]: node for node in _all(tree)}
        assignments = (node for node in self._nodes.values() if node["type"] == "ASSIGNDLY")
        self._written = {
            target["varp"]
            for assignment in assignments
            for target in _all(assignment["lhsp"][0])
            if target.get("access") == "WR"
        }
        (self._top,) = (module for module in tree["modulesp"] if module["name"] == rtl.TOP)

    def registers(self) -> Iterator[Register]:
        return self._inside(self._top, rtl.TOP, rtl.TOP, rtl.TOP)

    def _inside(self, holder: Node, module: str, instance: str, scope: str) -> Iterator[Register]:
        for node in _children(holder):
            name = node["name"]
            if node["type"] == "CELL":
                inner, path = self._nodes[node["modp"]], f"{scope}.{name}"
                yield from self._inside(inner, inner["origName"], path, path)
            elif node["type"] in ("GENBLOCK", "BEGIN"):
                yield from self._inside(node, module, instance, f"{scope}.{name}".rstrip("."))
            elif node["addr"] in self._written:
                yield Register(module, instance, scope, name, *self._size(node["dtypep"]))

    def _size(self, address: str) -> tuple[int, int]:
        """The words of a type, and the bits in each."""
        kind = self._nodes[address]
        if kind["type"] == "BASICDTYPE":
            return 1, _span(kind.get("range", "0:0"))
        if kind["type"] == "STRUCTDTYPE":
            return 1, sum(self._size(member["dtypep"])[1] for member in kind["membersp"])
        words, width = self._size(kind["refDTypep"])
        if kind["type"] == "UNPACKARRAYDTYPE":
            return words * _span(kind["declRange"]), width
        if kind["type"] == "PACKARRAYDTYPE":
            return words, width * _span(kind["declRange"])
        return words, width


def _span(bounds: str) -> int:
    first, last = map(int, re.findall(r"-?\d+", bounds))
    return abs(first - last) + 1


def _children(node: Node) -> Iterator[Node]:
    for value in node.values():
        if isinstance(value, list):
            yield from value


def _all(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _all(child)
