"""Stage 3: which jobs run as chains, in what bands, and which maps stay on chip.

The search goes through each start's jobs in order. At each, it knows the fastest way there for
every set of maps that the scratchpad might hold, and it goes on by one job or by a chain.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, groupby
from typing import NamedTuple

from cnna.compiler import scratchpad, tiling
from cnna.compiler.chains import Chain, chains_ending_at
from cnna.compiler.layout import View
from cnna.compiler.lives import lives
from cnna.compiler.maps import Maps
from cnna.compiler.schedule import Job, Schedule, Start
from cnna.compiler.scratchpad import Ring, Tenancy
from cnna.costs.formula import Work
from cnna.costs.units import UnitCosts
from cnna.graph.lookup import SEGMENTS
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div

_MOST_PLANS = 12  # that the search keeps at each job, beside the one with an empty scratchpad
_MOST_CHOICES = 3  # of the maps that a chain leaves behind, so many may stay on chip
_SMALLEST_CHAIN = 0.25  # of the scratchpad: inner maps that take less together stay whole
_CHAIN_MARGIN = 1.02  # on a chain's cycles, since the formula takes all its bands to be alike
_SHRINKING = 0.93  # of the room that the search counts on, each time that its maps cannot be packed


class Bands(NamedTuple):
    """A chain, with `rows` of its last job's output in each band."""

    chain: Chain
    rows: int

    @property
    def in_sample(self) -> int:
        return ceil_div(self.chain.height, self.rows)


@dataclass(frozen=True)
class Fusion:
    """`rings` has the place of every map that stays on chip, whole or as a few rows."""

    chains: tuple[Bands, ...] = ()
    rings: Mapping[Symbol, Ring] = field(default_factory=dict, repr=False)


def fuse(plan: Schedule, maps: Maps, page_bytes: int | None = None) -> Fusion:
    """With `page_bytes`, the scratchpad is empty again before more weights than that are needed."""
    starts = [
        [job for job in start.jobs if not job.free]
        for start in plan.order
        if isinstance(start, Start)
    ]
    alive = [lives(maps.of_job(job).symbols for job in jobs) for jobs in starts]
    # The core keeps nothing from one start to the next, and the host cannot reach the scratchpad.
    uses = Counter(symbol for each in alive for symbol in each)
    uses.update(maps.view(name).symbol for name in plan.uploaded | plan.downloaded)
    chains: list[Bands] = []
    rings: dict[Symbol, Ring] = {}
    for jobs, each in zip(starts, alive, strict=True):
        private = {symbol: life for symbol, life in each.items() if uses[symbol] == 1}
        search = _Search(jobs, private, maps, page_bytes)
        for found in search.fusions(range(len(jobs)), maps.config.scratchpad_words):
            chains += found.chains
            rings.update(found.rings)
    return Fusion(tuple(chains), rings)


class _Move(NamedTuple):
    """One job, or a chain. `kept` are the maps that it begins, and that stay on chip whole."""

    jobs: range
    bands: Bands | None
    kept: tuple[Symbol, ...]


class _Plan(NamedTuple):
    """`weight_bytes` are those of the jobs since the scratchpad was last empty."""

    cycles: float = 0
    weight_bytes: int = 0
    last: tuple[_Plan, _Move] | None = None

    def moves(self) -> list[_Move]:
        plan, backwards = self, []
        while plan.last:
            plan, move = plan.last
            backwards.append(move)
        return backwards[::-1]


