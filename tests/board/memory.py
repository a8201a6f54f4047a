"""A board's contiguous pool, and its processor's cache, which the core cannot see."""

import numpy as np

PAGE = 4096
_POISON = 0xA5
_BANKS = (0x7000_0000, 0x8_0000_0000)  # as on the KV260, the second lies above 4 GiB
_TRACKED_BYTES = 1 << 20


class Pool:
    """`gaps` are the sizes of its free parts, which alternate between the two banks."""

    def __init__(self, gaps):
        self.blocks = {}
        self._gaps, ends = [], list(_BANKS)
        for number, size in enumerate(gaps):
            self._gaps.append(range(ends[number % 2], ends[number % 2] + size))
            ends[number % 2] += size // PAGE * PAGE + 2 * PAGE

    def take(self, size):
        """The first fit, or None."""
        for gap in self._gaps:
            start = gap.start
            for address in sorted(address for address in self.blocks if address in gap):
                if address - start < size:
                    start = address + self.blocks[address].span
            if start + size <= gap.stop:
                self.blocks[start] = Block(start, size)
                return self.blocks[start]
        return None


class Block:
    """`cpu` is what the processor sees and `dram` what the core does.

    In small blocks, what the processor wrote and never flushed lands at the worst time: on top of
    the core's results.
    """

    def __init__(self, address, size):
        self.address, self.span = address, -(-size // PAGE) * PAGE
        self.cpu, self.dram = np.zeros(size, np.uint8), np.full(size, _POISON, np.uint8)
        self._synced = self.dram.copy() if size <= _TRACKED_BYTES else None

    def flush(self, part):
        self.dram[part] = self.cpu[part]
        if self._synced is not None:
            self._synced[part] = self.cpu[part]

    def invalidate(self, part):
        if self._synced is not None:
            np.copyto(self.dram[part], self.cpu[part], where=self.cpu[part] != self._synced[part])
            self._synced[part] = self.dram[part]
        self.cpu[part] = self.dram[part]
