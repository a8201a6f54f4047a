"""Random programs: legal by docs/internals/instructions.md, but unlike what the compiler writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cnna.compiler.constants import channel_records, segment_records
from cnna.compiler.layout import value_type
from cnna.graph import Rescale, lookup
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.isa import Opcode
from cnna.integers import ceil_div
from cnna.runtime import control
from cnna.runtime.devices import Device

from .hazards import Scratchpad, Stores  # the tests import this package as sim.benches

REPORT_BYTES = 64  # at the image's start; what goes there differs from core to core
_NOISE_BYTES = 16384
_DEADLINE_CYCLES = 30_000


@dataclass
class Program:
    """Addresses are offsets in `image`, the memory before the run."""

    instructions: list[dict[str, int]]
    image: np.ndarray

    def linked(self, base: int) -> np.ndarray:
        """The instructions' bytes, for an image at this address."""
        code = b"".join(_linked(fields, base) for fields in self.instructions)
        return np.frombuffer(code, np.uint8)

    def run(self, device: Device, progress: Callable[[], None] | None = None) -> np.ndarray:
        """The memory after the run."""
        data = control.filled(device, self.image)
        code = control.filled(device, self.linked(data.address))
        try:
            control.execute(device, code, _DEADLINE_CYCLES, progress)
            return data.array.copy()
        finally:
            code.free()
            data.free()


def _linked(fields: dict[str, int], base: int) -> bytes:
    record = isa.INSTRUCTIONS.get(fields["opcode"], isa.FENCE)  # type: ignore[call-overload]
    addresses = {field.name for field in record.fields if field.kind is isa.Kind.ADDRESS}
    if fields.get("on_chip"):
        addresses -= {"source", "target"}
    if fields.get("residual_on_chip"):
        addresses.remove("residual")
    return record.pack(**{k: int(v) + base * (k in addresses) for k, v in fields.items()})


def random_program(
    config: Config, seed: int, tiles: int = 10, *, flood: bool = False, pixel_share: float = 0.25
) -> Program:
    """A `flood` has no fences, and much traffic for little arithmetic, so it fills the queues."""
    writer = _Writer(config, np.random.default_rng(seed), flood, pixel_share)
    for left in reversed(range(tiles)):
        writer.tile(last=not left)
    return writer.program()


def taps_after_other_work(config: Config, seed: int) -> Program:
    """Two long tiles with nothing to keep them apart, of which the second has the most taps."""
    writer = _Writer(config, np.random.default_rng(seed), flood=True)
    writer.load()
    writer.load()
    columns = config.accumulator_pixels - config.accumulator_pixels % config.pixels_per_cycle
    shape = {"groups": 1, "rows": 1, "columns": columns}
    for taps in (1, config.block_taps):
        terms = writer.compute(
            shape, taps, clear=True, finish=True, diagonal=taps > 1, maximum=False
        )
        sums = _Sums(1, 1, columns, 1, columns - taps + 1, taps > 1, writer.typical_sum(terms))
        writer.store(sums, visible=True)
    return writer.program()


def stores_then_marks(config: Config, seed: int, beats: int, marks: int) -> Program:
    """One slot is stored until this many beats have gone to DRAM. Nothing waits for them."""
    writer = _Writer(config, np.random.default_rng(seed), flood=True)
    columns = config.accumulator_pixels - config.accumulator_pixels % config.pixels_per_cycle
    shape = {"groups": 1, "rows": 1, "columns": columns}
    terms = writer.compute(shape, 1, clear=True, finish=True, diagonal=True, maximum=False)
    words = beats * config.map_port_bits // (8 * config.word_bytes)
    for left in range(words, 0, -columns):
        sums = _Sums(1, 1, columns, 1, min(left, columns), True, writer.typical_sum(terms))
        writer.store(sums, keep=left > columns, visible=True)
        writer.result_ends.clear()
        writer.instructions[-1]["after"] = 0
    for _ in range(marks):
        writer.add(Opcode.MARK, target=0)
    return writer.program()


def unstored_tiles(config: Config, seed: int, tiles: int, loads: int) -> Program:
    """Short tiles that stay in the accumulators, and then LOADs that nothing uses."""
    writer = _Writer(config, np.random.default_rng(seed), flood=True)
    shape = {"groups": 1, "rows": 1, "columns": config.pixels_per_cycle}
    for _ in range(tiles):
        writer.compute(shape, 1, clear=True, finish=True, diagonal=True, maximum=False)
    while len(writer.slots) < loads:
        writer.load()
    return writer.program()


