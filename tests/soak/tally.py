"""The operators, formats and schedules that a case exercised, as its compilation shows them."""

from functools import cached_property
from typing import get_type_hints

from cnna.compiler.program import Run
from cnna.hardware import isa
from cnna.hardware.instructions import Compute, Load, Store
from cnna.ops import KINDS


class _Seen:
    def __init__(self, compilation, program, samples):
        self.compilation, self.program, self.samples = compilation, program, samples
        self.graph, self.config = compilation.graph, compilation.config
        self.tiled = [tiled for start in compilation.tiled_starts for tiled in start.jobs]
        self.jobs = [tiled.job for tiled in self.tiled]
        self.working = [job for job in self.jobs if not job.free]
        self.passes = [one for tiled in self.tiled for one in tiled.passes]
        self.rings = compilation.fusion.rings.values()

    @cached_property
    def commands(self):
        """By kind. Those for frames take the place of their twins."""
        found = {}
        for routine in self.compilation.routines:
            for command in self.compilation.on_frames(routine).commands:
                found.setdefault(type(command), []).append(command)
        return found

    def values(self, kind, field):
        return {getattr(command, field) for command in self.commands.get(kind, ())}

    def has_host_layer_between_starts(self):
        on_core = [
            n for n, it in enumerate(self.program.stages) if isinstance(it, Run) and it.code.size
        ]
        between = self.program.stages[min(on_core, default=0) : max(on_core, default=0)]
        return not all(isinstance(stage, Run) for stage in between)


def _operator(kind):
    return lambda s: any(job.layer.kind == kind for job in s.working)


def _field(kind, field, value):
    return lambda s: value in s.values(kind, field)


def _format(holds, word_bits):
    return lambda s: s.working and holds(s.graph.format.bits) and s.config.word_bits == word_bits


def _wide(word_bits):
    return lambda s: (
        s.config.word_bits == word_bits
        and any(s.graph.tensors[job.output].format != s.graph.format for job in s.working)
    )


# The operators, gates, widths and flags come from cnna's own lists, so a new one is missed loudly.
FEATURES = {
    "operators": {
        **{kind: _operator(kind) for kind, layer in KINDS.items() if layer.is_integer},
        "grouped convolution": lambda s: any(
            getattr(t.job.layer, "groups", 1) > 1 and not t.passes[0].whole.lanewise
            for t in s.tiled
        ),
        "depthwise taps": lambda s: max(s.values(Compute, "taps"), default=1) > 1,
        "global pool as pixels": lambda s: any(one.work.stacked for one in s.passes),
        "host layer between starts": _Seen.has_host_layer_between_starts,
        "integer layer on the host": lambda s: any(
            layer.is_integer for layer in s.compilation.partition.on_host
        ),
    },
    "formats": {
        "16 bits": _format(lambda bits: bits == 16, 16),
        "9 to 15 bits": _format(lambda bits: 8 < bits < 16, 16),
        "8 bits": _format(lambda bits: bits == 8, 8),
        "under 8 bits": _format(lambda bits: bits < 8, 8),
        "8 bits or fewer on a 16-bit core": _format(lambda bits: bits <= 8, 16),
        "zero points of results": lambda s: any(p.whole.rescale.zero_point.any() for p in s.passes),
        "one zero point as padding": lambda s: any(s.values(Compute, "pad_value")),
        **{f"wide results on a {bits}-bit core": _wide(bits) for bits in (8, 16)},
        **{
            f"{n}-bit narrow weights": _field(Compute, "weight_bits", n)
            for n in isa.NARROW_WEIGHT_BITS
        },
        **{f"gate {gate.name.lower()}": _field(Store, "gate", gate) for gate in isa.Gate},
    },
    "schedules": {
        "single layer": lambda s: len(s.graph.layers) == len(s.working) == 1,
        "batch": lambda s: s.program.batch > 1,
        "batch that is not full": lambda s: s.samples % s.program.batch,
        "batches back to back": lambda s: s.samples > s.program.batch,
        "several inputs": lambda s: len(s.graph.inputs) > 1,
        "several outputs": lambda s: len({port.tensor for port in s.graph.outputs}) > 1,
        "frames": lambda s: s.program.on_frames,
        "folded input": lambda s: any(job.fold and not job.fold.of_pixels for job in s.jobs),
        "free concatenation or split": lambda s: any(job.free for job in s.jobs),
        "pool in the drain": lambda s: any(job.pool for job in s.jobs),
        "cut rows": lambda s: any(p.tiling.rows < p.work.size[0] for p in s.passes),
        "cut columns": lambda s: any(p.tiling.columns < p.work.size[1] for p in s.passes),
        "cut groups": lambda s: any(len(p.slots) > 1 for p in s.passes),
        "cut planes": lambda s: any(c.planes.start for p in s.passes for c in p.chunks),
        "cut kernel": lambda s: any(p.tiling.kernel != p.work.window.kernel for p in s.passes),
        "whole map on chip": lambda s: any(ring.is_whole for ring in s.rings),
        "results over their residual": lambda s: any(
            it.on_chip
            and it.residual_on_chip
            and len(
                {s.compilation.fusion.rings[at.symbol].first for at in (it.target, it.residual)}
            )
            == 1
            for it in s.commands.get(Store, ())
        ),
        "ring": lambda s: not all(ring.is_whole for ring in s.rings),
        "chain": lambda s: s.compilation.fusion.chains,
        "several starts": lambda s: s.program.starts > 1,
        "paging": lambda s: s.program.fetches and len(s.program.runs) > len(s.compilation.routines),
        "paging in several frames": lambda s: len({each.frame for each in s.program.fetches}) > 1,
        "paging beside maps on chip": lambda s: s.program.fetches and s.rings,
    },
    "instructions' flags": {
        f"{kind.__name__.upper()} {field}": _field(kind, field, True)
        for kind in (Load, Compute, Store)
        for field, hint in get_type_hints(kind).items()
        if hint is bool
    },
}
NAMES = [name for group in FEATURES.values() for name in group]


def features(compilation, program, samples):
    seen = _Seen(compilation, program, samples)
    return frozenset(
        name for group in FEATURES.values() for name, holds in group.items() if holds(seen)
    )
