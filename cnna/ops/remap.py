"""Copies that move rows and columns: slices, borders, nearest resizing and pixel shuffle."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cnna.graph import Layer, Rescale, Shape, Signature, checks, limits
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import operator
from cnna.graph.pieces import regions
from cnna.graph.rounding import rescale_for
from cnna.graph.scaling import Follows
from cnna.graph.stored import ARRAY, RESCALE

ZERO = -1  # as a source's row or column
MOST_PHASES = 256  # of rows and columns together


@operator
@dataclass(frozen=True, eq=False)
class Remap(Layer):
    """output[c, y, x] = input[channels[rows[1, y], columns[1, x], c], rows[0, y], columns[0, x]].

    So each output row has a source row and a phase, and so has each column. The two phases choose
    the source channels. The rescale has an entry for each of `channels`, in order.
    """

    rows: np.ndarray
    columns: np.ndarray
    channels: np.ndarray
    rescale: Rescale = NO_RESCALE

    kind = "remap"
    summary = "chosen rows and columns: slices, borders, nearest resizing and pixel shuffle"
    stored: ClassVar = {"rows": ARRAY, "columns": ARRAY, "channels": ARRAY, "rescale": RESCALE}
    is_integer = True

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return self.channels.shape[2], self.rows.shape[1], self.columns.shape[1]

    @property
    def scale_rule(self) -> Follows:
        return Follows(copies=True, channels=self.channels.reshape(-1, self.channels.shape[2]))

    def phase_rescale(self, down: int, across: int) -> Rescale:
        entries = np.arange(self.channels.size).reshape(self.channels.shape)
        return self.rescale.take(entries[down, across])

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return self._moved(inputs[0], np.zeros(inputs[0].shape[1]), lambda values, *_: values)

    def quantized(self, tensors: Signature, plain: bool) -> Remap:
        (source,) = tensors.inputs
        units, zeros = (
            source.channel_steps[self.channels],
            source.channel_zero_points[self.channels],
        )
        return replace(self, rescale=rescale_for(units, tensors.output, bias=-zeros))

    def check(self, tensors: Signature) -> None:
        checks.check_one_input(tensors)
        (count, *size), fmt, picks = tensors.inputs[0].shape, tensors.output.format, self.channels
        checks.require(
            picks.dtype.kind == "i" and picks.ndim == 3 and checks.within(picks, 0, count - 1),
            f"must pick channels from 0 to {count - 1}, for each pair of phases",
        )
        checks.require(picks[..., 0].size <= MOST_PHASES, f"has more than {MOST_PHASES} phases")
        for axis, table in enumerate((self.rows, self.columns)):
            checks.require(
                table.dtype.kind == "i"
                and table.ndim == len(table) == 2
                and checks.within(table[0], ZERO, size[axis] - 1)
                and checks.within(table[1], 0, picks.shape[axis] - 1),
                "needs a source and a phase for each row and column",
            )
        limits.check_tensor(self.output, self.output_shape(tensors.input_shapes))
        checks.check_rescale(self.rescale, picks.size, fmt)
        checks.check_accumulator(1, self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        def rescaled(values: np.ndarray, down: int, across: int) -> np.ndarray:
            y = self.phase_rescale(down, across).apply(np.moveaxis(values, 1, -1))
            return np.moveaxis(y, -1, 1)

        return self._moved(inputs[0], tensors.inputs[0].channel_zero_points, rescaled)

    def _moved(
        self, x: np.ndarray, zeros: np.ndarray, finish: Callable[[np.ndarray, int, int], np.ndarray]
    ) -> np.ndarray:
        y = np.empty((len(x), *self.output_shape([])), x.dtype)
        for down, across in np.ndindex(self.channels.shape[:2]):
            in_phase = (
                np.flatnonzero(self.rows[1] == down),
                np.flatnonzero(self.columns[1] == across),
            )
            shape = (*y.shape[:2], *map(len, in_phase))
            for samples, _, some_rows, some_columns in regions(shape, whole=[1]):
                ys, xs = in_phase[0][some_rows, None], in_phase[1][some_columns]
                rows, columns = self.rows[0, ys], self.columns[0, xs]
                values = x[samples, self.channels[down, across, :, None, None], rows, columns]
                padding = zeros[self.channels[down, across], None]
                values[:, :, (rows == ZERO) | (columns == ZERO)] = padding
                y[samples, :, ys, xs] = finish(values, down, across)
        return y
