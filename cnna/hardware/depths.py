"""How deep the core's FIFOs and pipelines are.

generate.py hands these to rtl/ and hls/, and cnna/costs reads them here.
"""

from __future__ import annotations

QUEUE_DEPTH = 16  # instructions that wait for each unit
MOST_OPEN_BURSTS = 16  # that a port keeps track of; the DRAM may take fewer

ROOMY_SLOT_WORDS = 512  # in a smaller activation slot, tiles are too small to be fast

# In beats. A FIFO that a port fills or empties must hold a whole burst.
FETCH_FIFO_BEATS = 32
FETCH_BURST_BEATS = FETCH_FIFO_BEATS // 2
WEIGHT_FIFO_BEATS = 512  # so that the weights ride out other ports' traffic
MAP_FIFO_BEATS = 256  # eight bursts, of up to SHORT_BURST_BEATS
SHORT_BURST_BEATS = 32
DEEP_MAP_FIFO_BEATS = 512  # for longer bursts

# In words.
SCRATCHPAD_BANK_WORDS = 4096  # an UltraRAM's depth, and that of a block RAM of one byte
RESIDUAL_FIFO_WORDS = 16  # that the scratchpad reads ahead of the drain

# In cycles. They follow from the structure of rtl/, and the SystemC model is timed by them.
QUEUE_LATENCY = 2  # a FIFO in LUT RAM
READ_LATENCY = 4  # the port's register, then a FIFO in block RAM
ARRAY_LATENCY = 7  # the buffer and the accumulators; a cascade's DSPs add their own cycles
PAIRING_LATENCY = 3  # the pre-adders, and the correction of the sums
PUMPING_LATENCY = 1  # into the fast domain and out again, less what its clock saves
DRAIN_LATENCY = 15  # the accumulators, rescaling, pooling and the writer's count
GATING_LATENCY = 12  # more in a drain that has gates, whether a STORE uses them or not
COPY_LATENCY = 4  # from the scratchpad to a slot; one LOAD's copy arrives before the next starts


def map_fifo_beats(burst_beats: int) -> int:
    return DEEP_MAP_FIFO_BEATS if burst_beats > SHORT_BURST_BEATS else MAP_FIFO_BEATS