@dataclass(frozen=True)
class _Sums:
    """What an accumulator slot holds. Taps leave the last sums of each group undefined."""

    groups: int
    rows: int
    columns: int
    defined_rows: int
    defined_columns: int
    narrow: bool
    typical: float


class _Writer:
    def __init__(
        self, config: Config, rng: np.random.Generator, flood: bool, pixel_share: float = 0.25
    ) -> None:
        self.config, self.rng, self.flood = config, rng, flood
        self.pixel_share = pixel_share  # of the LOADs, if the core reads pixels
        self.instructions: list[dict[str, int]] = []
        self.image = bytearray(rng.bytes(REPORT_BYTES + _NOISE_BYTES))
        self.slots: list[tuple[int, int, int, int]] = []  # pad words, planes, rows and columns
        self.last_result_end: int | None = None
        self.has_table = self.has_levels = False
        self.dram, self.chip = Stores(rng), Scratchpad(rng, config.scratchpad_words)
        self.result_ends: list[int] = []  # of each STORE to DRAM
        self.uncopied: list[list[int]] = []  # for each slot, what a STORE must not overwrite yet

    def program(self) -> Program:
        return Program(self.instructions, np.frombuffer(bytes(self.image), np.uint8))

    def typical_sum(self, products: float) -> float:
        return products**0.5 * (1 << self.config.word_bits - 1) ** 2 / 3

    def upto(self, most: int) -> int:
        """From 1 to `most`. The ends are where the faults are, so they come up most."""
        return int(self.rng.choice([1, most, *self.rng.integers(1, most + 1, 2)]))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def fuses(self, probability: float) -> bool:
        return bool(self.config.fusion) and self.chance(probability)

    def add(self, opcode: Opcode, **fields: Any) -> None:
        self.instructions.append({"opcode": opcode, **fields})

    def place(self, data: bytes, port_bits: int) -> int:
        """After a guard of noise, and no better aligned than the port needs."""
        beat = port_bits // 8
        self.image += self.rng.bytes(-len(self.image) % beat + beat * self.upto(40))
        self.image += data
        return len(self.image) - len(data)

    def box(
        self, planes: int, rows: int, columns: int, *, whole_words: bool = False
    ) -> tuple[dict[str, int], int]:
        """Fields for a box with gaps between its rows and planes, and the bytes that it spans."""
        beat, row_bytes = self.config.map_port_bits // 8, columns * self.config.word_bytes
        if whole_words:  # as rings need, and mostly dense, so that they leave no undefined words
            row_stride = row_bytes + self.config.word_bytes * self.chance(0.2)
        else:
            row_stride = row_bytes + beat * (self.upto(4) - 1)
        plane_stride = rows * row_stride + beat * (self.upto(4) - 1)
        fields = {"planes": planes, "rows": rows, "columns": columns}
        fields |= {"row_stride": row_stride, "plane_stride": plane_stride}
        return fields, (planes - 1) * plane_stride + (rows - 1) * row_stride + row_bytes

    def source(self, span: int) -> int:
        """Somewhere to read: noise, or the newest results, which takes a fence."""
        if self.last_result_end and not self.flood and self.chance(0.6):
            self.fence()
            end, self.last_result_end = self.last_result_end, None
            return end - span
        return self.noise(span)

    def noise(self, span: int) -> int:
        beat = self.config.map_port_bits // 8
        return REPORT_BYTES + beat * int(self.rng.integers((_NOISE_BYTES - span) // beat + 1))

    def fence(self) -> None:
        for _ in range(self.upto(2) if self.chance(0.9) else 20):
            opcode = Opcode.QUERY if self.chance(0.1) else Opcode.FENCE
            self.add(opcode, **({"log": self.chance(0.2)} if opcode == Opcode.FENCE else {}))
            self.instructions[-1]["target"] = 0
        self.dram.fence()
        self.chip.fence()

    def dram_box(self, reader: Opcode, span: int) -> tuple[int, int]:
        """Its address and its `after`. With fusion, recent results take a wait and no fence."""
        if not self.fuses(0.85):
            return self.source(span), 0
        if self.result_ends and self.chance(0.7):
            store = len(self.result_ends) + 1 - self.upto(min(2, len(self.result_ends)))
            return self.result_ends[store - 1] - span, self.dram.after(reader, store)
        return self.noise(span), self.dram.after(reader, 0)

    def extremes(self, span: int) -> int:
        peak = 1 << self.config.word_bits - 1
        values = self.rng.choice([-peak, -peak, peak - 1], span * 8 // self.config.word_bits)
        data = values.astype(value_type(self.config)).tobytes()
        return self.place(data, self.config.map_port_bits)

    def load_pixels(self) -> None:
        config, beat = self.config, self.config.map_port_bits // 8
        rows, step = self.upto(5), self.upto(4 if self.chance(0.8) else isa.LONGEST_PIXEL_STEP)
        columns, skip = self.upto(min(config.slot_words // rows, 12)), self.upto(beat) - 1
        pixels = config.lead_pixels + (columns - 1) * step
        row_beats = ceil_div(skip + pixels * isa.PIXEL_BYTES, beat)
        row_stride = beat * self.upto(row_beats + 2)
        fields = {f"pad_{n}": value for n, value in enumerate(self.zero_points(isa.PIXEL_BYTES))}
        if not self.has_levels or self.chance(0.2):
            size = isa.LEVELS * isa.PIXEL_BYTES * config.word_bits // 8
            fields |= {"load_levels": True, "padding": self.noise(size)}
            self.has_levels = True
        source, after = self.dram_box(Opcode.LOAD, (rows - 1) * row_stride + row_beats * beat)
        for start, size, count in (("x", "width", pixels), ("y", "height", rows)):
            before, beyond = ((self.upto(3) - 1) * self.chance(0.5) for _ in range(2))
            fields |= {start: -before, size: max(count - before - beyond, 0)}
        fields |= {"rows": rows, "columns": columns, "row_stride": row_stride, "step": step}
        fields |= {"pixels": True, "row_beats": row_beats, "skip": skip}
        self.add(Opcode.LOAD, source=source, after=after, **fields)
        self.slots.append((0, 1, rows, columns))
        self.uncopied.append([])

    def load(self) -> None:
        if self.config.window_pixels and self.chance(self.pixel_share):
            self.load_pixels()
            return
        planes = self.upto(3)
        pad_words = planes * self.chance(0.5)
        words = min(self.config.slot_words, 160) - pad_words
        rows = self.upto(min(7, words // planes))
        most = words // (planes * rows)
        columns = most if self.flood or self.chance(0.15) else self.upto(min(most, 9))
        fields, span = self.box(planes, rows, columns)
        if pad_words:
            somewhere = self.noise if self.fuses(0.8) else self.source
            fields |= {"pad_words": True, "padding": somewhere(planes * self.config.word_bytes)}
        rings = self.chip.source((planes, rows, columns)) if self.fuses(0.6) else None
        if rings:
            if not self.flood and self.chance(0.2):
                self.fence()
            fields |= {"on_chip": True, "row_stride": rings.row_words * self.config.word_bytes}
            source, after = rings.place, self.chip.after_writers(Opcode.LOAD, rings)
        elif self.config.block_taps > 1 and self.chance(0.15):
            source, after = self.extremes(span), 0
        else:
            source, after = self.dram_box(Opcode.LOAD, span)
        self.add(Opcode.LOAD, source=source, after=after, **fields)
        self.slots.append((pad_words, planes, rows, columns))
        self.uncopied.append(rings.indices if rings else [])

    def tile(self, *, last: bool) -> None:
        """Some COMPUTEs into one accumulator slot, and its STOREs. The `last` ends in DRAM."""
        maximum = not self.flood and self.chance(0.2)
        narrow = maximum or (not self.flood and self.chance(0.25))
        groups = self.upto(3)
        pixels = min(self.config.accumulator_pixels, 48) // groups
        pixels -= pixels % self.config.pixels_per_cycle
        rows = self.upto(min(5, pixels))
        columns = pixels // rows
        if not self.flood:
            columns = self.upto(columns if self.chance(0.3) else min(columns, 4))
        taps = 1
        if self.config.block_taps > 1 and not maximum and self.chance(0.4):
            taps, narrow = self.upto(min(self.config.block_taps, pixels // rows)), True
            columns = min(columns + taps - 1, pixels // rows)
        chunks, terms = 1 if self.flood else self.upto(3), 0.0
        for chunk in range(chunks):
            terms += self.compute(
                {"groups": groups, "rows": rows, "columns": columns},
                taps,
                clear=chunk == 0,
                finish=chunk == chunks - 1,
                diagonal=maximum or (narrow and (chunk == 0 or self.chance(0.7))),
                maximum=maximum,
            )
        typical = 1 << self.config.word_bits - 1 if maximum else self.typical_sum(terms)
        sums = _Sums(groups, rows, columns, rows, columns - taps + 1, narrow, typical)
        if rows > 1 and taps > 1 and self.chance(0.3):  # those that run on into the next row
            sums = replace(sums, defined_rows=rows - 1, defined_columns=columns)
        while self.chance(0.2):
            self.store(sums, upper=True)
        while self.fuses(0.3):
            self.store(sums, keep=True)
        self.store(sums, visible=last)
        while self.fuses(0.3):
            self.add(Opcode.MARK, target=0)

    def compute(self, shape: dict[str, int], most_taps: int, **flags: bool) -> float:
        """Returns how many products of whole words each sum is worth."""
        while not self.slots or (len(self.slots) == 1 and self.chance(0.3)):
            self.load()
        pad_words, loaded_planes, height, width = self.slots[0]
        free = self.flood or self.chance(0.7)
        self.uncopied[0] = []
        if free:
            del self.slots[0], self.uncopied[0]
        planes = self.upto(min(2, loaded_planes))
        kernel = (1, self.upto(2)) if self.flood else (self.upto(2), self.upto(3))
        stride_y, stride_x, dilation_y, dilation_x = (self.upto(2) for _ in range(4))
        y, x = (int(start) for start in self.rng.choice([-2, -1, 0, 0, 0, 1], 2))
        hold = flags["maximum"] or self.chance(0.15)
        taps = most_taps if flags["diagonal"] and not hold else 1
        if taps > 1 and not flags["clear"]:
            taps = self.upto(taps)
        blocks = planes * math.prod(kernel)
        word_bits = self.config.word_bits
        bits = word_bits if flags["diagonal"] else min(int(self.rng.choice([4, 8, 16])), word_bits)
        weights = self.weights(1 if hold else shape["groups"] * blocks * taps, bits, flags)
        groups_move = shape["groups"] + planes - 1 <= loaded_planes
        self.add(
            Opcode.COMPUTE,
            **shape,
            **flags,
            free=free,
            hold=hold,
            planes=planes,
            kernel_rows=kernel[0],
            kernel_columns=kernel[1],
            weights=self.place(weights, self.config.weight_port_bits),
            weight_beats=len(weights) * 8 // self.config.strip_bits,
            start=pad_words + y * width + x,
            row_step=stride_y * width,
            kernel_row_step=dilation_y * width,
            plane_step=height * width,
            group_step=height * width * groups_move,
            x=x,
            y=y,
            stride_x=stride_x,
            stride_y=stride_y,
            dilation_x=dilation_x,
            dilation_y=dilation_y,
            width=width - self.chance(0.1),
            height=height - self.chance(0.1),
            pad_value=self.zero_points(1)[0],
            pad_words=pad_words > 0 and (groups_move or not flags["diagonal"]) and self.chance(0.8),
            weight_bits=bits % word_bits,
            taps=taps,
        )
        products = blocks * (taps if flags["diagonal"] else self.config.in_lanes)
        return products * 4.0 ** (bits - word_bits)

    def zero_points(self, count: int) -> np.ndarray:
        return self.rng.integers(-170, 170, count).clip(-128, 127) * self.chance(0.7)

    def weights(self, blocks: int, bits: int, flags: dict[str, bool]) -> bytes:
        config = self.config
        if bits < config.word_bits:
            beats = ceil_div(config.in_lanes * config.out_lanes * bits, config.strip_bits)
            return self.rng.bytes(blocks * beats * config.strip_bits // 8)
        strip = config.strip_bits // config.word_bits
        lanes = config.in_lanes
        size = ceil_div(lanes, strip) * strip if flags["diagonal"] else lanes * config.out_lanes
        highest = (1 << config.word_bits - 1) - 1
        values = self.rng.integers(-highest, highest + 1, blocks * size)
        if flags["maximum"]:
            values[:] = 1
        elif self.chance(0.1):
            values = np.sign(values) * highest
        return values.astype(value_type(config)).tobytes()

    def store(
        self, sums: _Sums, *, upper: bool = False, keep: bool = False, visible: bool = False
    ) -> None:
        config, rows, columns = self.config, sums.defined_rows, sums.defined_columns
        per_group = 1 if sums.narrow else config.out_lanes // config.in_lanes
        planes = (sums.groups - 1) * per_group + self.upto(per_group)
        residual = self.chance(0.4)
        pool = (1, 1)
        if not residual and not self.flood:
            pool = (self.upto(min(3, rows)), self.upto(min(3, columns)))
        shape = (planes, rows // pool[0], columns // pool[1])
        fields, span = self.box(*shape, whole_words=self.fuses(0.9))
        row_words, odd_bytes = divmod(fields["row_stride"], config.word_bytes)
        busy = {word for words in self.uncopied for word in words}
        rings = None
        if residual and not odd_bytes and self.fuses(0.7):
            rings = self.chip.source(shape, row_words)
        if rings:
            if not self.flood and self.chance(0.2):
                self.fence()
            fields |= {"residual_on_chip": True, "residual": rings.place}
            fields["after"] = self.chip.after_writers(Opcode.STORE, rings)
            busy.update(rings.indices)
        elif residual:
            fields["residual"], fields["after"] = self.dram_box(Opcode.STORE, span)
        gate = self.gate(residual)
        bits = isa.RESULT_BITS if upper or self.chance(0.1) else config.word_bits
        rescale = self.rescale(planes * config.in_lanes, sums.typical, bits)
        if gate is not isa.Gate.NONE:
            rescale = self.gated(rescale, gate)
        if rescale.lookup and (not self.has_table or self.chance(0.5)):
            segments = segment_records(rescale.lookup.table).tobytes()
            fields |= {"load_table": True, "segments": self.place(segments, config.map_port_bits)}
            self.has_table = True
        channels = self.place(channel_records(rescale, config).tobytes(), config.map_port_bits)
        on_chip = not visible and not odd_bytes and self.fuses(0.55)
        if rings := self.chip.target(shape, row_words, busy) if on_chip else None:
            target = rings.place
            self.chip.write(rings)
        else:
            target = self.place(self.rng.bytes(span), config.map_port_bits)
            self.last_result_end = target + span
            self.result_ends.append(target + span)
            self.dram.count += 1
        self.add(
            Opcode.STORE,
            **fields,
            on_chip=bool(rings),
            keep=keep,
            narrow=sums.narrow,
            add_residual=residual,
            gate=gate,
            upper=upper,
            target=target,
            channels=channels,
            pool_rows=pool[0],
            pool_columns=pool[1],
            pool_row_step=sums.columns,
            row_step=sums.columns * pool[0],
            group_step=config.accumulators_for(sums.rows * sums.columns),
            low=rescale.low,
            high=rescale.high,
        )

    def rescale(self, channels: int, typical: float, bits: int) -> Rescale:
        """For sums of about `typical`: most results fill `bits` bits, and some saturate."""
        peak = 1 << bits - 1

        def around_zero(size: float) -> np.ndarray:
            return self.rng.integers(-int(size), int(size) + 1, channels)

        limits = sorted(self.rng.integers(-peak, peak, 2))
        low, high = map(int, limits if self.chance(0.2) else (-peak, peak - 1))
        return Rescale(
            bias=around_zero(typical / 2),
            residual_multiplier=around_zero(max(1, typical / 2 ** (self.config.word_bits - 1))),
            multiplier=around_zero(32767),
            negative_multiplier=around_zero(32767),
            shift=round(math.log2(typical * 32767 / peak)) + 1 + around_zero(1),
            low=low,
            high=high,
            zero_point=self.zero_points(channels),
        )

    def gate(self, residual: bool) -> isa.Gate:
        kinds = [kind for kind in isa.Gate if residual or kind is not isa.Gate.PRODUCT]
        return kinds[self.rng.integers(len(kinds))] if self.chance(0.5) else isa.Gate.NONE

    def gated(self, rescale: Rescale, gate: isa.Gate) -> Rescale:
        """The rescale's results become about as wide as the table, or as a gate undoes."""
        bits, count = self.config.word_bits, len(rescale)
        wider = 3 if gate is isa.Gate.GATED else lookup.PRODUCT_SHIFT + 1 - bits
        shift = np.maximum(rescale.shift - wider, 0)
        rescale = replace(rescale, shift=shift, negative_multiplier=rescale.multiplier)
        if gate is isa.Gate.PRODUCT:
            return replace(rescale, multiplies=True, residual_zero_point=self.zero_points(count))
        steepest = 1 << lookup.SLOPE_BITS - 1
        slopes = self.rng.integers(-steepest, steepest, lookup.SEGMENTS + 1)
        table = np.clip(np.cumsum(slopes), -32768, 32767).astype(np.int16)
        if gate is isa.Gate.GATED:
            most, exponent = 32767, self.rng.integers(2, 5, count) - (bits == 8) * 2
        else:
            most, exponent = min(1 << bits + 2, 32767), self.rng.integers(0, 1 + (bits > 8), count)
        multiplier = self.rng.integers(-most, most + 1, count)
        own = lookup.Lookup(table, gate is isa.Gate.GATED, multiplier, exponent)
        return replace(rescale, lookup=own)
