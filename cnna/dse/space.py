"""The points of a sweep: the user's ranges, and for the rest those that suit the board."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import groupby, product
from typing import Any

from cnna.compiler.partition import partition
from cnna.dse.memory import Memory, bram36, memories
from cnna.dse.plan import CONDITIONS, MAX_POINTS, Plan
from cnna.dse.points import Judge, Point
from cnna.dse.workload import Net
from cnna.errors import CnnaError
from cnna.hardware.boards import Board
from cnna.hardware.capabilities import LATEST, Capability
from cnna.hardware.config import Config, laid_over
from cnna.hardware.settings import as_resolved

Settings = dict[str, Any]

_GIVEN = (*CONDITIONS, "protection")  # every point has the one value of these
_IN_LANES = (2, 4, 8, 16, 32, 64)
_MOST_OUT_LANES = 128
_USUAL_RATIO = 8  # of out_lanes to in_lanes; of the wider arrays only the largest few are tried
_WIDEST_TRIED = 3
_WIDEST_RATIO = 32
# How many times smaller than the largest array the smallest is. Small arrays simulate slowly.
_SPAN_FOR_SPEED, _SPAN_FOR_SIZE = 8, 64
_LOGIC = ("share", "lut", "ff")  # the objectives that taps and the pixel reader add to


def check_values(board: Board, plan: Plan) -> None:
    """Refuse a value that no core on this board can have."""
    for key, values in plan.values.items():
        for value in values:
            errors: list[CnnaError] = []
            for bits, lanes in ((16, 2), (16, 64), (8, 4)):
                width = value if key == "in_lanes" else lanes
                sizes = {"in_lanes": lanes, "out_lanes": width, "activation_kib": 64}
                try:
                    core = _changed(board.plain[bits], sizes | {"weight_ports": 1, key: value})
                except CnnaError as error:
                    errors.append(error)
                else:
                    board.check(core)
                    break
            else:
                raise errors[0]


def with_gating_for(nets: Sequence[Net], board: Board, plan: Plan) -> Board:
    """A core without gates leaves their layers to the host, and its few cycles would win."""
    without = LATEST - {Capability.GATING}
    gated = [
        net.name
        for net in nets
        if any(each.lacking for each in partition(net.graph, without).on_host.values())
    ]
    if not gated:
        return as_resolved(board)
    if 0 in plan.values.get("gating", ()):
        raise CnnaError(
            f"{gated[0]!r} has smooth activations or products, which a core with gating=0 leaves "
            "to the host. Leave that value out."
        )
    defaults, plain = (
        {bits: replace(core, gating=1) for bits, core in cores.items()}
        for cores in (board.defaults, board.plain)
    )
    return replace(board, defaults=defaults, plain=plain)


def make_points(board: Board, plan: Plan, word_sizes: Sequence[int], taps: int = 1) -> list[Point]:
    """Values that do not go together are passed over. The networks have a use for `taps`.

    The cores that the sweep starts from are always there, and the plain ones if the ranges allow.
    """
    conditions: Settings = {key: plan.values[key][0] for key in _GIVEN if key in plan.values}
    plain, defaults = (
        [replace(cores[bits], **conditions) for bits in word_sizes]
        for cores in (board.plain, board.plain if plan.plain else board.defaults)
    )
    judge = Judge(board.chip, plan)
    spaces = [
        (d, memories(d, board, plan), [_arrays(d, judge), *_axes(d, board, plan, taps)])
        for d in defaults
    ]
    count = sum(len(sizes) * math.prod(map(len, axes)) for _, sizes, axes in spaces)
    if count > MAX_POINTS:
        raise CnnaError(
            f"the ranges make {count:,} points, past the limit of {MAX_POINTS:,}. Narrow them."
        )
    points, refusal = {}, None
    for default, sizes, (arrays, *axes) in spaces:
        for array, memory, parts in product(arrays, sizes, product(*axes)):
            settings = {key: value for part in (array, *parts) for key, value in part.items()}
            try:
                point = _with_memory(default, settings, memory, judge)
                points[point.config] = point
            except CnnaError as error:
                refusal = refusal or error
    if not points:
        raise CnnaError(f"no core has these settings together: {refusal}")
    for core in (*plain, *defaults):
        allowed = all(getattr(core, key) in values for key, values in plan.values.items())
        if allowed or core in defaults:
            point = points.setdefault(core, Point(core, candidate=allowed))
            point.default, point.plain = core in defaults, core in plain
    return list(points.values())


def _changed(core: Config, changes: Mapping[str, Any]) -> Config:
    return Config(**laid_over(asdict(core), changes))


def _each(key: str, values: Sequence[float]) -> list[Settings]:
    return [{key: value} for value in values]


def _with_memory(default: Config, settings: Settings, memory: Memory, judge: Judge) -> Point:
    """A point drops what does not fit, of all that the user left open: first the taps, then the
    pixel reader, then the scratchpad."""
    plan, fusions = judge.plan, (1, 0) if memory.fusion is None else (memory.fusion,)
    taps, readers = [settings["depthwise_taps"]], [settings["pixel_reader"]]
    if "depthwise_taps" not in plan.values and not plan.plain:
        taps = sorted({min(taps[0], settings["in_lanes"] // 2), 1}, reverse=True)
    if "pixel_reader" not in plan.values and not plan.plain:
        readers = sorted({readers[0], 0}, reverse=True)
    misfits, refusals = [], []
    for fusion, reader, count in product(fusions, readers, taps):
        chosen = settings | {"fusion": fusion, "depthwise_taps": count, "pixel_reader": reader}
        # Without a scratchpad, the last of the chip's memory is of no use.
        sizes = memory.sizes if fusion else memory.sizes[: (len(memory.sizes) + 1) // 2]
        try:
            point = _largest(default, chosen, sizes, judge)
        except CnnaError as error:
            refusals.append(error)
            continue
        if not judge.lacking(point):
            return point
        misfits.append(point)
    if not misfits:
        raise refusals[0]
    return misfits[0]


def _largest(default: Config, settings: Settings, sizes: Sequence[int], judge: Judge) -> Point:
    """With the largest of these values of `activation_kib` that fits, or else the least."""

    def sized(kib: int) -> Point:
        return _point(default, settings | {"activation_kib": kib}, judge)

    def too_large(kib: int) -> bool:
        with suppress(CnnaError):
            return bool(judge.lacking(sized(kib)))
        return True

    return sized(sizes[bisect(sizes, False, lo=1, key=too_large) - 1])


def _point(default: Config, settings: Settings, judge: Judge) -> Point:
    """Pairing and UltraRAM trade one resource for another, and hardly change the cycles.

    So the resource model chooses among those that the user left open, and only one core is timed.
    """
    plan, open_keys = judge.plan, []
    if not plan.plain:
        # Packing gives as many products as pairing, with fewer adders.
        if settings.get("products_per_dsp", default.products_per_dsp) == 1:
            open_keys.append("pairing")
        if judge.chip.uram:
            open_keys.append("activation_uram")
    open_keys = [key for key in open_keys if key not in settings]
    return judge.leanest(
        Point(_changed(default, settings | dict(zip(open_keys, values, strict=True))))
        for values in product((0, 1), repeat=len(open_keys))
    )


def _axes(default: Config, board: Board, plan: Plan, taps: int) -> list[list[Settings]]:
    """The choices beside the array and the memory. A point takes one from each list."""
    clock = board.chip.max_clock_mhz
    usual_taps = sorted({1, taps}) if plan.objective in _LOGIC else [taps]
    # It saves the host's time, which a sweep does not weigh.
    reader = default.pixel_reader if plan.plain or plan.objective not in _LOGIC else 0
    usual: dict[str, Sequence[float]] = {
        "pixel_reader": [reader],
        "depthwise_taps": [default.depthwise_taps] if plan.plain else usual_taps,
        # A block RAM is at least 512 deep; the 64 go into LUTs.
        "accumulator_pixels": (512, 1024, 2048) if bram36(board, plan) >= 64 else (64, 512, 1024),
        # A slower clock cannot win, so it makes way where pumping doubles the points.
        "clock_mhz": (round(0.8 * clock, 3), clock) if plan.plain else (clock,),
    }
    apart: tuple[str, ...] = (
        "word_bits",
        "in_lanes",
        "out_lanes",
        "pumping",
        "axi_bits",
        "weight_ports",
    )
    apart += ("activation_kib", "fusion", *_GIVEN)
    given = {key: values for key, values in plan.values.items() if key not in apart}
    axes = [_each(key, values) for key, values in (usual | given).items()]
    return [*axes, list(_buses(default, board, plan))]


def _buses(default: Config, board: Board, plan: Plan) -> Iterator[Settings]:
    """A second port for weights can help only the widest bus, and only if the DRAM outruns it."""
    widest = board.ports.axi_bits
    widths = plan.values.get("axi_bits", sorted({max(widest // 2, 32), widest}))
    slowest_mhz = min(plan.values.get("clock_mhz", [board.chip.max_clock_mhz]))
    for bits in widths:
        outrun = bits == max(widths) and default.dram_gbps * 8000 > bits * slowest_mhz
        most = board.chip.weight_ports if outrun else 1
        usual = [default.weight_ports] if plan.plain else range(1, most + 1)
        for ports in plan.values.get("weight_ports", usual):
            yield {"axi_bits": bits, "weight_ports": ports}


def _arrays(default: Config, judge: Judge) -> list[Settings]:
    """Values of `pumping`, `in_lanes` and `out_lanes`."""
    values = judge.plan.values
    every = [
        {"pumping": pumping, "in_lanes": rows, "out_lanes": columns}
        for pumping, rows, columns in product(
            values.get("pumping", [default.pumping] if judge.plan.plain else (0, 1)),
            values.get("in_lanes", _IN_LANES),
            values.get("out_lanes", range(2, _MOST_OUT_LANES + 1)),
        )
    ]
    points = [point for array in every if (point := _leanest(default, array, judge))]
    if not points:
        return every[:1]  # which will say why it is impossible

    def users_part(point: Point) -> list[int]:
        keys = ("pumping", "in_lanes", "out_lanes")
        return [getattr(point.config, key) for key in keys if key in values]

    cores = [point.config for point in points]
    if not {"in_lanes", "out_lanes"} <= values.keys():
        groups = groupby(sorted(points, key=users_part), users_part)
        cores = [core for _, alike in groups for core in _worth_trying(list(alike), judge)]
    kept = {(core.pumping, core.in_lanes, core.out_lanes) for core in cores}
    return [array for array in every if tuple(array.values()) in kept]


def _leanest(default: Config, array: Settings, judge: Judge) -> Point | None:
    """The smallest core with this array, or None if there is none."""
    least = {"activation_kib": 8, "accumulator_pixels": 32, "axi_bits": 32, "weight_ports": 1}
    least |= {"activation_uram": 0, "fusion": 0, "depthwise_taps": 1, "pixel_reader": 0}
    keys = [key for key in ("products_per_dsp", "pairing") if key in judge.plan.values]
    points = []
    for values in product(*(judge.plan.values[key] for key in keys)):
        with suppress(CnnaError):
            points.append(
                _point(default, least | array | dict(zip(keys, values, strict=True)), judge)
            )
    return judge.leanest(points) if points else None


def _worth_trying(points: Sequence[Point], judge: Judge) -> list[Config]:
    fitting = [point.config for point in points if not judge.lacking(point)]
    fitting = fitting or [min((point.config for point in points), key=lambda c: c.multipliers)]
    span = _SPAN_FOR_SPEED if judge.plan.objective == "latency" else _SPAN_FOR_SIZE
    least = max(core.multipliers for core in fitting) / span
    cores: list[Config] = []
    for (pumping, rows), alike in groupby(fitting, lambda core: (core.pumping, core.in_lanes)):
        largest = max(c.in_lanes * c.out_lanes for c in fitting if c.pumping == pumping)
        large = [core for core in alike if core.multipliers >= least]
        cores += [core for core in large if core.out_lanes <= rows * _USUAL_RATIO]
        if largest <= rows**2 * _WIDEST_RATIO:
            cores += large[-_WIDEST_TRIED:]
    return cores or fitting[-1:]