class _Search:
    def __init__(
        self, jobs: list[Job], private: dict[Symbol, range], maps: Maps, page_bytes: int | None
    ) -> None:
        self._jobs, self._private, self._maps, self._page_bytes = jobs, private, maps, page_bytes
        self._costs = _JobCosts(maps)
        self._wholes = {view.symbol: view for view in (maps.whole(job.output) for job in jobs)}
        self._targets = [maps.of_job(job).target.symbol for job in jobs]
        self._chains: defaultdict[int, list[Chain]] = defaultdict(list)  # by their first jobs
        least_words = _SMALLEST_CHAIN * maps.config.scratchpad_words / maps.batch
        for stop in range(1, len(jobs) + 1):
            for chain in chains_ending_at(stop, jobs, maps, private):
                if chain.sample_words > least_words:
                    self._chains[stop - len(chain.links)].append(chain)

    def fusions(self, jobs: range, room: int) -> Iterator[Fusion]:
        """Where its maps cannot be packed for the gaps between them, a stretch gets less room."""
        for moves in self._stretches(self._fastest(jobs, room).moves()):
            rings = scratchpad.packed(self._tenancies(moves), self._maps.config.scratchpad_words)
            if rings is None:
                stretch = range(moves[0].jobs.start, moves[-1].jobs.stop)
                yield from self.fusions(stretch, int(room * _SHRINKING))
            else:
                yield Fusion(tuple(move.bands for move in moves if move.bands), rings)

    def _stretches(self, moves: Sequence[_Move]) -> Iterator[list[_Move]]:
        """From one time at which the scratchpad is empty to the next."""
        stretch, stop = [], 0
        for move in moves:
            stretch.append(move)
            stop = max(stop, move.jobs.stop, *(self._private[symbol].stop for symbol in move.kept))
            if stop == move.jobs.stop:
                yield stretch
                stretch = []

    def _fastest(self, jobs: range, room: int) -> _Plan:
        empty: frozenset[Symbol] = frozenset()
        plans: defaultdict[int, dict[frozenset[Symbol], _Plan]] = defaultdict(dict)
        plans[jobs.start][empty] = _Plan()
        for position in jobs:
            here = plans.pop(position)
            best = sorted(here, key=lambda held: here[held].cycles)[:_MOST_PLANS]
            for held in dict.fromkeys([*best, empty]):
                for move in self._moves(position, held, room - sum(map(self._words, held))):
                    on_chip = held.union(move.kept)
                    left = frozenset(s for s in on_chip if self._private[s].stop > move.jobs.stop)
                    plan, there = self._after(here[held], move, on_chip), plans[move.jobs.stop]
                    if plan and (left not in there or plan.cycles < there[left].cycles):
                        there[left] = plan if left else plan._replace(weight_bytes=0)
        return plans[jobs.stop][empty]

    def _moves(self, position: int, held: frozenset[Symbol], free: int) -> Iterator[_Move]:
        one = range(position, position + 1)
        yield _Move(one, None, ())
        for symbol in self._begun(one):
            if self._words(symbol) <= free or self._overwritten(position) in held:
                yield _Move(one, None, (symbol,))
        for chain in self._chains[position]:
            jobs = range(position, position + len(chain.links))
            choices = [s for s in self._begun(jobs) if s not in chain.rings][-_MOST_CHOICES:]
            for count in range(len(choices) + 1):
                for kept in combinations(choices, count):
                    rows = chain.band_within(free - sum(map(self._words, kept)))
                    if 0 < rows < chain.height * self._maps.batch:  # else whole maps do as well
                        yield _Move(jobs, Bands(chain, rows), kept)

    def _after(self, plan: _Plan, move: _Move, on_chip: frozenset[Symbol]) -> _Plan | None:
        """Or None, if the weights that go with the scratchpad's contents are more than a page."""
        weight_bytes = 0
        if self._page_bytes and (on_chip or move.bands):
            jobs = self._jobs[move.jobs.start : move.jobs.stop]
            weight_bytes = plan.weight_bytes + sum(map(self._costs.weight_bytes, jobs))
            if weight_bytes > self._page_bytes:
                return None
        if move.bands:
            rings = move.bands.chain.rings
            cycles = _CHAIN_MARGIN * self._costs.of_chain(move.bands, on_chip.union(rings))
        else:
            cycles = self._costs.of_job(self._jobs[move.jobs.start], on_chip)
        return _Plan(plan.cycles + cycles, weight_bytes, (plan, move))

    def _begun(self, jobs: range) -> list[Symbol]:
        """The maps that may stay on chip, and that one of these jobs is the first to write."""
        targets = ((self._targets[n], n) for n in jobs)
        return [s for s, n in targets if s in self._private and self._private[s].start == n]

    def _words(self, symbol: Symbol) -> int:
        return symbol.size // self._maps.config.word_bytes

    def _overwritten(self, position: int) -> Symbol | None:
        """The job's residual, if its results can take that one's place, word for word."""
        job, target = self._jobs[position], self._targets[position]
        passes = self._maps.passes(job, False)
        if (residual := passes[0].residual) is None:
            return None
        symbol, life = residual.symbol, self._private.get(residual.symbol, range(0))
        own_map = self._maps.of_job(job).target.planes == self._wholes[target].planes
        read = any(source.symbol is symbol for one in passes for source in one.sources)
        fits = life.stop == position + 1 and symbol.size == target.size and own_map
        return symbol if fits and not read else None

    def _tenancies(self, moves: Sequence[_Move]) -> list[Tenancy]:
        """A chain's jobs take turns, so whatever one of them touches is alive throughout."""
        spans = {position: move.jobs for move in moves for position in move.jobs}
        found: dict[Symbol, Tenancy] = {}
        for jobs, bands, kept in moves:
            for symbol in kept:
                whole, stop = self._wholes[symbol], spans[self._private[symbol][-1]].stop
                maps: tuple[View, ...] = (whole,)
                first, earlier = jobs.start, None if bands else self._overwritten(jobs.start)
                if earlier and earlier in found:
                    taken_over = found.pop(earlier)
                    maps, first = (*taken_over.maps, whole), taken_over.life.start
                words = whole.plane_pitch // whole.word_bytes
                found[symbol] = Tenancy(maps, words, range(first, stop))
            if bands:
                for symbol, ring in bands.chain.rings.items():
                    found[symbol] = Tenancy((ring.whole,), ring.words(bands.rows), jobs)
        return list(found.values())


