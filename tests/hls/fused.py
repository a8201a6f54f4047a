"""Programs by hand for cores with fusion and taps, on data whose answers are easy to state."""

import numpy as np

from cnna.compiler.layout import value_type
from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.hardware.settings import resolve
from cnna.integers import ceil_div
from cnna.runtime import control

_SHARED = {"plain": 1, "fusion": 1, "activation_kib": 40, "accumulator_pixels": 128}
_ODD = {"in_lanes": 8, "out_lanes": 24, "axi_bits": 32, "burst_beats": 4, "pumping": 1}
# In both, a word takes two beats.
FUSED = {
    "8x24-pumped": resolve(8, overrides={**_SHARED, **_ODD, "depthwise_taps": 5}),
    "16x16": resolve(16, overrides={**_SHARED, "depthwise_taps": 8}),
}
WORDS = 60


def place(ring=0, words=WORDS, first=0):
    return int.from_bytes(isa.PLACE.pack(ring=ring, words=words, first=first), "little")


class Tiles:
    """Lane-wise tiles that change no value unless told to. `x` is WORDS words at `source`."""

    def __init__(self, device, config):
        self.device, self.config, self.type = device, config, value_type(config)
        self.x = np.random.default_rng(0).integers(1, 6, (WORDS, config.in_lanes))
        self.source = self.put(self.x)
        self.between, self.result = self.zeros(), self.zeros()
        record = isa.CHANNEL.pack(multiplier=1, negative_multiplier=1, residual_multiplier=1)
        words = np.frombuffer(record, self.type).repeat(config.in_lanes)
        self.channels = self.put(np.tile(words, 4))

    def put(self, values):
        data = np.ascontiguousarray(values, self.type).view(np.uint8).ravel()
        return control.filled(self.device, data).address

    def zeros(self):
        return control.filled(self.device, np.zeros(2 * WORDS * self.config.word_bytes, np.uint8))

    def found(self, words=WORDS):
        return self.result.array.view(self.type).reshape(-1, self.config.in_lanes)[:words]

    def load(self, **fields):
        usual = {"source": self.source, "columns": WORDS}
        return isa.LOAD.pack(opcode=Opcode.LOAD, **usual | fields)

    def compute(self, weights=None, **fields):
        """`weights` has the axes block, tap and lane."""
        config = self.config
        weights = np.ones((1, 1, config.in_lanes)) if weights is None else weights
        blocks, taps, _ = weights.shape
        lanes = config.strip_bits // config.word_bits
        strips = ceil_div(config.in_lanes, lanes)
        beats = weights.reshape(blocks, taps, strips, lanes).swapaxes(1, 2)
        usual = {"weights": self.put(beats), "weight_beats": blocks * strips * taps, "taps": taps}
        usual |= {"columns": WORDS, "stride_x": 1, "width": 4096, "height": 4096}
        usual |= dict.fromkeys(("diagonal", "clear", "finish", "free"), 1)
        return isa.COMPUTE.pack(opcode=Opcode.COMPUTE, **usual | fields)

    def store(self, **fields):
        most = np.iinfo(self.type).max
        usual = {"target": self.result.address, "channels": self.channels, "columns": WORDS}
        usual |= {"narrow": 1, "low": -most - 1, "high": most}
        return isa.STORE.pack(opcode=Opcode.STORE, **usual | fields)

    def tile(self, load=None, compute=None, store=None):
        return [self.load(**load or {}), self.compute(**compute or {}), self.store(**store or {})]

    def memory(self, on_chip):
        """Room for WORDS words."""
        return place() if on_chip else self.between.address

    def mark(self, target):
        return isa.MARK.pack(opcode=Opcode.MARK, target=target)


# Each of these gives a program and the words that it must leave in `result`.


def load_after_store(t, on_chip, after=1):
    where = t.memory(on_chip)
    first = t.tile(store={"target": where, "on_chip": on_chip})
    return [*first, *t.tile(load={"source": where, "on_chip": on_chip, "after": after})], t.x


def residual_after_store(t, on_chip, after=1):
    where = t.memory(on_chip)
    first = t.tile(store={"target": where, "on_chip": on_chip})
    residual = {"add_residual": 1, "residual": where, "residual_on_chip": on_chip, "after": after}
    return [*first, *t.tile(store=residual)], 2 * t.x


def load_past_later_stores(t, on_chip, after=isa.FURTHEST_WAIT):
    """The furthest wait. The STORE that it is for pools each sum with itself, and so is slow."""
    (*first, _, load, compute, store), x = load_after_store(t, on_chip, after)
    slow = t.store(target=t.memory(on_chip), on_chip=on_chip, keep=1, pool_rows=32)
    later = {"target": place(WORDS) if on_chip else t.zeros().address, "on_chip": on_chip}
    kept = [t.store(keep=1, **later)] * (isa.FURTHEST_WAIT - 2)
    return [*first, slow, *kept, t.store(**later), load, compute, store], x


def around_the_rings(t, words=30):
    """Two planes of 5 rows of 6 words, which wrap within a row. They are read back as they lie."""
    box = {"planes": 2, "rows": 5, "columns": 6, "row_stride": 6 * t.config.word_bytes}
    box |= {"row_step": 6, "group_step": 30, "on_chip": 1, "target": place(9, words, 17)}
    back = t.tile(load={"source": place(9, WORDS), "on_chip": 1, "after": 1})
    return [*t.tile(store=box), *back], np.roll(t.x.reshape(2, 30, -1), 17, axis=1)


def filtered(t, taps, rows=1, columns=WORDS, dropped=0):
    """Two blocks of taps, the second a word further on, and then a block of one."""
    weights = np.random.default_rng(taps).integers(-2, 3, (2, taps, t.config.in_lanes))
    walk = {"rows": rows, "columns": columns, "row_step": columns, "width": columns - 1}
    fir = t.compute(
        weights[:, : taps - dropped], kernel_columns=2, dilation_x=1, finish=0, free=0, **walk
    )
    pixels = rows * columns
    sums = pixels - taps + 1
    column = np.arange(pixels)[:, None] % columns
    streams = [np.roll(t.x, -k, axis=0)[:pixels] * (column + k < columns - 1) for k in (0, 1)]
    expected = streams[0][:sums] + sum(
        weights[k, tap] * streams[k][tap : tap + sums] for k in (0, 1) for tap in range(taps)
    )
    return [t.load(), fir, t.compute(clear=0, **walk), t.store(columns=sums)], expected
