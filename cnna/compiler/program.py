"""What the compiler hands to the driver. Addresses are relative to segments until it loads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cnna.compiler.constants import Constant
from cnna.compiler.layout import Fold, Frames, View
from cnna.compiler.partition import OnHost, Partition
from cnna.graph import Graph
from cnna.hardware.config import Config
from cnna.hardware.symbols import Symbol
from cnna.integers import round_up

BLOCK_BYTES = 4096  # what contiguous memory is handed out in
CODE_WORD_BITS = 64  # code is held in integers of this size, so that each address is one of them
_ALIGNMENT = 256  # a whole burst on every board


def whole_blocks(size: int) -> int:
    return round_up(size, BLOCK_BYTES)


def aligned(size: int) -> int:
    return round_up(size, _ALIGNMENT)


class Location(NamedTuple):
    segment: int
    offset: int


@dataclass
class Segment:
    """One contiguous buffer, with the offset of each constant in it."""

    size: int = 0
    constants: dict[Constant, int] = field(default_factory=dict, repr=False)

    def append(self, constant: Constant) -> int:
        """Returns its offset."""
        offset = self.constants[constant] = self.size
        self.size += aligned(constant.size)
        return offset

    def fill(self, memory: np.ndarray) -> None:
        for constant, offset in self.constants.items():
            data = constant.make()
            memory[offset : offset + data.nbytes].view(data.dtype).reshape(data.shape)[...] = data


@dataclass(frozen=True)
class Transfer:
    """A tensor that the host writes before a run, or reads after it.

    With `frames`, the host writes a picture's pixels there in its place.
    """

    tensor: str
    view: View
    fold: Fold | None = None
    frames: Frames | None = None


@dataclass(frozen=True)
class Step:
    """A layer, or one band of it. One with no instructions is done by another, or by the layout."""

    layer: str
    instructions: int = 0
    dram_bytes: int = 0
    estimated_cycles: int = 0
    fused_into: str | None = None


@dataclass(frozen=True)
class Run:
    """One start of the core. Each step with instructions ends in a record of the counters.

    For a camera's frames, the run `on_frames` takes its place. That has as many instructions.
    """

    code: np.ndarray  # uint64
    address_words: np.ndarray  # where in `code` the addresses are
    address_segments: np.ndarray  # and which segment each is in
    uploads: tuple[Transfer, ...]
    downloads: tuple[Transfer, ...]
    steps: tuple[Step, ...]
    log: Symbol
    on_frames: Run | None = None

    @property
    def estimated_cycles(self) -> int:
        return sum(step.estimated_cycles for step in self.steps)

    @cached_property
    def logged_steps(self) -> int:
        return sum(step.instructions > 0 for step in self.steps)

    def linked(self, bases: Sequence[int]) -> np.ndarray:
        """The code's bytes, for segments at these physical addresses."""
        code = self.code.copy()
        code[self.address_words] += np.array(bases, np.uint64)[self.address_segments]
        return code.view(np.uint8)


@dataclass(frozen=True)
class Fetch:
    """The host copies one of the program's `pages` into the segment `frame`.

    It does so once the stage at position `after` has ended, and before the one at `before` starts.
    """

    page: int
    frame: int
    after: int
    before: int


@dataclass(frozen=True)
class Program:
    """Runs `batch` samples at a time through `stages`, in order.

    `starts` counts those of the core with all weights resident, and `warnings` are for the user.
    `locations` says where the maps and logs lie. `pages` are weights that stay in the host's own
    memory, and `fetches` bring them in, in order.
    """

    graph: Graph
    config: Config
    batch: int
    partition: Partition
    starts: int
    warnings: tuple[str, ...]
    locations: Mapping[Symbol, Location] = field(repr=False)
    segments: tuple[Segment, ...]
    stages: tuple[Run | OnHost, ...]
    pages: tuple[Segment, ...] = ()
    fetches: tuple[Fetch, ...] = ()

    @cached_property
    def estimated_cycles(self) -> int:
        return sum(run.estimated_cycles for run in self.runs)

    @cached_property
    def on_frames(self) -> Program | None:
        """The program that takes a camera's pixels as its input, if this core can."""
        if not any(run.on_frames for run in self.runs):
            return None
        stages = ((isinstance(stage, Run) and stage.on_frames) or stage for stage in self.stages)
        return replace(self, stages=tuple(stages))

    @property
    def footprint(self) -> int:
        """The bytes of contiguous memory that it takes."""
        code = [sum(run.code.nbytes for run in runs.values()) for runs in self.adjoining_runs()]
        return sum(map(whole_blocks, [*code, *(segment.size for segment in self.segments)]))

    def adjoining_runs(self) -> Iterator[dict[int, Run]]:
        """Runs with no host layer between them, by position. Their code shares a buffer."""
        for on_core, stages in groupby(enumerate(self.stages), lambda s: isinstance(s[1], Run)):
            if on_core:
                yield {position: run for position, run in stages if isinstance(run, Run)}

    @property
    def runs(self) -> list[Run]:
        return [stage for stage in self.stages if isinstance(stage, Run)]
