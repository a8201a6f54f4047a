"""A TFLite operator as its function sees it, and the tables of those functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnna.importers.builder import Value
from cnna.importers.from_tflite.files import Operator
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand


@dataclass(frozen=True)
class Node:
    """Its inputs hold real values, whatever their types in the file."""

    operator: Operator
    inputs: list[Any]  # operands, and None for one that is left out
    result_type: np.dtype
    batch: int  # the model's fixed batch size, which its constants may mention
    block: Sequence[int]  # that of the SPACE_TO_BATCH_ND which its inputs come from, if any

    @property
    def x(self) -> Value:
        if not isinstance(self.inputs[0], Value):
            raise Unsupported("its first input is a constant. Convert the model with that folded")
        return self.inputs[0]

    def get(self, option: str, default: Any = 0) -> Any:
        """An option, by its name in the schema's classes."""
        return getattr(self.operator.stored.builtinOptions, option, default)

    def constant(self, place: int) -> Any:
        """None if the input is left out."""
        operand = self.inputs[place] if place < len(self.inputs) else None
        if isinstance(operand, Value):
            raise Unsupported(
                f"its input {place} is computed from the data, and must be a constant. "
                "Convert the model with its weights and sizes fixed"
            )
        return operand

    def integers(self, place: int) -> list[int]:
        return [int(number) for number in self.constant(place).ravel()]


Translation = Callable[[Node], "Operand | Sequence[Operand]"]
ARITHMETIC: dict[str, Translation] = {}  # for real values, of which some come from the data
MOVES: dict[str, Translation] = {}  # for data or constants, of any type


def enters(table: dict[str, Translation], *kinds: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        table.update(dict.fromkeys(kinds, translation))
        return translation

    return register
