"""From a picture's uint8 pixels to the core's integers, without a picture of floats between."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.graph import Tensor
from cnna.network import Network, Preprocessing
from cnna.runtime.clipping import held_range

_LEVELS = 256


class PixelTable:
    """What normalising and quantizing make of each of a channel's 256 levels.

    Both treat every value alone, so the table gives their very integers. Pixels are as
    `Preprocessing.normalize` takes them: (samples, rows, columns, depth), in RGB or grey.
    """

    def __init__(self, steps: Preprocessing, name: str, tensor: Tensor) -> None:
        self._name, self._shape = name, tensor.shape
        self._sources = range(steps.depth)[:: -1 if steps.channels == "bgr" else 1]
        ramp = np.arange(_LEVELS, dtype=np.uint8).repeat(steps.depth).reshape(1, 1, _LEVELS, -1)
        real = replace(steps, size=(1, _LEVELS), layout="chw", resize=None).normalize(ramp)
        self._integers = replace(tensor, shape=real.shape[1:]).stored(real)[0, :, 0]
        low, high = held_range(tensor)
        self._clipped = (real[0, :, 0] < low[:, None]) | (real[0, :, 0] >= high[:, None])

    @classmethod
    def of(cls, network: Network) -> PixelTable | None:
        """None unless the input becomes integers at once, with the picture's channels as its."""
        steps, port = network.preprocessing, network.graph.inputs[0]
        tensor = network.graph.tensors[port.tensor]
        if steps is None or tensor.quantization is None:
            return None
        order = "".join(steps.layout[axis] for axis in port.axes)
        if tensor.shape != (steps.depth, *steps.size) or order not in ("chw", "hw"):
            return None
        return cls(steps, port.tensor, tensor)

    def encode(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """As `Network.encode` of the normalised pixels."""
        integers = np.empty((len(pixels), *self._shape), np.int16)
        for sample, picture in zip(integers, pixels, strict=True):
            for plane, table, source in zip(sample, self._integers, self._sources, strict=True):
                table.take(picture[..., source], out=plane, mode="wrap")  # "raise" would buffer
        return {self._name: integers}

    def clipped(self, pixels: np.ndarray) -> np.ndarray:
        """The share of each sample's values that lie outside the input's range."""
        counts = np.zeros(len(pixels), np.int64)
        for clipped, source in zip(self._clipped, self._sources, strict=True):
            if clipped.any():
                # The levels that are held are one run, so a wrapping difference finds the others.
                first, held = np.uint8(clipped.argmin()), int(np.count_nonzero(~clipped))
                counts += [np.count_nonzero(plane - first >= held) for plane in pixels[..., source]]
        return counts / pixels[0].size
