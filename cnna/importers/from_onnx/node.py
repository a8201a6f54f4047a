"""An ONNX node as an operator's function sees it, and the table of those functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cnna.importers.builder import Value
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand
from cnna.importers.refusals import COMPUTED_SETTINGS


@dataclass(frozen=True)
class Node:
    """At least one input is a `Value`: nodes of constants alone are folded, but for quantizers."""

    op: str
    inputs: list[Operand | None]
    attributes: dict[str, Any]
    output_count: int
    opset: int
    batch: int  # the model's fixed batch size, which its constants may mention

    @property
    def x(self) -> Value:
        first = self.inputs[0]
        if not isinstance(first, Value):
            raise Unsupported(COMPUTED_SETTINGS)
        return first

    @property
    def operands(self) -> list[Operand]:
        return [operand for operand in self.inputs if operand is not None]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def constant(self, place: int, attribute: str = "", default: Any = None) -> Any:
        """A constant input. Older opsets give many of them as an attribute instead."""
        if attribute in self.attributes:
            return np.asarray(self.attributes[attribute])
        operand = self.inputs[place] if place < len(self.inputs) else None
        if isinstance(operand, Value):
            raise Unsupported(
                f"its input {place} is computed from the data, and must be a constant. "
                "Export the model with its weights and sizes fixed"
            )
        return default if operand is None or operand.size == 0 else operand

    def integers(self, place: int, attribute: str = "") -> list[int]:
        return [int(number) for number in np.ravel(self.constant(place, attribute, []))]


Translation = Callable[[Node], "Operand | Sequence[Operand]"]
OPERATORS: dict[str, Translation] = {}
QUANTIZED_OPERATORS: dict[str, Translation] = {}  # these are not all standard ones


def _enter(table: dict[str, Translation], *names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        table.update(dict.fromkeys(names, translation))
        return translation

    return register


operator = partial(_enter, OPERATORS)
quantized_operator = partial(_enter, QUANTIZED_OPERATORS)
