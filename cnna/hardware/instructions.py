# Generated from cnna/hardware/ by `python -m cnna.hardware.generate`. Do not edit.
"""The instructions of isa.py as typed commands. A default is zero in memory."""

from typing import NamedTuple

from cnna.hardware.isa import Opcode
from cnna.hardware.symbols import Address


class Load(NamedTuple):
    columns: int = 1
    rows: int = 1
    planes: int = 1
    pad_words: bool = False
    on_chip: bool = False
    after: int = 0
    pixels: bool = False
    load_levels: bool = False
    source: Address | None = None
    row_stride: int = 0
    plane_stride: int = 0
    padding: Address | None = None
    row_beats: int = 1
    skip: int = 0
    step: int = 1
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0
    pad_0: int = 0
    pad_1: int = 0
    pad_2: int = 0


class Compute(NamedTuple):
    clear: bool = False
    finish: bool = False
    free: bool = False
    diagonal: bool = False
    hold: bool = False
    maximum: bool = False
    columns: int = 1
    rows: int = 1
    kernel_columns: int = 1
    weights: Address | None = None
    weight_beats: int = 1
    kernel_rows: int = 1
    planes: int = 1
    groups: int = 1
    start: int = 0
    row_step: int = 0
    kernel_row_step: int = 0
    plane_step: int = 0
    group_step: int = 0
    x: int = 0
    y: int = 0
    stride_x: int = 0
    stride_y: int = 0
    dilation_x: int = 0
    dilation_y: int = 0
    width: int = 0
    height: int = 0
    pad_value: int = 0
    pad_words: bool = False
    weight_bits: int = 0
    taps: int = 1


class Store(NamedTuple):
    narrow: bool = False
    add_residual: bool = False
    columns: int = 1
    rows: int = 1
    planes: int = 1
    target: Address | None = None
    channels: Address | None = None
    residual: Address | None = None
    row_stride: int = 0
    plane_stride: int = 0
    pool_columns: int = 1
    pool_rows: int = 1
    pool_row_step: int = 0
    row_step: int = 0
    group_step: int = 0
    low: int = 0
    high: int = 0
    gate: int = 0
    load_table: bool = False
    upper: bool = False
    keep: bool = False
    on_chip: bool = False
    residual_on_chip: bool = False
    after: int = 0
    segments: Address | None = None


class Fence(NamedTuple):
    log: bool = False
    target: Address | None = None


class Query(NamedTuple):
    target: Address | None = None


class Mark(NamedTuple):
    target: Address | None = None


Command = Load | Compute | Store | Fence | Query | Mark

OPCODES: dict[type[Command], Opcode] = {
    Load: Opcode.LOAD,
    Compute: Opcode.COMPUTE,
    Store: Opcode.STORE,
    Fence: Opcode.FENCE,
    Query: Opcode.QUERY,
    Mark: Opcode.MARK,
}
