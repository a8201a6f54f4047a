"""What an importer gives, and how it says what it cannot do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cnna.graph import Graph

# What NumPy raises when a layer's shapes or settings do not fit together.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


@dataclass(frozen=True, eq=False)
class Imported:
    """What an importer hands to the quantizer.

    `run_source` runs the model in its own framework, on one array for each input. It raises
    `SourceUnavailable` if it cannot. The graph must match it to `agreement_db`.
    """

    graph: Graph
    provenance: dict[str, Any] = field(default_factory=dict)
    framework: str | None = None
    run_source: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]] | None = None
    agreement_db: float = 50.0
    preprocessing: str | None = None  # the preset that the model is known to need
    labels: tuple[str, ...] | None = None
    label_notes: tuple[str, ...] = ()  # why it lacks the labels that one would expect
    flaw: Callable[[], str | None] | None = None  # says what in the model explains a mismatch


class SourceUnavailable(Exception):
    """The model's own framework cannot run it here."""


class Unsupported(Exception):
    """A layer that runs nowhere. The text says why and what to do; the importer adds its name."""