class _JobCosts:
    """The formula's cycles for jobs, with the maps in `on_chip` there and the others in DRAM."""

    def __init__(self, maps: Maps) -> None:
        self._maps, self._config = maps, maps.config
        self._turn = UnitCosts(maps.config).turn_cycles
        self._symbols, self._works = cache(self._symbols_of), cache(self._works_of)
        self._cycles, self._switches = cache(self._cycles_of), cache(self._table_switches)
        self.weight_bytes = cache(self._weight_bytes)

    def of_job(self, job: Job, on_chip: frozenset[Symbol]) -> float:
        return self._cycles(job, on_chip & self._symbols(job), 0, 0)

    def of_chain(self, bands: Bands, on_chip: frozenset[Symbol]) -> float:
        count = bands.in_sample * self._maps.batch
        each_band = len(bands.chain.links) * self._turn + self._switches(bands.chain) * SEGMENTS
        return count * each_band + sum(
            self._cycles(job, on_chip & self._symbols(job), pace.scale * bands.rows, count)
            for job, _, pace in bands.chain.links
        )

    def _symbols_of(self, job: Job) -> frozenset[Symbol]:
        return frozenset(self._maps.of_job(job).symbols)

    def _works_of(self, job: Job, on_chip: frozenset[Symbol], banded: bool) -> Counter[Work]:
        return Counter(one.work(job.weight_bits, on_chip) for one in self._maps.passes(job, banded))

    def _cycles_of(self, job: Job, on_chip: frozenset[Symbol], rows: int, bands: int) -> float:
        works, config = self._works(job, on_chip, bands > 0).items(), self._config
        if bands:
            return sum(n * tiling.cycles_in_bands(work, config, rows, bands) for work, n in works)
        to_dram = self._maps.of_job(job).target.symbol not in on_chip
        latency = to_dram * 2 * config.dram_latency_cycles
        return latency + sum(n * tiling.choose(work, config)[1] for work, n in works)

    def _table_switches(self, chain: Chain) -> int:
        """In each band. The drain holds one table, and takes a cycle for each of its segments."""
        lookups = (self._maps.passes(link.job, True)[0].rescale.lookup for link in chain.links)
        tables = [table for table, _ in groupby(each.table.tobytes() for each in lookups if each)]
        stays_for_next_band = bool(tables) and tables[0] == tables[-1]
        return len(tables) - stays_for_next_band

    def _weight_bytes(self, job: Job) -> int:
        works = self._works(job, frozenset(), False).items()
        return sum(n * work.weight_bytes(self._config) for work, n in works)
