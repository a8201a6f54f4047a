"""Stage 6: the typed commands of each start, with symbols for addresses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

from cnna.compiler.loops import Loop, PassWriter
from cnna.compiler.program import Step, Transfer
from cnna.compiler.tile import TiledStart, Turn
from cnna.compiler.waits import Waits
from cnna.costs.units import UnitCosts
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.instructions import Command, Fence, Mark, Store
from cnna.hardware.symbols import Address, Symbol


@dataclass(frozen=True)
class Routine:
    """One start of the core, before it is packed into a Run. `steps` divide up the commands."""

    commands: tuple[Command, ...]
    uploads: tuple[Transfer, ...]
    downloads: tuple[Transfer, ...]
    steps: tuple[Step, ...]
    log: Symbol

    def by_step(self) -> Iterator[tuple[Step, tuple[Command, ...]]]:
        rest = iter(self.commands)
        return ((step, tuple(islice(rest, step.instructions))) for step in self.steps)


def commands(start: TiledStart, config: Config) -> Routine:
    costs, writer = UnitCosts(config), StartWriter(start, config)
    everything: list[Command] = []
    steps, begun = [], set()
    for turn in start.turns:
        job = turn.tiled.job
        made = list(writer.commands(turn))
        cycles = sum(part.cycles for part in turn.parts()) + bool(made) * costs.fence_cycles
        steps.append(Step(job.layer.name, len(made), sum(map(costs.dram_bytes, made)), cycles))
        everything += made
        if job.pool and job not in begun:
            steps.append(Step(job.pool.layer.name, fused_into=job.layer.name))
        begun.add(job)
    return Routine(tuple(everything), start.uploads, start.downloads, tuple(steps), start.log)


class StartWriter:
    """Takes a start's turns in order, and follows what the core holds and has yet to store."""

    def __init__(self, start: TiledStart, config: Config) -> None:
        self._log, self._config, self._records = start.log, config, 0
        self._writer = cache(lambda tiled: PassWriter(tiled, start.on_chip, config))
        self._downloaded = {transfer.view.symbol for transfer in start.downloads}
        self._waits = Waits(config.word_bytes)
        self._table: Address | None = None

    def commands(self, turn: Turn, loop: Loop = chain.from_iterable) -> Iterator[Command]:
        """They end in a record of the counters, unless there are none."""
        if turn.tiled.job.free:
            return
        for tiled, rows, repeats in turn.parts():
            for made in self._writer(tiled).commands(rows, repeats, loop):
                for command in self._stores(made) if isinstance(made, Store) else (made,):
                    yield self._waits.added_to(command) if self._config.fusion else command
        yield end_of_step(self._log, self._records, self._config)
        self._records += 1

    def _stores(self, store: Store) -> Iterator[Store]:
        """The drain keeps its table from one STORE to the next."""
        assert store.target
        stores = [store]
        if store.on_chip and store.target.symbol in self._downloaded:
            stores.insert(0, store._replace(on_chip=False, keep=True))
        if store.segments not in (None, self._table):
            stores[0], self._table = stores[0]._replace(load_table=True), store.segments
        return iter(stores)


def end_of_step(log: Symbol, record: int, config: Config) -> Fence | Mark:
    """Logs the counters. Without fusion, it also keeps the next step from reading too early."""
    target = Address(log, record * isa.COUNTERS.size)
    return Mark(target) if config.fusion else Fence(log=True, target=target)
