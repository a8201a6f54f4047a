"""The instruction set and the records that the core reads and writes, defined once.

generate.py writes this and registers.py out for rtl/, hls/, the compiler and the manual.
Fields are packed from bit 0 upwards in the order given; memory is little-endian.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property

from cnna.graph import lookup
from cnna.graph.fixed import ZERO_POINT_BITS

INSTRUCTION_BYTES = 64
ADDRESS_BITS = 40
MAGIC = int.from_bytes(b"cnna", "little")
VERSION = 2
# A weight block occupies the array at least this long: the accumulators' read-to-write loop.
MIN_BLOCK_CYCLES = 5
RESULT_BITS = 16  # what a STORE clamps to, whatever the word size
NARROW_WEIGHT_BITS = (4, 8)
MOST_TAPS = 8  # in one block of lane-wise work
PIXEL_BYTES, LEVELS = 3, 256  # of a camera's packed pixel, and of each of its bytes
LONGEST_PIXEL_STEP = 16
FURTHEST_WAIT = 15  # the most STOREs that an `after` counts back


class Opcode(IntEnum):
    """Zero is no instruction, so a run into blank memory stops."""

    LOAD = 1
    COMPUTE = 2
    STORE = 3
    FENCE = 4
    QUERY = 5
    MARK = 6


class Gate(IntEnum):
    """What a STORE does to a rescaled sum before it clamps it."""

    NONE = 0
    GATED = 1
    DIRECT = 2
    PRODUCT = 3


class Kind(Enum):
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    COUNT = "count"  # stored less one, so that no loop can be empty
    WRAPPING = "wrapping"  # only its value modulo 2**bits matters
    ADDRESS = "address"  # 64 bits on a 64-bit boundary, so the driver can add a base to it


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    kind: Kind
    meaning: str

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value that the field takes."""
        span = 1 << self.bits
        if self.kind is Kind.SIGNED:
            return -span // 2, span // 2 - 1
        if self.kind is Kind.WRAPPING:
            return -(1 << 63), 1 << 63
        return (1, span) if self.kind is Kind.COUNT else (0, span - 1)


@dataclass(frozen=True)
class Record:
    """A packed structure. An instruction is a record that starts with its opcode."""

    name: str
    size: int
    meaning: str
    fields: tuple[Field, ...]

    @cached_property
    def offsets(self) -> dict[str, int]:
        offsets, position = {}, 0
        for field in self.fields:
            if field.kind is Kind.ADDRESS:
                position += -position % 64
            offsets[field.name] = position
            position += field.bits
        assert position <= self.size * 8
        return offsets

    @cached_property
    def _packing(self) -> dict[str, tuple[int, int, int, int, int]]:
        """Each field's limits, what is taken off its value, its mask and its offset."""
        return {
            f.name: (*f.limits, int(f.kind is Kind.COUNT), (1 << f.bits) - 1, self.offsets[f.name])
            for f in self.fields
        }

    def pack(self, **values: int) -> bytes:
        """Fields that are left out are zero in memory: 1 for a count."""
        packed = 0
        for name, value in values.items():
            low, high, less, mask, offset = self._packing[name]
            if not low <= value <= high:
                raise ValueError(f"{self.name}.{name} cannot hold {value}")
            # A NumPy integer would overflow in the shift.
            packed |= ((operator.index(value) - less) & mask) << offset
        return packed.to_bytes(self.size, "little")

    def unpack(self, data: bytes) -> dict[str, int]:
        packed = int.from_bytes(data[: self.size], "little")
        values = {}
        for field in self.fields:
            value = packed >> self.offsets[field.name] & (1 << field.bits) - 1
            if field.kind is Kind.SIGNED and value >> field.bits - 1:
                value -= 1 << field.bits
            values[field.name] = value + (field.kind is Kind.COUNT)
        return values


def _number(name: str, bits: int, meaning: str) -> Field:
    return Field(name, bits, Kind.UNSIGNED, meaning)


def _flag(name: str, meaning: str) -> Field:
    return _number(name, 1, meaning)


def _count(name: str, meaning: str, bits: int = 16) -> Field:
    return Field(name, bits, Kind.COUNT, meaning)


def _step(name: str, meaning: str) -> Field:
    return Field(name, 16, Kind.WRAPPING, meaning)


def _address(name: str, meaning: str) -> Field:
    return Field(name, 64, Kind.ADDRESS, meaning)


def _instruction(opcode: Opcode, meaning: str, *fields: Field) -> Record:
    first = _number("opcode", 8, str(opcode.value))
    return Record(opcode.name.lower(), INSTRUCTION_BYTES, meaning, (first, *fields))


