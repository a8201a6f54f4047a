"""The type of a tensor: its shape, and what its integers stand for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cnna.graph import pieces
from cnna.graph.fixed import Format
from cnna.graph.pieces import Region, assembled, part_of

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """In Qi.f, the integer n stands for (n - zero point) * scale / 2**f.

    `scales` and `zero_points` each have one entry, or one for each channel.
    """

    format: Format
    scales: tuple[float, ...]
    zero_points: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Tensor:
    """One sample's worth of values: int16 with a `quantization`, and float32 without."""

    shape: Shape
    quantization: Quantization | None = None

    @classmethod
    def fixed(
        cls,
        shape: Shape,
        fmt: Format,
        scales: np.ndarray | float | None,
        zero_points: np.ndarray | int = 0,
    ) -> Tensor:
        """With one scale and zero point, or one for each channel. With no scale, it is float32."""
        if scales is None:
            return cls(shape)
        whole = np.asarray(zero_points, np.int64)
        return cls(shape, Quantization(fmt, _entries(scales), _entries(whole)))

    @property
    def scale(self) -> float | None:
        """The largest of its scales."""
        return None if self.quantization is None else max(self.quantization.scales)

    @property
    def format(self) -> Format:
        return self._fixed_point.format

    @property
    def steps(self) -> np.ndarray:
        """What one count is worth: one entry if all channels are alike, or else one for each."""
        own = self._fixed_point
        return np.broadcast_arrays(own.scales, own.zero_points)[0] * self.format.step(1.0)

    @property
    def zero_points(self) -> np.ndarray:
        """The integers that stand for 0, with as many entries as `steps`."""
        return np.broadcast_to(np.array(self._fixed_point.zero_points, np.int64), self.steps.shape)

    @property
    def channel_steps(self) -> np.ndarray:
        return np.broadcast_to(self.steps, self.shape[:1])

    @property
    def channel_zero_points(self) -> np.ndarray:
        return np.broadcast_to(self.zero_points, self.shape[:1])

    @property
    def dtype(self) -> type:
        return np.float32 if self.quantization is None else np.int16

    def stored(self, real: np.ndarray, region: Region | None = None) -> np.ndarray:
        """Real numbers as the tensor holds them: whole samples, or one `region` of them."""
        if self.quantization is None:
            return np.asarray(real, np.float32)
        return self._converted(self.format.quantize, real, region)

    def real(self, stored: np.ndarray, region: Region | None = None) -> np.ndarray:
        """The float32 numbers that its values stand for: the inverse of `stored`."""
        if self.quantization is None:
            return np.asarray(stored, np.float32)
        return self._converted(self.quantization.format.dequantize, stored, region)

    @property
    def _fixed_point(self) -> Quantization:
        assert self.quantization is not None, "the tensor is float32"
        return self.quantization

    @cached_property
    def _terms(self) -> list[Any]:
        """The scales and the zero points: numbers, or arrays that broadcast to a sample."""
        by_channel = (-1,) + (1,) * (len(self.shape) - 1)
        return [
            np.reshape(entries, by_channel) if len(entries) > 1 else entries[0]
            for entries in (self._fixed_point.scales, self._fixed_point.zero_points)
        ]

    def _converted(
        self, convert: Callable[..., np.ndarray], x: np.ndarray, region: Region | None
    ) -> np.ndarray:
        if region is None and x.size <= pieces.MOST_VALUES:
            return convert(x, *self._terms)
        terms = list(map(np.asarray, self._terms))
        if region is not None:
            terms = [part_of(term, region) for term in terms]
        return assembled(x.shape, lambda at: convert(x[at], *(part_of(t, at) for t in terms)))


def _entries(values: np.ndarray | float) -> tuple[Any, ...]:
    entries = tuple(np.ravel(values).tolist())
    return entries[:1] if len(set(entries)) == 1 else entries


@dataclass(frozen=True)
class Signature:
    """The tensors that one layer reads and writes."""

    inputs: tuple[Tensor, ...]
    output: Tensor

    @property
    def format(self) -> Format:
        """That of an integer layer's inputs and weights. Its output may have the wide one."""
        return self.inputs[0].format

    @property
    def input_shapes(self) -> list[Shape]:
        return [tensor.shape for tensor in self.inputs]
