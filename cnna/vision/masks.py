"""From a segmenter's first output to a class for each of the picture's own pixels."""

from __future__ import annotations

import numpy as np
from PIL import Image

from cnna.errors import CnnaError
from cnna.network import Network, Preprocessing
from cnna.vision.results import UNSEEN, Mask

_ROUNDING = 0.02  # by which a share may leave 0 to 1


def gives_masks(network: Network) -> bool:
    """Whether the first output is a map, of class numbers or of each class's scores."""
    graph, output = network.graph, network.graph.outputs[0]
    sides = [size for size in output.shape if size > 1]
    if network.detector or len(graph.inputs) > 1:
        return False
    if output.tensor in graph.classes:
        return len(sides) == 2
    return len(output.shape) == 3 and len(sides) >= 2


class MaskDecoder:
    """A map of single scores has two classes, as a classifier with a single score has."""

    def __init__(self, network: Network) -> None:
        graph, output = network.graph, network.graph.outputs[0]
        if network.detector:
            raise CnnaError("the network is a detector, and gives no mask. For boxes, use detect.")
        if not gives_masks(network):
            raise CnnaError(
                f"the network gives neither boxes nor a mask: its output has the shape "
                f"{output.shape}. If it is a detector, export it with --detector."
            )
        self._steps = network.preprocessing or Preprocessing.for_input(graph.inputs[0].shape)
        self._sides = [size for size in output.shape if size > 1]
        self._axis: int | None = None
        self._is_single = False
        if output.tensor in graph.classes:
            self.classes = graph.classes[output.tensor]
        elif len(self._sides) == 2:
            self.classes, self._is_single = 2, True
        else:
            self._axis = output.axes[0]  # a tensor has its channels first
            self.classes = output.shape[self._axis]
        labels = network.labels or ()
        self.labels = labels if len(labels) == self.classes else None

    def from_output(self, output: np.ndarray, picture: Image.Image | None) -> Mask:
        """From what `predict` gives for a sample. Each pixel takes the class that lies over it."""
        if picture is None:
            raise CnnaError("a mask needs a picture. Give a path, a Pillow image or uint8 pixels.")
        found = output.reshape(self._sides)
        if self._axis is not None:
            found = found.argmax(self._axis)
        elif self._is_single:
            # The last layer does not tell: a sigmoid may be hard, on the core, or before a resize.
            are_shares = found.min() >= -_ROUNDING and found.max() <= 1 + _ROUNDING
            found = found > (0.5 if are_shares else 0)
        left, top, columns, rows = self._steps.placement(*picture.size)
        down = _nearest(picture.height, top, rows, self._steps.size[0], found.shape[0])
        across = _nearest(picture.width, left, columns, self._steps.size[1], found.shape[1])
        kind = np.int16 if self.classes < 1 << 15 else np.int32
        bordered = np.pad(found.astype(kind), 1, constant_values=UNSEEN)
        return Mask(bordered[down + 1][:, across + 1], self.labels, picture)


def _nearest(pixels: int, start: int, length: int, side: int, cells: int) -> np.ndarray:
    """The map's cell under the centre of each pixel, or the one just outside the map."""
    centres = start + (np.arange(pixels) + 0.5) * length / pixels
    return np.floor(centres * cells / side).astype(np.intp).clip(-1, cells)
