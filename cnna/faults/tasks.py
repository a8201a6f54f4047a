"""What a worker does: it draws some of a campaign's flips, and tries each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cnna.compiler import Program
from cnna.errors import CheckError
from cnna.faults.experiment import Experiment
from cnna.faults.injector import Build, Injector, build
from cnna.faults.outcomes import Flip, Injection, Survey
from cnna.faults.sites import Register
from cnna.graph import reference
from cnna.hardware import rtl
from cnna.toolchain import tools
from cnna.workers.edition import Edition, cnna_edition

# This many injections in a row hit one sample, and so share its good run.
_INJECTIONS_A_SAMPLE = 50


@dataclass(frozen=True)
class Subject:
    """What a campaign is about. A feed of uint8 is the pixels of the graph's picture."""

    program: Program
    feeds: dict[str, np.ndarray]
    seed: int

    @property
    def samples(self) -> int:
        return len(next(iter(self.feeds.values())))

    def sample_of(self, injection: int) -> int:
        return injection // _INJECTIONS_A_SAMPLE % self.samples


class Draw:
    """An injection's flip depends on the seed and its number alone, and not on who draws it."""

    def __init__(self, registers: Sequence[Register], cycles: int, seed: int) -> None:
        self._registers, self._cycles, self._seed = registers, cycles, seed
        self._starts = np.cumsum([0, *(register.bits for register in registers)])

    def __call__(self, injection: int) -> Flip:
        rng = np.random.default_rng([self._seed, injection])
        site, cycle = int(rng.integers(self._starts[-1])), int(rng.integers(self._cycles))
        number = int(np.searchsorted(self._starts, site, side="right")) - 1
        word, bit = divmod(site - int(self._starts[number]), self._registers[number].width)
        return Flip(number, word, bit, cycle)


def check_tools() -> Edition:
    tools.require("verilator")
    return Edition(cnna_edition())


def survey(subject: Subject) -> Survey:
    built, bits = build(subject.program.config), Counter(dict.fromkeys(rtl.UNITS, 0))
    for register in built.registers:
        bits[register.unit] += register.bits
    with experiment_on(built, subject, 0) as experiment:
        return Survey(experiment.cycles, dict(+bits))


def inject(numbers: Sequence[int], subject: Subject) -> list[Injection]:
    """The injections with these numbers."""
    built, done = build(subject.program.config), []
    for sample, of_sample in groupby(numbers, subject.sample_of):
        with experiment_on(built, subject, sample) as experiment:
            for flip in map(Draw(built.registers, experiment.cycles, subject.seed), of_sample):
                outcome, register = experiment.outcome(flip), built.registers[flip.register]
                place = sample, flip.cycle, register.unit, register.path, flip.word, flip.bit
                done.append(Injection(*place, outcome.kind, outcome.changes_top_answer))
    return done


@contextmanager
def experiment_on(built: Build, subject: Subject, sample: int) -> Iterator[Experiment]:
    """On a core that has just been powered up. Its good run has been held to the reference."""
    program, graph = subject.program, subject.program.graph
    feeds = integers = {name: x[sample : sample + 1] for name, x in subject.feeds.items()}
    if (picture := graph.picture) and feeds[picture.tensor].dtype == np.uint8:
        integers = {picture.tensor: picture.integers(feeds[picture.tensor])}
    of_frames = feeds is not integers and program.on_frames is not None
    with closing(Injector(built, program.config)) as injector:
        experiment = Experiment(injector, program, feeds if of_frames else integers, of_frames)
        expected = reference.evaluate(graph, integers)
        for name, values in experiment.outputs.items():
            if not np.array_equal(values, expected[name], equal_nan=True):
                raise CheckError(f"even without a flip, {name!r} differs from the reference's.")
        yield experiment
