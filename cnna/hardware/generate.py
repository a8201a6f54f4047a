"""Writes the instruction set, registers and depths out for both cores, the compiler and the manual.

After changing any of them, run `python -m cnna.hardware.generate` in the checkout.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path

from cnna.graph import lookup
from cnna.graph.fixed import ZERO_POINT_BITS
from cnna.hardware import capabilities, depths, isa
from cnna.hardware.config import PROTECTIONS
from cnna.hardware.registers import MEANINGS, Control, Register, Status

_NOTICE = "Generated from cnna/hardware/ by `python -m cnna.hardware.generate`. Do not edit."
_ALL_RECORDS = (*isa.INSTRUCTIONS.values(), *isa.RECORDS)
_FOR_BOTH_CORES = {
    "AddressBits": isa.ADDRESS_BITS,
    "MinBlockCycles": isa.MIN_BLOCK_CYCLES,
    "FurthestWait": isa.FURTHEST_WAIT,
    "PixelBytes": isa.PIXEL_BYTES,
    "PixelLevels": isa.LEVELS,
    "Magic": isa.MAGIC,
    "Version": isa.VERSION,
    "LimitBits": isa.RESULT_BITS,
    "ZeroPointBits": ZERO_POINT_BITS,
    "WideBits": lookup.WIDE_BITS,
    "ProductShift": lookup.PRODUCT_SHIFT,
    "TableSegments": lookup.SEGMENTS,
    "FractionBits": lookup.FRACTION_BITS,
    "RoomySlotWords": depths.ROOMY_SLOT_WORDS,
    "QueueDepth": depths.QUEUE_DEPTH,
    "FetchFifoBeats": depths.FETCH_FIFO_BEATS,
    "FetchBurstBeats": depths.FETCH_BURST_BEATS,
    "WeightFifoBeats": depths.WEIGHT_FIFO_BEATS,
    "MapFifoBeats": depths.MAP_FIFO_BEATS,
    "ShortBurstBeats": depths.SHORT_BURST_BEATS,
    "DeepMapFifoBeats": depths.DEEP_MAP_FIFO_BEATS,
}


def _member(field: isa.Field) -> str:
    return f"{field.name}_m1" if field.kind is isa.Kind.COUNT else field.name


def _enum(name: str, prefix: str, bits: int, members: type[IntEnum]) -> Iterator[str]:
    yield f"  typedef enum logic [{bits - 1}:0] {{"
    yield ",\n".join(
        f"    {prefix}{member.name.title().replace('_', '')} = {bits}'h{member.value:x}"
        for member in members
    )
    yield f"  }} {name}_e;\n"


def _struct(record: isa.Record) -> Iterator[str]:
    members, position = [], 0
    for field in record.fields:
        offset = record.offsets[field.name]
        if offset > position:
            members.append(f"logic [{offset - position - 1}:0] unused_{position};")
        sign = "signed " if field.kind is isa.Kind.SIGNED else ""
        width = f"[{field.bits - 1}:0] " if field.bits > 1 else ""
        members.append(f"logic {sign}{width}{_member(field)};")
        position = offset + field.bits
    yield "  typedef struct packed {"
    yield from (f"    {member}" for member in reversed(members))
    yield f"  }} {record.name}_t;\n"


def systemverilog() -> str:
    constants = {
        "InstructionBits": isa.INSTRUCTION_BYTES * 8,
        "ChannelBits": isa.CHANNEL.size * 8,
        "SegmentRecordBits": isa.SEGMENT.size * 8,
        "ReportBits": isa.IDENTITY.size * 8,
        **_FOR_BOTH_CORES,
        "MostOpenBursts": depths.MOST_OPEN_BURSTS,
        "ScratchpadBankWords": depths.SCRATCHPAD_BANK_WORDS,
        "ResidualFifoWords": depths.RESIDUAL_FIFO_WORDS,
        "ProtectionShift": capabilities.PROTECTION_SHIFT,
        **{f"Has{name.title().replace('_', '')}": bit for name, bit in capabilities.MASKS.items()},
    }
    lines = [f"// {_NOTICE}", "// A field named *_m1 holds a count less one.", "package cnna_pkg;"]
    lines += [f"  localparam int {name} = {value};" for name, value in constants.items()]
    lines += ["", "  typedef logic [AddressBits-1:0] address_t;", ""]
    lines += _enum("opcode", "Op", 8, isa.Opcode)
    lines += _enum("gate", "Gate", 2, isa.Gate)
    lines += _enum("register", "Reg", 8, Register)
    lines += _enum("status", "Status", 3, Status)
    for record in _ALL_RECORDS:
        lines += _struct(record)
    return "\n".join([*lines, "endpackage", ""])


def _cpp_enum(title: str, members: Mapping[str, int]) -> Iterator[str]:
    yield f"enum class {title} : uint32_t {{"
    for name, value in members.items():
        yield f"  k{name.title().replace('_', '')} = 0x{value:X},"
    yield "};\n"


def _cpp_type(field: isa.Field) -> str:
    if field.bits == 1:
        return "bool"
    bits = max(8, 1 << (field.bits - 1).bit_length())
    return f"{'' if field.kind is isa.Kind.SIGNED else 'u'}int{bits}_t"


def _cpp_struct(record: isa.Record) -> Iterator[str]:
    name = record.name.title()
    yield f"struct {name} {{\n  static constexpr int kBytes = {record.size};"
    for field in record.fields:
        yield f"  {_cpp_type(field)} {_member(field)};"
    if record in (isa.COUNTERS, isa.IDENTITY):  # the core writes these, and each field is a word
        yield "\n  Packed<kBytes> encode() const {\n    return {{"
        yield from (f"        {_member(field)}," for field in record.fields)
        yield "    }};"
    else:
        yield f"\n  static {name} decode(const Packed<kBytes>& bits) {{"
        yield "    HLS_PRAGMA(inline)\n    return {"
        for field in record.fields:
            get = "get_signed" if field.kind is isa.Kind.SIGNED else "get"
            place = f"{record.offsets[field.name]}, {field.bits}"
            yield f"        {_cpp_type(field)}(bits.{get}<{place}>()),"
        yield "    };"
    yield "  }\n};\n"


def cpp() -> str:
    constants = {
        "InstructionBytes": isa.INSTRUCTION_BYTES,
        **_FOR_BOTH_CORES,
        "QueueLatency": depths.QUEUE_LATENCY,
        "ReadLatency": depths.READ_LATENCY,
        "ArrayLatency": depths.ARRAY_LATENCY,
        "PairingLatency": depths.PAIRING_LATENCY,
        "PumpingLatency": depths.PUMPING_LATENCY,
        "DrainLatency": depths.DRAIN_LATENCY,
        "GatingLatency": depths.GATING_LATENCY,
        "CopyLatency": depths.COPY_LATENCY,
        "ResidualFifoWords": depths.RESIDUAL_FIFO_WORDS,
    }
    lines = [f"// {_NOTICE}", "// A field named *_m1 holds a count less one.", "#pragma once\n"]
    lines += ['#include "bits.hpp"\n', "namespace cnna {\n"]
    lines += [f"constexpr int k{name} = {value};" for name, value in constants.items()]
    lines += ["", "using Instruction = Packed<kInstructionBytes>;", ""]
    lines += _cpp_enum("Opcode", isa.Opcode.__members__)
    lines += _cpp_enum("Capability", capabilities.MASKS)
    for members in (isa.Gate, Register, Control, Status):
        lines += _cpp_enum(members.__name__, members.__members__)
    for record in _ALL_RECORDS:
        lines += _cpp_struct(record)
    return "\n".join([*lines, "}  // namespace cnna", ""])


def _python_class(record: isa.Record) -> Iterator[str]:
    yield f"\nclass {record.name.title()}(NamedTuple):"
    for field in record.fields[1:]:  # the class stands for the opcode
        if field.kind is isa.Kind.ADDRESS:
            yield f"    {field.name}: Address | None = None"
        elif field.bits == 1:
            yield f"    {field.name}: bool = False"
        else:
            yield f"    {field.name}: int = {int(field.kind is isa.Kind.COUNT)}"
    yield ""


def python() -> str:
    names = {record.name.title(): opcode for opcode, record in isa.INSTRUCTIONS.items()}
    lines = [
        f"# {_NOTICE}",
        '"""The instructions of isa.py as typed commands. A default is zero in memory."""\n',
        "from typing import NamedTuple\n",
        "from cnna.hardware.isa import Opcode",
        "from cnna.hardware.symbols import Address\n",
    ]
    for record in isa.INSTRUCTIONS.values():
        lines += _python_class(record)
    lines += [f"\nCommand = {' | '.join(names)}\n", "OPCODES: dict[type[Command], Opcode] = {"]
    lines += [f"    {name}: Opcode.{opcode.name}," for name, opcode in names.items()]
    return "\n".join([*lines, "}", ""])


def _table(record: isa.Record) -> Iterator[str]:
    yield f"### {record.name.upper()}\n\n{record.meaning} {record.size} bytes.\n"
    yield "| field | bit | width | kind | meaning |\n| --- | --- | --- | --- | --- |"
    for f in record.fields:
        yield f"| `{f.name}` | {record.offsets[f.name]} | {f.bits} | {f.kind.value} | {f.meaning} |"
    yield ""


def _names(members: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in members.items())


def markdown() -> str:
    lines = [
        f"<!-- {_NOTICE} -->",
        "# Instructions and registers\n",
        "This is the contract between [compiler](compiler.md) and [core](core.md). Memory is",
        "little-endian. A count is stored less one; a wrapping field is taken modulo its range;",
        f"the core uses the low {isa.ADDRESS_BITS} bits of an address, which must be a multiple of",
        "its port's width.\n",
        "## Registers\n",
        "| offset | register | meaning |\n| --- | --- | --- |",
        *(f"| 0x{r.value:02X} | {r.name} | {MEANINGS[r]} |" for r in Register),
        f"\nStatus: {_names(Status.__members__)}.\n",
        f"Capabilities: {_names(capabilities.MASKS)}.\n",
        f"Bits {capabilities.PROTECTION_SHIFT} and {capabilities.PROTECTION_SHIFT + 1} of that "
        f"field give the protection: {_names({name: n for n, name in enumerate(PROTECTIONS)})}.\n",
        "## Instructions\n",
    ]
    for instruction in isa.INSTRUCTIONS.values():
        lines += _table(instruction)
    lines.append("## Records\n")
    for record in isa.RECORDS:
        lines += _table(record)
    return "\n".join(lines)


GENERATED = {
    "rtl/cnna_pkg.sv": systemverilog,
    "hls/isa.hpp": cpp,
    "cnna/hardware/instructions.py": python,
    "docs/internals/instructions.md": markdown,
}

if __name__ == "__main__":
    for path, text in GENERATED.items():
        Path(path).write_text(text(), encoding="utf-8")
