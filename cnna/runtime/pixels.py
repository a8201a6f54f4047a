"""From a picture's uint8 pixels to the core's integers, without a picture of floats between."""

from __future__ import annotations

import numpy as np

from cnna.graph import Picture, Tensor
from cnna.network import Network, Preprocessing
from cnna.network.levels import real_levels
from cnna.runtime.clipping import held_range


class PixelTable:
    """Pixels are as `Preprocessing.normalize` takes them: (samples, rows, columns, depth)."""

    def __init__(self, steps: Preprocessing, picture: Picture, tensor: Tensor) -> None:
        self._picture = picture
        sources = range(steps.depth)[:: -1 if picture.reversed else 1]
        real, (low, high) = real_levels(steps), held_range(tensor)
        clipped = (real < low[:, None]) | (real >= high[:, None])
        # The levels that are held are one run, so a wrapping difference finds the others.
        self._held = {
            source: (np.uint8(levels.argmin()), int(np.count_nonzero(~levels)))
            for source, levels in zip(sources, clipped, strict=True)
            if levels.any()
        }
        self.clips = bool(self._held)  # whether any level lies outside the input's range

    @classmethod
    def of(cls, network: Network) -> PixelTable | None:
        steps, picture = network.preprocessing, network.graph.picture
        if steps is None or picture is None:
            return None
        return cls(steps, picture, network.graph.tensors[picture.tensor])

    def encode(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """As `Network.encode` of the normalised pixels."""
        return {self._picture.tensor: self._picture.integers(pixels)}

    def clipped(self, pixels: np.ndarray) -> np.ndarray:
        """The share of each sample's values that lie outside the input's range."""
        counts = np.zeros(len(pixels), np.int64)
        for source, (first, held) in self._held.items():
            counts += [np.count_nonzero(plane - first >= held) for plane in pixels[..., source]]
        return counts / pixels[0].size
