"""Every small wrong edit of the RTL that a few rules can make, and which of them a design holds."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pyslang import Bag, SourceManager
from pyslang.ast import Compilation, CompilationOptions, SymbolKind
from pyslang.syntax import SyntaxKind, SyntaxNode, SyntaxTree

from cnna.hardware import rtl

_OPERATORS = {"&&": "||", "||": "&&", "&": "|", "|": "&", "^": "|", "+": "-", "-": "+"}
_OPERATORS |= {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPERATORS |= {"<<": ">>", ">>": "<<", "<<<": ">>>", ">>>": ">>"}
_BITS = {"'0": "'1", "'1": "'0", "1'b0": "1'b1", "1'b1": "1'b0"}
_LOGIC = (
    *(SyntaxKind.AlwaysFFBlock, SyntaxKind.AlwaysCombBlock, SyntaxKind.ContinuousAssign),
    *(SyntaxKind.NamedPortConnection, SyntaxKind.FunctionDeclaration),
)
_NO_LOGIC = (SyntaxKind.ImmediateAssertStatement, SyntaxKind.FunctionPrototype)
_STATEMENTS = (SyntaxKind.ContinuousAssign, SyntaxKind.NamedPortConnection)
# A check for soft errors does nothing until a bit flips, so tests/faults/ tries those instead.
_OF_THE_CHECKS = re.compile(r"alarm|check|spoil|in_box|looks_up")
# Parameters have capitals, and loop variables one letter.
_SIGNAL = re.compile(r"(?<![\w'$])[a-z]\w+")
_WIDTH = re.compile(r"\$(bits|high)\([^)]*\)")


@dataclass(frozen=True)
class Mutant:
    """In the file `unit`.sv, `wrong` replaces `right`, which starts at the byte `start`."""

    unit: str
    line: int
    start: int
    right: str
    wrong: str
    name: str  # outlives edits to other lines

    def planted_in(self, code: str) -> str:
        return code[: self.start] + self.wrong + code[self.start + len(self.right) :]


def drawn(seed: int) -> list[Mutant]:
    """All mutants in a random order, which an edit to the RTL disturbs little."""
    return sorted(_mutants(), key=lambda one: _digest(seed, one.name))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _mutants() -> Iterator[Mutant]:
    for path in rtl.sources():
        if path.stem.endswith(("_pkg", "_check", "_parity", "_residue")):
            continue
        code, seen = path.read_text(), Counter[tuple[str, str, str]]()
        tree = SyntaxTree.fromText(code)
        for node, wrong in _edits(tree.root, code, in_logic=False):
            start, right = node.sourceRange.start.offset, _text(node, code)
            line = code.count("\n", 0, start)
            key = (code.splitlines()[line].strip(), right, wrong)
            seen[key] += 1
            name = _digest(path.stem, key, seen[key])[:6]
            yield Mutant(path.stem, line + 1, start, right, wrong, name)


def _text(node: Any, code: str) -> str:
    return code[node.sourceRange.start.offset : node.sourceRange.end.offset]


def _edits(node: Any, code: str, in_logic: bool) -> Iterator[tuple[Any, str]]:
    """Each node of the logic, with each text that may stand for it."""
    text = _text(node, code)
    if node.kind in _NO_LOGIC or text.startswith("assign unused_"):
        return
    if node.kind in _STATEMENTS and _OF_THE_CHECKS.search(text):
        return
    if node.kind == SyntaxKind.HierarchicalInstance and _OF_THE_CHECKS.search(text.split()[0]):
        return
    in_logic |= node.kind in _LOGIC
    if in_logic:
        yield from ((node, wrong) for wrong in _replacements(node, code))
    for child in node:
        if isinstance(child, SyntaxNode):
            yield from _edits(child, code, in_logic)


def _replacements(node: Any, code: str) -> Iterator[str]:
    text, kind = _text(node, code), node.kind
    if text in _BITS and kind.name.endswith("Expression"):
        yield _BITS[text]
    elif not _SIGNAL.search(_WIDTH.sub("", text)):
        return  # the tools work it out, so it is no logic
    elif kind in (SyntaxKind.UnaryLogicalNotExpression, SyntaxKind.UnaryBitwiseNotExpression):
        yield _text(node.operand, code)
    elif kind == SyntaxKind.ConditionalPredicate:
        yield from ("1'b0", "1'b1")
    elif kind == SyntaxKind.ExpressionStatement:
        if node.expr.kind == SyntaxKind.NonblockingAssignmentExpression:
            yield ";"
    elif hasattr(node, "operatorToken") and hasattr(node, "left") and "Assign" not in kind.name:
        operator = node.operatorToken.rawText
        left, right = _text(node.left, code), _text(node.right, code)
        if operator in _OPERATORS:
            yield f"(({left}) {_OPERATORS[operator]} ({right}))"
        if operator in ("&&", "||"):
            yield from (left, right)


class Design:
    """The module `top`, elaborated. It holds the mutants of the modules and blocks that it uses."""

    def __init__(self, top: str, parameters: Mapping[str, int]) -> None:
        options = CompilationOptions()
        options.topModules = {top}
        options.paramOverrides = [f"{name}={value}" for name, value in parameters.items()]
        sources, compilation = SourceManager(), Compilation(Bag([options]))
        for path in rtl.sources():
            compilation.addSyntaxTree(SyntaxTree.fromText(path.read_text(), sources, path.stem))
        self._spans: set[tuple[str, int, int]] = set()

        def collect(scope: Any) -> None:
            for member in scope:
                if member.kind == SymbolKind.Instance:
                    collect(member.body)
                if member.kind in (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray):
                    if not getattr(member, "isUninstantiated", False):
                        collect(member)
                elif member.syntax is not None:
                    span = member.syntax.sourceRange
                    unit = sources.getFileName(span.start)
                    self._spans.add((unit, span.start.offset, span.end.offset))

        collect(compilation.getRoot().topInstances[0].body)

    def holds(self, mutant: Mutant) -> bool:
        return any(
            unit == mutant.unit and start <= mutant.start < end for unit, start, end in self._spans
        )
