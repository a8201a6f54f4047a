"""One sample's good run, and the same run again with one bit flipped."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cnna.compiler import Program
from cnna.compiler.program import Run
from cnna.errors import CheckError
from cnna.faults.injector import Checkpoint, Injector
from cnna.faults.outcomes import DETECTED, HUNG, MASKED, SILENT, Flip, Outcome
from cnna.graph import reference
from cnna.hardware.registers import Register, Status
from cnna.integers import ceil_div
from cnna.runtime import control
from cnna.runtime.driver import Values, deadline_cycles
from cnna.runtime.image import Image

_MOST_CHECKPOINTS, _CHECKPOINT_BYTES = 128, 256 << 20
_LEAST_INTERVAL = 200  # cycles; to compare a checkpoint takes about a tenth as long
_REST_CYCLES = 200  # before a start, so that the core begins at once
# A start has hung once it has taken this many times its good cycles, and this many more.
_PATIENCE, _SPARE_CYCLES = 2, 10_000


@dataclass(frozen=True)
class _Moment:
    """A checkpoint in the start at `position` among the stages. `cycle` counts over all starts."""

    position: int
    cycle: int
    checkpoint: Checkpoint


@dataclass(frozen=True)
class _Start:
    """Its good run, and the tensors that the host had before it."""

    first_cycle: int
    cycles: int
    values: Values

    @property
    def patience(self) -> int:
        return _PATIENCE * self.cycles + _SPARE_CYCLES


class Experiment:
    """`cycles` is the good run's, over all its starts, and `outputs` are its answers.

    Three shortcuts make a flip cheap. It starts from the last checkpoint before it. It is masked
    once the whole state equals a later checkpoint. And it is masked at once if it hits a word of
    RAM that the good run never reads again.
    """

    def __init__(
        self, injector: Injector, program: Program, feeds: Mapping[str, np.ndarray], of_frames: bool
    ) -> None:
        self._injector, self._image = injector, Image(injector, program)
        self._program = (of_frames and program.on_frames) or program
        self._image.link(self._program)
        self._moments: list[_Moment] = []
        self._starts: dict[int, _Start] = {}
        self._last_reads: dict[int, np.ndarray] = {}  # by RAM and word: the moment before it
        self.cycles = 0
        values = dict(feeds)
        for position in range(len(self._program.stages)):
            if self._begin(position, values):
                self._record(position, values)
            self._conclude(position, values)
        self.outputs = {port.tensor: values[port.tensor] for port in program.graph.outputs}

    def outcome(self, flip: Flip, *, shortcuts: bool = True) -> Outcome:
        injector = self._injector
        number = bisect_right(self._moments, flip.cycle, key=lambda moment: moment.cycle) - 1
        position = self._moments[number].position
        start = self._starts[position]
        later = [moment for moment in self._moments[number + 1 :] if moment.position == position]
        last_reads = self._last_reads.get(flip.register)
        if not shortcuts:
            number, later = [moment.position for moment in self._moments].index(position), []
        elif last_reads is not None and last_reads[flip.word] < number:
            return Outcome(MASKED)

        injector.restore(self._moments[number].checkpoint)
        injector.poll(flip.cycle - self._moments[number].cycle)
        injector.flip(flip.register, flip.word, flip.bit)
        now = flip.cycle
        for moment in later:
            if injector.poll(moment.cycle - now) is not None:
                break
            if injector.is_at(moment.checkpoint):
                return Outcome(MASKED)
            now = moment.cycle
        else:
            if injector.poll(start.first_cycle + start.patience - now) is None:
                return Outcome(HUNG)
        return self._go_on(position, dict(start.values))

    def _go_on(self, ended: int, values: Values) -> Outcome:
        """From the end of the start that was hit, as the host would."""
        for position in range(ended, len(self._program.stages)):
            begun = position > ended and self._begin(position, values)
            if begun and self._injector.poll(self._starts[position].patience) is None:
                return Outcome(HUNG)
            if position in self._starts and self._injector.read(Register.STATUS) != Status.OK:
                return Outcome(DETECTED)
            self._conclude(position, values)
        changed = [
            name
            for name, good in self.outputs.items()
            if not np.array_equal(values[name], good, equal_nan=True)
        ]
        if not changed:
            return Outcome(MASKED)
        return Outcome(SILENT, any(self._top_answer_differs(name, values) for name in changed))

    def _top_answer_differs(self, name: str, values: Values) -> bool:
        """That is where an output has its largest value, unless it holds classes already."""
        graph = self._program.graph
        found, good = (reference.real_values(graph, name, v[name]) for v in (values, self.outputs))
        return name in graph.classes or bool(found.argmax() != good.argmax())

    def _record(self, position: int, values: Values) -> None:
        injector, program, first = self._injector, self._program, self.cycles
        count = min(_MOST_CHECKPOINTS, _CHECKPOINT_BYTES // injector.checkpoint_bytes)
        interval = max(_LEAST_INTERVAL, ceil_div(program.estimated_cycles, max(count, 1)))
        deadline = deadline_cycles(program)
        ended = None
        while ended is None and self.cycles < deadline:
            self._moments.append(_Moment(position, self.cycles, injector.save()))
            ended = injector.poll(interval)
            self.cycles += ended or interval
            for number, seen in injector.take_reads().items():
                last_reads = self._last_reads.setdefault(number, np.full(len(seen), -1, np.int32))
                last_reads[seen] = len(self._moments) - 1
        if ended is None or injector.read(Register.STATUS) != Status.OK:
            raise CheckError("the core does not end its run well even without a soft error.")
        self._starts[position] = _Start(first, self.cycles - first, dict(values))

    def _begin(self, position: int, values: Values) -> bool:
        """Whether this stage has started the core."""
        stage = self._program.stages[position]
        if not isinstance(stage, Run):
            return False
        self._image.write(stage, values)
        if len(stage.code):
            self._injector.rest(_REST_CYCLES)
            control.start(self._injector, self._image.code[position], deadline=0)
        return bool(len(stage.code))

    def _conclude(self, position: int, values: Values) -> None:
        stage = self._program.stages[position]
        if isinstance(stage, Run):
            control.acknowledge(self._injector)
            values.update(self._image.read(stage, samples=1))
        else:
            layer = stage.layer
            values[layer.output] = reference.run_layer(self._program.graph, layer, values)
