"""The row of stages: partition, schedule, fuse, tile, allocate, commands, encode."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

from cnna.compiler.allocate import Allocation, allocate
from cnna.compiler.commands import Routine, commands
from cnna.compiler.encode import encode
from cnna.compiler.frames import FrameReader
from cnna.compiler.fuse import Fusion, fuse
from cnna.compiler.maps import Maps
from cnna.compiler.partition import OnHost, Partition, partition
from cnna.compiler.program import Fetch, Location, Program, Run, Segment
from cnna.compiler.schedule import Schedule, schedule
from cnna.compiler.tile import TiledStart, tile
from cnna.graph import Graph
from cnna.hardware.capabilities import LATEST, Capabilities, Capability, in_words
from cnna.hardware.config import Config
from cnna.hardware.isa import RESULT_BITS
from cnna.hardware.symbols import Symbol

_MOST_NAMED = 3  # layers in a warning


@dataclass(frozen=True)
class Compilation:
    """Each stage's value is made when it is first read, from those before it.

    With `keep_all`, every tensor that is stored is read back. The schedule stays as it is, so those
    that stay on chip are stored in DRAM as well.

    With `page_bytes`, the sums of one STORE take at most that many bytes of weights, or those of a
    single group. The core cannot stop in the middle of a sum, so paging needs that.

    Unless it is `fused`, every map goes through DRAM, even on a core with a scratchpad.
    """

    graph: Graph
    config: Config
    _: KW_ONLY
    capabilities: Capabilities = LATEST
    batch: int = 1
    keep_all: bool = False
    page_bytes: int | None = None
    fused: bool = True

    @cached_property
    def partition(self) -> Partition:
        left_out = set() if self.config.gating else {Capability.GATING}
        implied = {Capability.WIDE_RESULTS} if self.config.word_bits == RESULT_BITS else set()
        return partition(self.graph, (self.capabilities - left_out) | implied)

    @cached_property
    def schedule(self) -> Schedule:
        return schedule(self.graph, self.partition, self.config)

    @cached_property
    def maps(self) -> Maps:
        return Maps(self.graph, self.schedule, self.config, self.batch)

    @cached_property
    def fusion(self) -> Fusion:
        if self.config.fusion and self.fused:
            return fuse(self.schedule, self.maps, self.page_bytes)
        return Fusion()

    @cached_property
    def tiles(self) -> tuple[TiledStart | OnHost, ...]:
        return tile(self.schedule, self.maps, self.fusion, self.keep_all, self.page_bytes)

    @cached_property
    def frame_reader(self) -> FrameReader | None:
        return FrameReader.of(self.graph, self.tiled_starts, self.config, self.batch)

    @cached_property
    def allocation(self) -> Allocation:
        return allocate(self.tiled_starts, self.fusion.rings, self.frame_reader)

    @cached_property
    def commands(self) -> tuple[Routine | OnHost, ...]:
        return tuple(
            commands(item, self.config) if isinstance(item, TiledStart) else item
            for item in self.tiles
        )

    @cached_property
    def program(self) -> Program:
        locate = self.allocation.locations.__getitem__
        stages = (
            self.run_of(it, locate) if isinstance(it, Routine) else it for it in self.commands
        )
        return self.program_of(self.allocation.segments, stages)

    def run_of(self, routine: Routine, locate: Callable[[Symbol], Location]) -> Run:
        run, twin = encode(routine, locate, self.fusion.rings), self.on_frames(routine)
        if twin is routine:
            return run
        return replace(run, on_frames=encode(twin, locate, self.fusion.rings))

    def on_frames(self, routine: Routine) -> Routine:
        """As it runs for a picture."""
        return self.frame_reader.twin(routine) if self.frame_reader else routine

    def program_of(
        self,
        segments: Iterable[Segment],
        stages: Iterable[Run | OnHost],
        pages: Iterable[Segment] = (),
        fetches: Iterable[Fetch] = (),
    ) -> Program:
        """Paging makes one with other segments and runs, but the same places for maps."""
        return Program(
            graph=self.graph,
            config=self.config,
            batch=self.batch,
            partition=self.partition,
            starts=self.schedule.starts,
            warnings=self.warnings,
            locations=self.allocation.locations,
            segments=tuple(segments),
            stages=tuple(stages),
            pages=tuple(pages),
            fetches=tuple(fetches),
        )

    @property
    def tiled_starts(self) -> list[TiledStart]:
        return [item for item in self.tiles if isinstance(item, TiledStart)]

    @property
    def routines(self) -> list[Routine]:
        return [item for item in self.commands if isinstance(item, Routine)]

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What this core leaves to the host that a new one would not."""
        left = [each for each in self.partition.on_host.values() if each.lacking]
        if not left:
            return ()
        lacking = frozenset().union(*(each.lacking for each in left))
        names = ", ".join(repr(each.layer.name) for each in left[:_MOST_NAMED])
        if len(left) > _MOST_NAMED:
            names += f" and {len(left) - _MOST_NAMED:,} more"
        newest = replace(self, config=replace(self.config, gating=1), capabilities=LATEST)
        starts = newest.schedule.starts
        gains = [f"take {starts:,} {'start' if starts == 1 else 'starts'} for each batch"]
        if self.schedule.starts > starts:
            gains[0] += f" instead of {self.schedule.starts:,}"
        if macs := sum(self.graph.macs(each.layer) for each in left):
            share = macs / self.graph.total_macs
            gains.append(f"spare the host {share:.1%} of the multiply-accumulates")
        setting = " with gating=1" if Capability.GATING in lacking else ""
        remedy = ""
        if avoidable := lacking & {Capability.ZERO_POINTS, Capability.WIDE_RESULTS}:
            remedy = (
                f" Or `cnna export --first-core` makes a network without {in_words(avoidable)}."
            )
        return (
            f"This core lacks {in_words(lacking)}, so the host runs {names}. The answers are the "
            f"same. A new overlay from `cnna build`{setting} would do that work in the core, "
            f"and {' and '.join(gains)}.{remedy}",
        )


def compile_graph(
    graph: Graph,
    config: Config,
    *,
    capabilities: Capabilities = LATEST,
    batch: int = 1,
    keep_all: bool = False,
) -> Program:
    return Compilation(
        graph, config, capabilities=capabilities, batch=batch, keep_all=keep_all
    ).program
