"""Cutting one start of the core into several, between which the host can change the weights.

The core keeps nothing from one start to the next. So a cut lies where no sum is open and the
scratchpad holds no map. An input that stays in its slot across a cut is freed before it and loaded
again after. So is a table.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count, pairwise

from cnna.compiler.commands import Routine, end_of_step
from cnna.compiler.lives import lives
from cnna.compiler.program import Step
from cnna.costs.units import UnitCosts
from cnna.hardware import isa
from cnna.hardware.instructions import Command, Compute, Fence, Load, Mark, Store
from cnna.hardware.symbols import Symbol

MOST_BYTES_ADDED = 2 * isa.INSTRUCTION_BYTES  # by a cut: a record before it, and a LOAD after


class Cuts:
    """`beginnings` are the commands that a start can begin with, the first one included.

    Each has the LOAD that it would have to repeat, if an input is on chip there.
    """

    def __init__(self, routine: Routine, costs: UnitCosts) -> None:
        self.routine, self._costs = routine, costs
        on_chip = lives(_needed_on_chip(routine.commands)).values()
        uncut = {position for life in on_chip for position in life[1:]}
        self.beginnings = {
            position: load
            for position, load in _beginnings(routine.commands)
            if position not in uncut
        }

    def cycles(self) -> list[float]:
        """Each command's even share of its layer's estimate."""
        steps = self.routine.steps
        return [s.estimated_cycles / s.instructions for s in steps for _ in range(s.instructions)]

    def piece(self, first: int, stop: int) -> Routine:
        """A routine of these commands. The first has the uploads, and the last the downloads."""
        routine, config = self.routine, self._costs.config
        is_first, is_last = first == 0, stop == len(routine.commands)
        commands, steps = list(routine.commands[first:stop]), self._steps(first, stop)
        if load := self.beginnings.get(first):
            commands.insert(0, load)
            steps[0] = self._longer_by(load, steps[0])
        self._load_first_table(commands, steps)
        if not is_last:
            _free_last_input(commands)
            if not isinstance(commands[-1], Fence | Mark):
                commands.append(end_of_step(routine.log, 0, config))
                steps[-1] = self._longer_by(commands[-1], steps[-1])
        records = count()
        return Routine(
            tuple(
                end_of_step(routine.log, next(records), config)
                if isinstance(command, Fence | Mark)
                else command
                for command in commands
            ),
            routine.uploads if is_first else (),
            routine.downloads if is_last else (),
            tuple(steps),
            routine.log,
        )

    def _steps(self, first: int, stop: int) -> list[Step]:
        """A layer that is cut has its traffic in its first part."""
        parts = []
        ends = accumulate(step.instructions for step in self.routine.steps)
        for step, end in zip(self.routine.steps, ends, strict=True):
            start = end - step.instructions
            inside = min(end, stop) - max(start, first)
            if inside > 0:
                part = replace(
                    step,
                    instructions=inside,
                    dram_bytes=step.dram_bytes if start >= first else 0,
                    estimated_cycles=step.estimated_cycles * inside // step.instructions,
                )
                parts.append(part)
            elif not step.instructions and (first < end <= stop or first == end == 0):
                parts.append(step)
        return parts

    def _load_first_table(self, commands: list[Command], steps: list[Step]) -> None:
        for position, command in enumerate(commands):
            if isinstance(command, Store) and command.segments:
                commands[position] = command._replace(load_table=True)
                number = bisect([*accumulate(step.instructions for step in steps)], position)
                traffic = steps[number].dram_bytes + isa.TABLE_BYTES * (not command.load_table)
                steps[number] = replace(steps[number], dram_bytes=traffic)
                return

    def _longer_by(self, command: Command, step: Step) -> Step:
        traffic = step.dram_bytes + self._costs.dram_bytes(command)
        return replace(step, instructions=step.instructions + 1, dram_bytes=traffic)


def _beginnings(commands: tuple[Command, ...]) -> Iterator[tuple[int, Load | None]]:
    if commands:
        yield 0, None
    load, compute = Load(), Compute()  # the latest of each
    full_slots = unstored_sums = 0
    for position, (command, following) in enumerate(pairwise(commands), 1):
        if isinstance(command, Load):
            load, full_slots = command, full_slots + 1
        elif isinstance(command, Compute):
            compute = command
            full_slots -= compute.free
            unstored_sums += compute.finish
        else:
            unstored_sums -= isinstance(command, Store) and not (command.upper or command.keep)
            no_sum_open = compute.finish and not unstored_sums
            # Only the input that the last COMPUTE kept may be on chip: that can be loaded again.
            none_loaded_ahead = full_slots == (0 if compute.free else 1)
            if no_sum_open and none_loaded_ahead and not isinstance(following, Fence | Mark):
                yield position, load if full_slots else None


def _needed_on_chip(commands: tuple[Command, ...]) -> Iterator[list[Symbol]]:
    """For each command, the maps in the scratchpad that it needs."""
    source = None  # of the latest LOAD, which a cut would repeat
    for command in commands:
        needed = []
        if isinstance(command, Load):
            source = command.source if command.on_chip else None
        elif isinstance(command, Compute):
            needed = [source]
        elif isinstance(command, Store):
            needed = [command.target] * command.on_chip
            needed += [command.residual] * command.residual_on_chip
        yield [address.symbol for address in needed if address]


def _free_last_input(commands: list[Command]) -> None:
    for position in reversed(range(len(commands))):
        if isinstance(command := commands[position], Compute):
            commands[position] = command._replace(free=True)
            return
