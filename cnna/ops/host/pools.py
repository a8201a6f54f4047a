"""Pooling in float, for a pool that follows the host's work and leads to none of the core's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from cnna.graph import Pads, Window, checks, sliding
from cnna.ops.host.layer import Array, function


def _rows_and_columns(attributes: Mapping[str, Any]) -> tuple[int, int]:
    return 1, 2


_pool = partial(function, span=_rows_and_columns, bound=math.inf)


def _window(x: Array, settings: Mapping[str, Any]) -> Window:
    window = Window(**settings)
    try:
        checks.check_window("a pool", window, x.shape[1:])
    except checks.Fault as fault:
        raise ValueError(f"it {fault}") from None
    return window


@_pool("maxpool", summary="the largest value in each window")
def _max_pool(x: Array, **settings: Any) -> Array:
    return sliding.pooled(x, _window(x, settings), np.maximum, -np.inf, np.float32)


@_pool("avgpool", summary="the mean of each window")
def _average_pool(x: Array, *, counted_pads: Pads, **settings: Any) -> Array:
    return sliding.averaged(x, _window(x, settings), counted_pads)
