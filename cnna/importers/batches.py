"""The batch axis of a model's file. A builder describes one sample, whatever the file's batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cnna.importers import operations as ops
from cnna.importers.builder import Value
from cnna.importers.operations import Operand

MAX_MAPS = 32  # of one sample that pass a layer; each has its own copy of the weights


def map_by_map(slide: Callable[[Value], Value], x: Value) -> Value:
    """A model may put several maps of one sample, such as frames, on the batch axis."""
    if not 1 < x.shape[0] <= MAX_MAPS:
        return slide(x)
    return ops.concat([slide(replace(x, index=index[None])) for index in x.index], 0)


def unrepeated(x: Operand, data: Value, batch: int) -> Operand:
    """An operand that meets `data`. A file may repeat a constant for each sample of its batch."""
    beside_one_sample = data.shape[:1] == (1,) and x.ndim == data.ndim
    if isinstance(x, np.ndarray) and beside_one_sample and len(x) == batch and (x == x[:1]).all():
        return x[:1]
    return x


def reshaped(x: Value, shape: Sequence[int], batch: int) -> Value:
    """The `shape` may be that of the file's whole batch."""
    for_whole_batch = -1 in shape or math.prod(shape) == x.size * batch
    if for_whole_batch and shape and shape[0] % batch == 0:
        shape = [shape[0] // batch, *shape[1:]]
    return x.reshape(shape)
