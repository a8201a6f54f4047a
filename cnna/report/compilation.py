"""What the compiler's stages decided, layer by layer and for a whole batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cnna.compiler import Compilation
from cnna.compiler.constants import Constant
from cnna.compiler.program import Step
from cnna.compiler.tile import TiledJob, TiledPass
from cnna.graph import Layer, Pair
from cnna.hardware.instructions import OPCODES, Command, Compute
from cnna.hardware.symbols import Address, Symbol


@dataclass(frozen=True)
class CompiledLayer:
    """`start` counts from 1, and is None for a layer that needs no start of the core."""

    layer: Layer
    on: str
    reason: str
    start: int | None = None
    fused_into: str | None = None
    fold: Pair | None = None
    passes: tuple[TiledPass, ...] = ()
    commands: tuple[Command, ...] = ()
    dram_bytes: int = 0


@dataclass(frozen=True)
class CompiledSegment:
    """`symbols` has the offset of each."""

    size: int
    holds: str
    symbols: dict[Symbol, int]


@dataclass(frozen=True)
class Compiled:
    compilation: Compilation
    board: str
    layers: tuple[CompiledLayer, ...]
    segments: tuple[CompiledSegment, ...]
    with_listing: bool

    @classmethod
    def of(cls, compilation: Compilation, board: str, *, with_listing: bool) -> Compiled:
        found = {each.layer: each for each in _layers(compilation)}
        layers = tuple(found[layer] for layer in compilation.graph.layers)
        return cls(compilation, board, layers, tuple(_segments(compilation)), with_listing)

    @property
    def instructions(self) -> int:
        return sum(len(layer.commands) for layer in self.layers)

    @property
    def dram_bytes(self) -> int:
        return sum(layer.dram_bytes for layer in self.layers)

    def as_dict(self) -> dict[str, Any]:
        program = self.compilation.program
        return {
            "board": self.board,
            "config": asdict(program.config),
            "batch": program.batch,
            "starts": program.starts,
            "instructions": self.instructions,
            "dram_bytes": self.dram_bytes,
            "memory_bytes": program.footprint,
            "layers": list(map(self._layer_as_dict, self.layers)),
            "segments": list(map(self._segment_as_dict, self.segments)),
        }

    def _layer_as_dict(self, each: CompiledLayer) -> dict[str, Any]:
        return {
            "name": each.layer.name,
            "op": each.layer.op,
            "on": each.on,
            "reason": each.reason,
            "start": each.start,
            "fused_into": each.fused_into,
            "fold": each.fold,
            "passes": [{"tiles": one.tiles, **asdict(one.tiling)} for one in each.passes],
            "instructions": len(each.commands),
            "dram_bytes": each.dram_bytes,
            **(
                {"listing": list(map(_command_as_dict, each.commands))} if self.with_listing else {}
            ),
        }

    def _segment_as_dict(self, segment: CompiledSegment) -> dict[str, Any]:
        """Only a listing refers to the constants, of which there may be thousands."""
        symbols = [
            {"name": symbol.name, "offset": offset, "bytes": symbol.size}
            for symbol, offset in segment.symbols.items()
            if self.with_listing or not isinstance(symbol, Constant)
        ]
        return {"bytes": segment.size, "holds": segment.holds, "symbols": symbols}


def name_of(command: Command) -> str:
    return OPCODES[type(command)].name


def _command_as_dict(command: Command) -> dict[str, Any]:
    fields = {
        name: {"symbol": value.symbol.name, "offset": value.offset}
        if isinstance(value, Address)
        else value
        for name, value in command._asdict().items()
    }
    return {"name": name_of(command), "fields": fields}


def _layers(compilation: Compilation) -> Iterator[CompiledLayer]:
    for layer, place in compilation.partition.on_host.items():
        yield CompiledLayer(layer, "host", place.reason)
    starts = 0
    for start, routine in zip(compilation.tiled_starts, compilation.routines, strict=True):
        starts += bool(routine.commands)
        own_steps = (each for each in routine.by_step() if not each[0].fused_into)
        for tiled, (step, commands) in zip(start.jobs, own_steps, strict=True):
            yield from _job_layers(tiled, step, commands, starts)


def _job_layers(
    tiled: TiledJob, step: Step, commands: tuple[Command, ...], start: int
) -> Iterator[CompiledLayer]:
    job, name = tiled.job, tiled.job.layer.name
    if job.free:
        yield CompiledLayer(job.layer, "accelerator", "the layout does it, with no instruction")
        return
    fold = job.fold.factors if job.fold else None
    work = tiled.passes[0].work
    reason = "lane-wise" if work.lanewise else "on the whole array"
    if bits := max(each.weight_bits for each in commands if isinstance(each, Compute)):
        reason += f", from {bits}-bit weights"
    if work.stores > 1:
        reason += ", to 16-bit results"
    if fold:
        reason += f", with {fold[0]}x{fold[1]} taps folded into channels"
    yield CompiledLayer(
        job.layer, "accelerator", reason, start, None, fold, tiled.passes, commands, step.dram_bytes
    )
    if job.pool:
        yield CompiledLayer(job.pool.layer, "accelerator", f"in the drain of {name}", start, name)


def _segments(compilation: Compilation) -> Iterator[CompiledSegment]:
    roles: dict[Symbol, str] = {}
    for start in compilation.tiled_starts:
        roles[start.log] = "counters"
        for transfer in (*start.uploads, *start.downloads):
            roles[transfer.view.address.symbol] = "a map shared with the host"
    contents: defaultdict[int, dict[Symbol, int]] = defaultdict(dict)
    for symbol, (number, offset) in compilation.allocation.locations.items():
        contents[number][symbol] = offset
    for number, segment in enumerate(compilation.allocation.segments):
        role = roles.get(next(iter(contents[number])), "maps between layers")
        holds = "weights and channel records" if segment.constants else role
        yield CompiledSegment(segment.size, holds, contents[number])
