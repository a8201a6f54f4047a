"""Lets the core make a folded input itself, from a camera's packed pixels.

A program is compiled for the map that the host would fold. For pictures, each LOAD of that map has
a twin that reads the frame instead, and all else stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cnna.compiler.commands import Routine
from cnna.compiler.constants import Constant
from cnna.compiler.layout import Fold, Frames, View, value_type
from cnna.compiler.program import Transfer
from cnna.compiler.tile import TiledStart
from cnna.costs.units import UnitCosts
from cnna.graph import Graph, Picture
from cnna.hardware.config import Config
from cnna.hardware.instructions import Command, Load
from cnna.hardware.isa import PIXEL_BYTES
from cnna.hardware.symbols import Address, Symbol
from cnna.integers import ceil_div, round_up


@dataclass(frozen=True)
class FrameReader:
    picture: Picture
    fold: Fold
    folded: View
    size: tuple[int, int]
    config: Config
    batch: int

    @classmethod
    def of(
        cls, graph: Graph, starts: Iterable[TiledStart], config: Config, batch: int
    ) -> FrameReader | None:
        for upload in (upload for start in starts for upload in start.uploads):
            if graph.picture and upload.fold and upload.fold.of_pixels:
                _, rows, columns = graph.shape(upload.tensor)
                return cls(graph.picture, upload.fold, upload.view, (rows, columns), config, batch)
        return None

    @cached_property
    def frames(self) -> Frames:
        """The core reads its padding too, before it replaces it. So margins lie around them."""
        (rows, columns), (top, left) = self.size, self.fold.window.pads[:2]
        beat, lead = self.config.map_port_bits // 8, self.config.lead_pixels

        def whole_beats(pixels: int) -> int:
            return round_up(pixels * PIXEL_BYTES, beat)

        pitch = whole_beats(columns)
        first = top * pitch + whole_beats(left + lead)
        last_row = (self.batch - 1) * rows + max(self.fold.reach[0] - top, rows) - 1
        size = first + last_row * pitch + whole_beats(max(self.fold.reach[1] + lead, columns))
        return Frames(
            Address(Symbol(f"{self.picture.tensor}.frames", size), first), *self.size, pitch
        )

    @cached_property
    def levels(self) -> Constant:
        """As a LOAD takes them: (byte of a value, level, byte of a pixel)."""
        values = self.fold.in_order(self.picture.levels, axis=0).T
        parts = np.ascontiguousarray(values, value_type(self.config))[..., None].view(np.uint8)
        make = partial(np.ascontiguousarray, np.moveaxis(parts, -1, 0))
        return Constant(f"{self.picture.tensor}.levels", parts.nbytes, make)

    def twin(self, routine: Routine) -> Routine:
        """Of one start, for frames. It is the same one if that has nothing to do with the input."""
        uploads = tuple(
            Transfer(each.tensor, each.view, frames=self.frames)
            if each.view is self.folded
            else each
            for each in routine.uploads
        )
        commands = tuple(self.commands(routine.commands))
        if uploads == routine.uploads and commands == routine.commands:
            return routine
        twin, traffic = replace(routine, commands=commands), UnitCosts(self.config).dram_bytes
        steps = tuple(
            replace(
                step, dram_bytes=step.dram_bytes + sum(map(traffic, new)) - sum(map(traffic, old))
            )
            if new != old
            else step
            for (step, old), (_, new) in zip(routine.by_step(), twin.by_step(), strict=True)
        )
        return replace(twin, uploads=uploads, steps=steps)

    def commands(self, commands: Iterable[Command]) -> Iterator[Command]:
        """Those of one start. The first that needs the levels loads them."""
        has_levels, symbol = False, self.folded.symbol
        for command in commands:
            if isinstance(command, Load) and command.source and command.source.symbol is symbol:
                yield self._load(command, command.source.offset, load_levels=not has_levels)
                has_levels = True
            else:
                yield command

    def _load(self, load: Load, offset: int, *, load_levels: bool) -> Load:
        config, folded, frames = self.config, self.folded, self.frames
        sample, offset = divmod(offset, folded.sample_pitch)
        row, column = divmod(offset // folded.word_bytes, folded.columns)
        rows, columns = load.rows, load.columns
        if columns > folded.columns:  # rows that adjoin went as one
            rows, columns = columns // folded.columns, folded.columns
        (top, left), step = self.fold.window.pads[:2], self.fold.steps[1]
        row_step = load.row_stride // folded.row_pitch
        y, x = row - top, column * step - left - (config.lead_pixels - config.window_pixels)
        pixels = config.lead_pixels + (columns - 1) * step
        above, height = _inside(range(y, y + rows * row_step, row_step), frames.rows)
        before, width = _inside(range(x, x + pixels), frames.columns)
        beat = config.map_port_bits // 8
        start = (sample * frames.rows + y) * frames.row_pitch + x * PIXEL_BYTES
        skip, pads = start % beat, self.fold.padding(PIXEL_BYTES)
        return load._replace(
            pixels=True,
            load_levels=load_levels,
            source=frames.address.plus(start - skip),
            padding=Address(self.levels) if load_levels else None,
            rows=rows,
            columns=columns,
            row_stride=frames.row_pitch * row_step,
            plane_stride=0,
            row_beats=ceil_div(skip + pixels * PIXEL_BYTES, beat),
            skip=skip,
            step=step,
            x=-before,
            y=-above,
            width=width,
            height=height,
            pad_0=int(pads[0]),
            pad_1=int(pads[1]),
            pad_2=int(pads[2]),
        )


def _inside(positions: range, size: int) -> tuple[int, int]:
    """How many lie before 0, and how many from there up to `size`."""
    before, to_end = (
        len(range(positions.start, min(end, positions.stop), positions.step)) for end in (0, size)
    )
    return before, to_end - before