def _after(box: str) -> Field:
    return _number(
        "after",
        FURTHEST_WAIT.bit_length(),
        f"unless 0, read {box} only when the STORE is complete that lies this far back among those "
        "to the same memory; 1 is the latest (needs `fusion`)",
    )


_BOX = (
    _count("columns", "consecutive words in a row"),
    _count("rows", "rows in a plane"),
    _count("planes", "blocks of `in_lanes` channels"),
)
_BOX_STRIDES = (
    _number("row_stride", 32, "bytes from row to row"),
    _number("plane_stride", 32, "bytes from plane to plane"),
)

LOAD = _instruction(
    Opcode.LOAD,
    "Waits for a free activation slot and fills it, from word 0, with a box of words from DRAM "
    "or from the scratchpad.\n\n"
    "With `pixels`, the box has one plane, and its words are made from rows of pixels of three "
    "bytes. A word holds a window of `in_lanes` // 3 neighbouring pixels from its lane 0 on, and "
    "zero in the other lanes. Each byte is replaced by its entry in the table of levels, and a "
    "pixel outside `height` x `width` by the three pad values. A row's first word ends with the "
    "pixel that completes a window, rounded up to an even number of pixels, and each further word "
    "ends `step` pixels later. The table has each level's lower byte for the three bytes of a "
    "pixel, from level 0 on, and on a 16-bit core then the upper bytes in the same order. It is "
    "undefined at the start of a run.",
    *_BOX,
    _flag("pad_words", "put a pad word for each plane ahead of the box (needs ZERO_POINTS)"),
    _flag("on_chip", "`source` is a PLACE in the scratchpad (needs `fusion`)"),
    _after("the box"),
    _flag("pixels", "make words of pixels in DRAM, with no `pad_words` (needs `pixel_reader`)"),
    _flag("load_levels", "with `pixels`: first replace the table of levels"),
    _address("source", "the box's first word, or the beat in which its first pixel starts"),
    *_BOX_STRIDES,
    _address("padding", "the pad words, one after another, or the table of levels"),
    _count("row_beats", "with `pixels`, as all that follow: exactly the beats that a row touches"),
    _number("skip", 5, "the bytes of a row's first beat that come before its first pixel"),
    _count("step", "pixels from word to word", (LONGEST_PIXEL_STEP - 1).bit_length()),
    _step("x", "the column of a row's first pixel"),
    _step("y", "the first row"),
    _number("width", 16, "columns that are not padding"),
    _number("height", 16, "rows that are not padding"),
    *(Field(f"pad_{n}", 8, Kind.SIGNED, f"the padding for byte {n}") for n in range(PIXEL_BYTES)),
)

COMPUTE = _instruction(
    Opcode.COMPUTE,
    "Runs the oldest full activation slot through the array into the open accumulator slot. "
    "For each group, plane, kernel row and kernel column, outermost first, it takes one block of "
    "weights and streams `rows` x `columns` pixels past it. A pixel outside `height` x `width` "
    "is padding. Each group sums into the next `rows` x `columns` accumulators, and on a pumped "
    "core into one more, of no defined value, if that number is odd. Instructions that share an "
    "accumulator slot must agree in that number. On a paired core, each block also adds to every "
    "sum the products of its column's weights in rows 0 and 1, 2 and 3, and so on.\n\n"
    "A strip is as many columns as one beat of all weight ports has words. A block comes in sweeps "
    "from row 0 down, each over as many strips as a beat holds: one, or two or four if the weights "
    "are narrow. Where fewer are left, a sweep takes the greatest power of two of them. Weights "
    "fill a beat from its lowest bit, and each sweep starts a new beat.\n\n"
    "A `diagonal` block has, for each strip of the first `in_lanes` columns, one beat for each of "
    "its `taps`. Tap t multiplies the pixel that comes t places later in the block, and the "
    "products add up in the earlier pixel's sum. So the last `taps` - 1 sums of each row are of no "
    "use, and the block's last ones have no defined value.",
    _flag("clear", "each group's first block overwrites the accumulators"),
    _flag("finish", "afterwards, hand the accumulator slot to STORE"),
    _flag("free", "afterwards, free the activation slot"),
    _flag("diagonal", "lane-wise: a block is one weight a lane, and sums fill `in_lanes` lanes"),
    _flag("hold", "take one block of weights and keep it throughout"),
    _flag("maximum", "with `diagonal`: keep maxima, and pad with the lowest word"),
    _count("columns", "pixels in a row"),
    _count("rows", "rows of pixels"),
    _count("kernel_columns", "taps in a kernel row"),
    _address("weights", "the blocks, in the order of use; each weight port's share in turn"),
    _count("weight_beats", "the beats that each weight port reads", 24),
    _count("kernel_rows", "kernel rows"),
    _count("planes", "input planes that each group sums over"),
    _count("groups", "groups of `out_lanes` outputs"),
    _step("start", "the slot word under the first pixel's first tap"),
    _step("row_step", "words from one row of pixels to the next"),
    _step("kernel_row_step", "words from one kernel row to the next"),
    _step("plane_step", "words from one plane to the next"),
    _step("group_step", "words from one group's first plane to the next's"),
    _step("x", "the first tap's column"),
    _step("y", "the first tap's row"),
    _step("stride_x", "columns, and words, from pixel to pixel"),
    _step("stride_y", "rows from one row of pixels to the next"),
    _step("dilation_x", "columns, and words, from tap to tap"),
    _step("dilation_y", "rows from one kernel row to the next"),
    _number("width", 16, "columns that are not padding"),
    _number("height", 16, "rows that are not padding"),
    Field("pad_value", ZERO_POINT_BITS, Kind.SIGNED, "in each lane of padding (needs ZERO_POINTS)"),
    _flag(
        "pad_words",
        "padding is instead the slot word that has the plane's number, plus the group's with "
        "`diagonal` (needs ZERO_POINTS)",
    ),
    _number(
        "weight_bits",
        4,
        "4 or 8 for narrow weights, and 0 for whole words or with `diagonal` (needs "
        "NARROW_WEIGHTS)",
    ),
    _count(
        "taps",
        "with `diagonal`, and neither `hold` nor `maximum`: weights a lane in each block, at most "
        "`depthwise_taps` and half of `in_lanes`",
        (MOST_TAPS - 1).bit_length(),
    ),
)

