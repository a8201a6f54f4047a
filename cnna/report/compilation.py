"""What the compiler's stages decided, layer by layer and for a whole batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count, starmap
from typing import Any, NamedTuple

from cnna.compiler import Compilation
from cnna.compiler.constants import Constant
from cnna.compiler.estimate import estimate_layers
from cnna.compiler.fuse import Bands
from cnna.compiler.tile import TiledJob, TiledPass, Turn
from cnna.graph import Layer, Pair
from cnna.hardware.instructions import OPCODES, Command
from cnna.hardware.symbols import Address, Symbol


class CompiledTurn(NamedTuple):
    """`commands` are by their positions in the start, which counts from 1."""

    turn: Turn
    start: int
    commands: dict[int, Command]
    dram_bytes: int


@dataclass(frozen=True)
class CompiledLayer:
    """`start` is None for a layer that needs no start of the core.

    `output` says where its results go: "dram", or on chip as a "whole" map or a "ring" of rows.
    `saved_bytes` is how much more traffic it would have if no map stayed on chip.
    """

    layer: Layer
    on: str
    reason: str
    start: int | None = None
    fused_into: str | None = None
    fold: Pair | None = None
    turns: tuple[CompiledTurn, ...] = ()
    output: str | None = None
    saved_bytes: int = 0

    @property
    def tiles(self) -> dict[TiledPass, int]:
        """How many each of its passes has."""
        tiles: defaultdict[TiledPass, int] = defaultdict(int)
        for part in (part for each in self.turns for part in each.turn.parts()):
            tiles[part.tiled] += part.tiles
        return dict(tiles)

    @property
    def instructions(self) -> int:
        return sum(len(each.commands) for each in self.turns)

    @property
    def dram_bytes(self) -> int:
        return sum(each.dram_bytes for each in self.turns)


class CompiledChain(NamedTuple):
    """Each of its `bands` for a sample has so many `rows` of each layer's output."""

    layers: list[str]
    bands: int
    rows: list[int]
    ring_bytes: int
    saved_bytes: int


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
    chains: tuple[CompiledChain, ...]
    turns: tuple[CompiledTurn, ...]
    segments: tuple[CompiledSegment, ...]
    with_listing: bool

    @classmethod
    def of(cls, compilation: Compilation, board: str, *, with_listing: bool) -> Compiled:
        turns = tuple(_turns(compilation))
        found = {each.layer: each for each in _layers(compilation, turns)}
        layers = tuple(found[layer] for layer in compilation.graph.layers)
        chains = tuple(_chain(bands, found) for bands in compilation.fusion.chains)
        segments = tuple(_segments(compilation))
        return cls(compilation, board, layers, chains, turns, segments, with_listing)

    @property
    def instructions(self) -> int:
        return sum(layer.instructions for layer in self.layers)

    @property
    def saved_bytes(self) -> int:
        return sum(layer.saved_bytes for layer in self.layers)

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
            "saved_bytes": self.saved_bytes,
            "memory_bytes": program.footprint,
            "layers": list(map(self._layer_as_dict, self.layers)),
            "chains": [chain._asdict() for chain in self.chains],
            "scratchpad": [
                {
                    "name": symbol.name,
                    "first": ring.first,
                    "words": ring.words,
                    "planes": ring.whole.planes,
                }
                for symbol, ring in self.compilation.fusion.rings.items()
            ],
            "segments": list(map(self._segment_as_dict, self.segments)),
        }

    def _layer_as_dict(self, each: CompiledLayer) -> dict[str, Any]:
        commands = (item for turn in each.turns for item in turn.commands.items())
        return {
            "name": each.layer.name,
            "op": each.layer.op,
            "on": each.on,
            "reason": each.reason,
            "start": each.start,
            "fused_into": each.fused_into,
            "fold": each.fold,
            "passes": [{"tiles": n, **asdict(one.tiling)} for one, n in each.tiles.items()],
            "instructions": each.instructions,
            "dram_bytes": each.dram_bytes,
            "output": each.output,
            "saved_bytes": each.saved_bytes,
            **({"listing": list(starmap(_command_as_dict, commands))} if self.with_listing else {}),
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


def _command_as_dict(position: int, command: Command) -> dict[str, Any]:
    fields = {
        name: {"symbol": value.symbol.name, "offset": value.offset}
        if isinstance(value, Address)
        else value
        for name, value in command._asdict().items()
    }
    return {"name": name_of(command), "position": position, "fields": fields}


def _turns(compilation: Compilation) -> Iterator[CompiledTurn]:
    starts = 0
    routines = map(compilation.on_frames, compilation.routines)
    for start, routine in zip(compilation.tiled_starts, routines, strict=True):
        starts, positions = starts + bool(routine.commands), count()
        own_steps = (each for each in routine.by_step() if not each[0].fused_into)
        for turn, (step, commands) in zip(start.turns, own_steps, strict=True):
            numbered = {next(positions): command for command in commands}
            yield CompiledTurn(turn, starts, numbered, step.dram_bytes)


def _layers(compilation: Compilation, turns: tuple[CompiledTurn, ...]) -> Iterator[CompiledLayer]:
    for layer, place in compilation.partition.on_host.items():
        yield CompiledLayer(layer, "host", place.reason)
    by_job: defaultdict[TiledJob, list[CompiledTurn]] = defaultdict(list)
    for each in turns:
        by_job[each.turn.tiled].append(each)
    rings = compilation.fusion.rings
    unfused = estimate_layers(replace(compilation, fused=False)) if rings else {}
    for tiled, own in by_job.items():
        job, name, start = tiled.job, tiled.job.layer.name, own[0].start
        if job.free:
            yield CompiledLayer(job.layer, "accelerator", "the layout does it, with no instruction")
            continue
        ring = rings.get(tiled.maps[-1].symbol)
        yield CompiledLayer(
            job.layer,
            "accelerator",
            _how(tiled, compilation.config.word_bits),
            start,
            fold=job.fold.factors if job.fold else None,
            turns=tuple(own),
            output="dram" if ring is None else "whole" if ring.is_whole else "ring",
            saved_bytes=unfused[name].dram_bytes - sum(t.dram_bytes for t in own) if rings else 0,
        )
        if job.pool:
            reason = f"in the drain of {name}"
            yield CompiledLayer(job.pool.layer, "accelerator", reason, start, name)


def _how(tiled: TiledJob, word_bits: int) -> str:
    work, fold = tiled.passes[0].work, tiled.job.fold
    reason = "lane-wise" if work.lanewise else "on the whole array"
    if work.taps > 1:
        reason += f", {work.taps} taps at a time"
    if bits := max(one.work.weight_bits % word_bits for one in tiled.passes):
        reason += f", from {bits}-bit weights"
    if work.stores > 1:
        reason += ", to 16-bit results"
    if fold:
        reason += f", with {fold.factors[0]}x{fold.factors[1]} taps folded into channels"
        reason += ", from a picture's own pixels" * fold.of_pixels
    return reason


def _chain(bands: Bands, layers: dict[Layer, CompiledLayer]) -> CompiledChain:
    links, rings = bands.chain.links, bands.chain.rings.values()
    return CompiledChain(
        [link.job.layer.name for link in links],
        bands.in_sample,
        [min(link.pace.scale * bands.rows, link.rows) for link in links],
        sum(ring.whole.planes * ring.words(bands.rows) * ring.whole.word_bytes for ring in rings),
        sum(layers[link.job.layer].saved_bytes for link in links),
    )


def _segments(compilation: Compilation) -> Iterator[CompiledSegment]:
    roles: dict[Symbol, str] = {}
    for start in compilation.tiled_starts:
        roles[start.log] = "counters"
        for transfer in (*start.uploads, *start.downloads):
            roles[transfer.view.symbol] = "a map shared with the host"
    if compilation.frame_reader:
        roles[compilation.frame_reader.frames.address.symbol] = "a picture's pixels"
    contents: defaultdict[int, dict[Symbol, int]] = defaultdict(dict)
    for symbol, (number, offset) in compilation.allocation.locations.items():
        contents[number][symbol] = offset
    for number, segment in enumerate(compilation.allocation.segments):
        role = roles.get(next(iter(contents[number])), "maps between layers")
        holds = "weights and channel records" if segment.constants else role
        yield CompiledSegment(segment.size, holds, contents[number])
