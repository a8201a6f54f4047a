"""The memory plan: which tensors share storage, and where maps and constants lie."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import accumulate

import numpy as np

from cnna.compiler.layout import Address, View, ceil_div
from cnna.compiler.program import Segment
from cnna.errors import CnnaError
from cnna.hardware.config import Config
from cnna.network.graph import Graph
from cnna.network.layers import Gather, Layer

# A board's contiguous pool is small and fragmented, so one large buffer may fail where pieces fit.
SEGMENT_BYTES = 32 << 20
MAX_MAP_BYTES = 1 << 31
_ALIGNMENT = 256  # a whole burst on every board


def _aligned(size: int) -> int:
    return ceil_div(size, _ALIGNMENT) * _ALIGNMENT


class Memory:
    """The segments of a program that is being compiled."""

    def __init__(self, config: Config, batch: int) -> None:
        self.segments: list[Segment] = []
        self._config, self._batch = config, batch
        self._constants: int | None = None
        self._scratch: dict[int, list[tuple[int, int, range]]] = {}

    def buffer(self, size: int) -> Address:
        """A segment of its own: the host syncs whole buffers, so what it touches lies apart."""
        self.segments.append(Segment(size))
        return Address(len(self.segments) - 1, 0)

    def constant(self, size: int, make: Callable[[], np.ndarray]) -> Address:
        if self._constants is None or self.segments[self._constants].size + size > SEGMENT_BYTES:
            self._constants = self.buffer(0).segment
        segment = self.segments[self._constants]
        address = Address(self._constants, segment.size)
        segment.constants.append((segment.size, make))
        segment.size += _aligned(size)
        return address

    def map(self, name: str, shape: Sequence[int], life: range | None) -> View:
        """Room for a batch of maps: shared outside the layers of `life`, or else the host's."""
        channels, rows, columns = shape
        planes, word = ceil_div(channels, self._config.in_lanes), self._config.word_bytes
        plane_pitch = self._batch * rows * columns * word
        size = planes * plane_pitch
        if size > MAX_MAP_BYTES:
            raise CnnaError(
                f"tensor {name!r} would take {size >> 20:,} MiB of DRAM, past the limit of "
                f"{MAX_MAP_BYTES >> 20:,}. Use a smaller input, batch or in_lanes."
            )
        address = self.buffer(size) if life is None else self._first_fit(_aligned(size), life)
        return View(address, planes, rows, columns, word, columns * word, plane_pitch)

    def _first_fit(self, size: int, life: range) -> Address:
        for index, taken in self._scratch.items():
            offset = 0
            for start, end, other in sorted(taken, key=lambda entry: entry[0]):
                if other.start < life.stop and life.start < other.stop and start < offset + size:
                    offset = max(offset, end)
            segment = self.segments[index]
            if offset + size <= max(SEGMENT_BYTES, segment.size):
                taken.append((offset, offset + size, life))
                segment.size = max(segment.size, offset + size)
                return Address(index, offset)
        address = self.buffer(size)
        self._scratch[address.segment] = [(0, size, life)]
        return address


class Aliases:
    """Concatenations and splits that cost nothing, because one tensor lies inside another."""

    def __init__(self, graph: Graph, lanes: int) -> None:
        self.free_layers: set[Layer] = set()
        self._graph, self._lanes = graph, lanes
        self._inside: dict[str, tuple[str, int]] = {}
        for layer in graph.layers:
            if isinstance(layer, Gather) and self._copies(layer) and self._place(layer):
                self.free_layers.add(layer)

    def home(self, tensor: str) -> tuple[str, int]:
        """The tensor that has storage of its own, and this one's first plane in it."""
        plane = 0
        while tensor in self._inside:
            tensor, offset = self._inside[tensor]
            plane += offset
        return tensor, plane

    def _copies(self, layer: Gather) -> bool:
        rescale, fmt = layer.rescale, self._graph.format
        return bool(
            (rescale.low, rescale.high) == (fmt.lowest, fmt.highest)
            and not rescale.bias.any()
            and (rescale.multiplier == 1 << rescale.shift).all()
            and (rescale.negative_multiplier == rescale.multiplier).all()
            and (np.diff(layer.channels) == 1).all()
        )

    def _place(self, layer: Gather) -> bool:
        """Puts a split inside its input, or a concatenation's inputs inside it, if planes allow."""
        *starts, total = accumulate(
            (self._graph.tensors[name].shape[0] for name in layer.inputs), initial=0
        )
        first = int(layer.channels[0])
        if len(layer.inputs) == 1 and first % self._lanes == 0:
            self._inside[layer.output] = (layer.inputs[0], first // self._lanes)
            return True
        if (
            len(layer.channels) == total
            and not any(start % self._lanes for start in starts)
            # A tensor can lie in one place only.
            and len(set(layer.inputs) - set(self._inside)) == len(layer.inputs)
        ):
            for name, start in zip(layer.inputs, starts, strict=True):
                self._inside[name] = (layer.output, start // self._lanes)
            return True
        return False


def place_maps(
    graph: Graph,
    uses: Sequence[Sequence[str]],
    shared_with_host: Collection[str],
    aliases: Aliases,
    memory: Memory,
    lanes: int,
) -> dict[str, View]:
    """A view of each tensor in `uses`, which lists what each layer touches, in running order."""
    lives: dict[str, range] = {}
    for position, tensors in enumerate(uses):
        for tensor in tensors:
            home, _ = aliases.home(tensor)
            lives[home] = range(lives[home].start if home in lives else position, position + 1)
    exposed = {aliases.home(tensor)[0] for tensor in shared_with_host}
    homes = {
        home: memory.map(home, graph.tensors[home].shape, None if home in exposed else life)
        for home, life in lives.items()
    }
    views = {}
    for tensors in uses:
        for tensor in tensors:
            home, plane = aliases.home(tensor)
            planes = ceil_div(graph.tensors[tensor].shape[0], lanes)
            views[tensor] = homes[home].some_planes(plane, planes)
    return views
