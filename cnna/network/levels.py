"""Normalising and quantizing treat every value alone, so for pixels they are one small table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.graph import Graph, Picture
from cnna.network.preprocessing import Preprocessing

_LEVELS = 256


def real_levels(steps: Preprocessing) -> np.ndarray:
    """What normalising makes of each byte, as (channel, level)."""
    ramp = np.arange(_LEVELS, dtype=np.uint8).repeat(steps.depth).reshape(1, 1, _LEVELS, -1)
    row = replace(steps, size=(1, _LEVELS), layout="chw", resize=None)
    return row.normalize(ramp)[0, :, 0]


def picture_of(graph: Graph, steps: Preprocessing | None) -> Picture | None:
    """The table, if the input tensor holds the picture's own channels, and holds integers."""
    port = graph.inputs[0]
    tensor = graph.tensors[port.tensor]
    if steps is None or tensor.quantization is None:
        return None
    order = "".join(steps.layout[axis] for axis in port.axes)
    if tensor.shape != (steps.depth, *steps.size) or order not in ("chw", "hw"):
        return None
    real = real_levels(steps)[None, :, None]
    levels = replace(tensor, shape=real.shape[1:]).stored(real)[0, :, 0]
    return Picture(port.tensor, levels, reversed=steps.channels == "bgr")