STORE = _instruction(
    Opcode.STORE,
    "Drains the oldest finished accumulator slot into a box of words in DRAM or in the scratchpad, "
    "and frees the slot. Each plane takes the next `in_lanes` lanes of a group, then the next "
    "group. Each word is the maximum over a pooling window of rescaled sums. A `gate` saturates "
    "the rescaled sum to "
    f"{lookup.WIDE_BITS} bits, and applies a gated or a direct lookup to it, or multiplies it by "
    "the residual, as [defined](../reference/file-format.md#the-arithmetic). Then the zero point "
    "is added, and the result is clamped. An 8-bit core stores its lower byte, and needs "
    "WIDE_RESULTS for limits beyond that byte.\n\n"
    "A STORE is complete when its last word is in the scratchpad, or when its last burst has its "
    "response. Those to one memory complete in order.",
    _flag("narrow", "a group holds one plane, as after a `diagonal` COMPUTE"),
    _flag("add_residual", "add the box at `residual`; the pooling window must be 1x1"),
    *_BOX,
    _address("target", "the box's first word"),
    _address("channels", "each plane's channel records, one plane after another"),
    _address("residual", "a box with the target's shape and strides"),
    *_BOX_STRIDES,
    _count("pool_columns", "the pooling window's width, and its stride", 8),
    _count("pool_rows", "the pooling window's height", 8),
    _step("pool_row_step", "accumulators from one row of the window to the next"),
    _step("row_step", "accumulators from one stored row to the next"),
    _step("group_step", "accumulators from one group to the next"),
    Field("low", RESULT_BITS, Kind.SIGNED, "the least output"),
    Field("high", RESULT_BITS, Kind.SIGNED, "the greatest output, which is at least `low`"),
    _number("gate", 2, "none, gated, direct or product, from 0 (needs the GATING capability)"),
    _flag("load_table", "first replace the table, which is undefined at the start of a run"),
    _flag("upper", "store each result's upper byte, and keep the slot (needs WIDE_RESULTS)"),
    _flag("keep", "keep the slot for another STORE (needs `fusion`)"),
    _flag("on_chip", "`target` is a PLACE in the scratchpad (needs `fusion`)"),
    _flag("residual_on_chip", "with `add_residual`: so is `residual` (needs `fusion`)"),
    _after("the residual"),
    _address("segments", f"the table's {lookup.SEGMENTS} segment records"),
)

FENCE = _instruction(
    Opcode.FENCE,
    "Holds later reads of maps until every earlier STORE is complete. Weights and "
    "instructions are fetched past it. The end of a program implies one.",
    _flag("log", "then write a counters record (needs the COUNTERS capability)"),
    _address("target", "where the record goes"),
)

QUERY = _instruction(
    Opcode.QUERY,
    "Acts as a FENCE, then writes the identity record.",
    _address("target", "where the record goes"),
)

MARK = _instruction(
    Opcode.MARK,
    "Writes a counters record, and holds nothing up. It follows a STORE that freed its slot, and "
    "the counts are those of the cycle in which the array finished that slot (needs `fusion`).",
    _address("target", "where the record goes"),
)

