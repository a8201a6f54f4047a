"""The messages with which every importer refuses a model."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from cnna.errors import CnnaError

# Why a layer runs nowhere, where several frameworks have the same case.
NO_SUCH_OPERATOR = "cnna has no such operator. Replace it, or end the model before it"
GIVES_INDICES = "it gives indices. End the model before it, and apply it to cnna's output"
COMPUTED_SETTINGS = "it is steered by computed values. Make its settings constants"
THREE_SPATIAL_AXES = "it has three spatial axes, and cnna runs one or two. Use a 1-D or 2-D layer"


def refuse(model: str, problems: Sequence[tuple[str, str]], ends: Sequence[str] = ()) -> CnnaError:
    """The one message for everything that runs nowhere, from (layer, reason) pairs.

    `ends` are where the part of the model before those layers ends.
    """
    by_reason: dict[str, list[str]] = {}
    for layer, reason in problems:
        by_reason.setdefault(reason, []).append(layer)
    lines = [f"  {', '.join(layers)}: {reason}." for reason, layers in by_reason.items()]
    count = f"{len(problems)} layers" if len(problems) > 1 else "a layer"
    heading = (
        f"{model} has {count} that cnna cannot run (docs/reference/operators.md lists what it can):"
    )
    if ends:
        lines.append(f"To export the part that comes first, add: --outputs {shlex.join(ends)}")
    return CnnaError("\n".join([heading, *lines]))


def misfit(model: str, layer: str, error: Exception, remake: str, batch: int = 1) -> CnnaError:
    """For a layer whose shapes or settings do not fit together.

    `remake` is the framework's verb for writing a model, and `batch` the model's fixed batch size.
    """
    how = "again" if batch == 1 else "with a batch of 1"
    return CnnaError(
        f"the {layer} of {model} does not fit its inputs: {error}. "
        f"Check the input's size, or {remake} the model {how}."
    )
