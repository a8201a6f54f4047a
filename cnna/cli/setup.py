"""Install Verilator, Yosys and SystemC into the user's cache, unless suitable ones are at hand."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cnna.cli import text
from cnna.toolchain import install


@dataclass(frozen=True)
class ReadyTool:
    name: str
    version: str
    path: str
    installed: bool


@dataclass(frozen=True)
class Toolbox:
    tools: list[ReadyTool]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tool",
        nargs="?",
        type=str.lower,
        choices=install.NAMES,
        help="the one tool to install (default: all)",
    )


def execute(args: argparse.Namespace) -> Toolbox:
    ensured = map(install.ensure, [args.tool] if args.tool else install.NAMES)
    return Toolbox([ReadyTool(it.name, it.version, str(it.path), new) for it, new in ensured])


def render(result: Toolbox) -> Iterator[str]:
    for tool in result.tools:
        verb = "Installed" if tool.installed else "Found"
        yield f"{verb} {tool.name} {tool.version} at {text.printable(tool.path)}"