INSTRUCTIONS = {
    Opcode.LOAD: LOAD,
    Opcode.COMPUTE: COMPUTE,
    Opcode.STORE: STORE,
    Opcode.FENCE: FENCE,
    Opcode.QUERY: QUERY,
    Opcode.MARK: MARK,
}

PLACE = Record(
    "place",
    8,
    "Stands for an address where a box lies in the scratchpad. Each plane has a ring of words "
    "there, and the rings follow one another. The word in plane p, row r and column c is number "
    "`ring` + p x `words` + (`first` + r x s + c) mod `words`, where s is `row_stride` in words. "
    "A box of several rows must have s <= `words`. The scratchpad is undefined at the start of a "
    "run.",
    (
        _number("ring", 20, "the first word of the first plane's ring"),
        _number("words", 20, "in each ring"),
        _number("first", 20, "the box's first word in its ring, below `words`"),
    ),
)

CHANNEL = Record(
    "channel",
    16,
    "How STORE rescales one output channel. A plane's records lie across words as a map's "
    "channels do: each word holds the next `word_bits` bits of every lane's record. The bits "
    "after the last field are zero.",
    (
        Field("bias", 48, Kind.SIGNED, "added to the sum"),
        Field("multiplier", 16, Kind.SIGNED, "the gain of a total that is not negative"),
        Field(
            "negative_multiplier",
            16,
            Kind.SIGNED,
            "the gain of a negative total; with a `gate`, the lookup's multiplier instead",
        ),
        _number("shift", 6, "the product is divided by 2 to this power, and rounded"),
        Field("residual_multiplier", 25, Kind.SIGNED, "the residual's weight in the total"),
        _number("exponent", 3, "the lookup's"),
        Field("zero_point", ZERO_POINT_BITS, Kind.SIGNED, "the output's (needs ZERO_POINTS)"),
        _flag(
            "centres_residual",
            "a product first takes the signed lower byte of `negative_multiplier` off the "
            "residual, modulo 2^16 (needs ZERO_POINTS)",
        ),
    ),
)

SEGMENT = Record(
    "segment",
    4,
    "One straight piece of a lookup's table.",
    (
        Field("value", 16, Kind.SIGNED, "its first knot"),
        Field("slope", lookup.SLOPE_BITS, Kind.SIGNED, "the next knot less this one"),
    ),
)
TABLE_BYTES = lookup.SEGMENTS * SEGMENT.size

COUNTERS = Record(
    "counters",
    64,
    "What a MARK or a logging FENCE writes. Each counts from the start of the run, and wraps.",
    (
        _number("cycles", 32, "clock cycles"),
        _number("busy", 32, "cycles in which pixels entered the array"),
        _number("wait_activations", 32, "idle cycles spent waiting for a LOAD"),
        _number("wait_accumulators", 32, "idle cycles spent waiting for a STORE"),
        _number("wait_weights", 32, "idle cycles spent waiting for weights"),
    ),
)

IDENTITY = Record(
    "identity",
    64,
    "What QUERY writes: which core this is. Its last fields are the configuration's keys. A core "
    "of version 1 ends at `burst_beats`, and writes zeros after it.",
    (
        _number("magic", 32, "the bytes `cnna`"),
        _number("version", 32, "of this instruction set"),
        _number("capabilities", 32, "one bit for each ability that a core may lack"),
        _number("word_bits", 32, "bits in a value"),
        _number("in_lanes", 32, "rows of the array"),
        _number("out_lanes", 32, "columns of the array"),
        _number("activation_kib", 32, "the activation slots and the scratchpad together"),
        _number("accumulator_pixels", 32, "in each accumulator slot"),
        _number("axi_bits", 32, "the widest port"),
        _number("burst_beats", 32, "the longest burst"),
        _number("pairing", 32, "1 if sums come with the products of their paired weights"),
        _number("pumping", 32, "1 if two pixels enter the array in a cycle"),
        _count("weight_ports", "ports that read weights side by side", 32),
        _number("fusion", 32, "1 if the core has a scratchpad, waits and MARK"),
        _count("depthwise_taps", "taps in a block of lane-wise work", 32),
        _number("pixel_reader", 32, "1 if a LOAD takes `pixels`, given four lanes or more"),
    ),
)
CIRCUIT_KEYS = tuple(field.name for field in IDENTITY.fields[3:])
# QUERY gives `gating` as a capability. No program depends on the last two, so it omits them.
PARAMETER_KEYS = (*CIRCUIT_KEYS, "gating", "products_per_dsp", "activation_uram")

RECORDS = (PLACE, CHANNEL, SEGMENT, COUNTERS, IDENTITY)
