"""Cutting a move or a resize into strips of rows and columns in which the source goes on evenly.

A STORE writes consecutive words. So where a strip's columns lie apart, each row is stood on end.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from cnna.compiler.layout import View
from cnna.compiler.passes import equal_runs
from cnna.graph import Pair, Window
from cnna.graph.limits import MAX_PERIOD

_LONGEST_STRIDE = 256  # a LOAD brings in the columns between, too


class Strip(NamedTuple):
    """Outputs `step` apart, from `first` on, whose sources are `stride` apart, from `source` on.

    A source before the map is padding.
    """

    first: int
    step: int
    length: int
    source: int
    stride: int


class Patch(NamedTuple):
    """The fields of a pass that say where it works."""

    source: View
    target: View
    window: Window
    repeats: tuple[Pair, ...]


def strips(sources: np.ndarray, kinds: np.ndarray) -> list[Strip]:
    """As few as can be. Outputs share a strip only if they are of one kind, such as a phase."""
    kinds = 2 * kinds + (sources < 0)

    def breaks(period: int) -> int:
        """About how many strips this period gives."""
        steps = sources[period:] - sources[:-period]
        unlike = (kinds[period:] != kinds[:-period]) | (steps < 0)
        unlike[period:] |= steps[period:] != steps[:-period]
        return period + int(unlike.sum())

    period = min(range(1, min(MAX_PERIOD, len(sources)) + 1), key=breaks)
    return [
        strip._replace(first=offset + strip.first * period, step=period if strip.length > 1 else 1)
        for offset in range(period)
        for strip in _consecutive(sources[offset::period], kinds[offset::period])
    ]


def _consecutive(sources: np.ndarray, kinds: np.ndarray) -> Iterator[Strip]:
    steps = np.append(np.diff(sources), -1)
    steps[:-1][(np.diff(kinds) != 0) | (steps[:-1] > _LONGEST_STRIDE)] = -1
    done = 0
    for start, count in equal_runs(steps):
        stride, end = int(steps[start]), start + count
        while done < end:
            length = end + 1 - done if stride >= 0 else 1
            yield Strip(done, 1, length, int(sources[done]), max(stride, 0))
            done += length


def patch(
    source: View, target: View, down: Strip, across: Strip, kernel: Pair, batch: int
) -> Patch:
    """`source` and `target` are whole maps. Taps along rows need adjoining columns."""
    samples = [(n * source.sample_pitch, n * target.sample_pitch) for n in range(batch)]
    rows, columns = (
        (strip.length - 1) * strip.stride + taps
        for strip, taps in zip((down, across), kernel, strict=True)
    )
    above, before = int(down.source < 0), int(across.source < 0)
    start = source.at(0, down.source + above, across.source + before)
    source = replace(source, address=start, rows=rows, columns=columns)
    corner, row_pitch = target.at(0, down.first, across.first), target.row_pitch * down.step
    target = replace(
        target, address=corner, rows=down.length, columns=across.length, row_pitch=row_pitch
    )
    if across.step > 1:
        assert kernel[0] == 1
        each_row = [(n * down.stride * source.row_pitch, n * row_pitch) for n in range(down.length)]
        return Patch(
            source.reshaped(columns, 1),
            replace(
                target, rows=across.length, columns=1, row_pitch=across.step * target.word_bytes
            ),
            Window(kernel[::-1], (across.stride, 1), pads=(before, above, 0, 0)),
            tuple((a + c, b + d) for (a, b), (c, d) in product(samples, each_row)),
        )
    stride = down.stride
    if stride > kernel[0] == 1:  # rows between need not be loaded
        source, stride = replace(source, rows=down.length, row_pitch=source.row_pitch * stride), 1
    window = Window(kernel, (stride, across.stride), pads=(above, before, 0, 0))
    return Patch(source, target, window, tuple(samples))
