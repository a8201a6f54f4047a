// The two ends of the activation buffer: LOAD fills a slot, and COMPUTE's loop nest reads it.
#pragma once

#include "pixels.hpp"
#include "rings.hpp"

namespace cnna {

// Fills the next free slot for each LOAD, from word 0: a beat a cycle from DRAM, or a word a cycle
// from the scratchpad. A box there is asked for once its wait is over and the slot is free.
template <class S>
void fill_activations(Queue<Load>& loads, Stream<typename S::MapBeat>& beats,
                      Queue<Box>& ready_copies, Queue<Box>& copy_boxes,
                      Stream<typename S::Word>& copies, Slots<typename S::ActivationSlot>& slots) {
  LevelTables<S> levels;
  HLS_PRAGMA(array_partition variable=levels complete dim=1)
  HLS_PRAGMA(array_partition variable=levels complete dim=2)
  for (Order<Load> order = loads.read(); !order.ends; order = loads.read()) {
    const Load& load = order.work;
    const bool on_chip = S::kFusion && load.on_chip;
    WriteLock<typename S::ActivationSlot> lock(slots);
    typename S::ActivationSlot& slot = lock;
    if (S::kReadsPixels && load.pixels) {
      if (load.load_levels) load_levels<S>(beats, levels);
      fill_with_pixels<S>(load, beats, levels, slot);
      continue;
    }
    Nest<1> parts{{S::kWordBeats - 1}};
    Nest<3> box{{load.columns_m1, load.rows_m1, load.planes_m1}};
    typename S::Word word = {};
    HLS_PRAGMA(array_partition variable=word.lane complete)
    const uint32_t pad_words = load.pad_words ? load.planes_m1 + 1u : 0;
    uint32_t index = 0;
    for (bool full = false; on_chip ? index < pad_words : !full;) {
      HLS_PRAGMA(pipeline II=1)
      gather<S>(beats.read(), parts.at[0], word);
      if (parts.step() == 1) {
        if (index >= pad_words) full = box.step() == 3;
        slot[within<S::kSlotWords>(index++)] = pack(word);
      }
      next_cycle();
    }
    if (!on_chip) continue;
    copy_boxes.write(ready_copies.read());
    for (bool full = false; !full; full = box.step() == 3) {
      HLS_PRAGMA(pipeline II=1)
      slot[within<S::kSlotWords>(index++)] = pack(copies.read());
      next_cycle();
    }
  }
  if (S::kFusion) copy_boxes.write(ready_copies.read());  // the end
}

// One COMPUTE, kPixels a cycle. `age` is the number of cycles since a block's first sum: idle ones
// keep those kMinBlockCycles apart, so the array never reads a sum that is still on its way.
// With taps, the sums lag behind the pixels. Where they lag by a pixel more than the taps need, a
// block whose last cycle is full takes a spare one.
template <class S>
void scan(const Compute& c, const typename S::ActivationSlot& slot, int8_t& age,
          Stream<Pixel<S>>& pixels) {
  HLS_PRAGMA(inline)
  enum Level { kColumn, kRow, kKernelColumn, kKernelRow, kPlane, kGroup, kLevels };
  Nest<kLevels> nest{
      {c.columns_m1, c.rows_m1, c.kernel_columns_m1, c.kernel_rows_m1, c.planes_m1, c.groups_m1}};
  Stride<kLevels> index(c.start, {c.stride_x, c.row_step, c.dilation_x, c.kernel_row_step,
                                  c.plane_step, c.group_step});
  Stride<kLevels> x(c.x, {c.stride_x, 0, c.dilation_x, 0, 0, 0});
  Stride<kLevels> y(c.y, {0, c.stride_y, 0, c.dilation_y, 0, 0});
  Stride<kLevels> plane(0, {0, 0, 0, 0, 1, c.diagonal});
  const auto padding = S::Word::all(c.maximum ? -(1 << (S::kWordBits - 1)) : c.pad_value);
  const uint8_t later_taps = taps_m1<S>(c), lag = (later_taps + S::kPixels - 1) / S::kPixels;
  uint16_t accumulator = 0, group = 0;
  bool starts_block = true, first_block = true, first_in_group = true, spare = false;

  for (int advanced = kColumn; advanced < kLevels || spare;) {
    HLS_PRAGMA(pipeline II=1)
    Pixel<S> pixel = {};
    pixel.valid = !starts_block || age + lag >= kMinBlockCycles;
    if (pixel.valid) {
      if (starts_block) age = int8_t(-lag);
      pixel.accumulator = uint16_t(accumulator - lag);
      pixel.taps_m1 = later_taps;
      pixel.sums = age >= 0;
      pixel.spare = spare;
      pixel.swaps = starts_block && (first_block || !c.hold);
      pixel.wants_weights = starts_block && (!c.hold || nest.ends_from(kKernelColumn));
      pixel.clear = c.clear && first_in_group;
      pixel.maximum = c.maximum;

      bool full = true;
      if (!spare) {
        ++accumulator;
        advanced = kColumn;
      }
      for (int p = 0; p < S::kPixels; ++p) {
        HLS_PRAGMA(unroll)
        pixel.words[p] = padding;
        full = advanced <= kRow;
        if (!full) continue;  // the block has ended
        const bool inside = x.value() < c.width && y.value() < c.height;
        if (inside || c.pad_words) {
          const uint16_t place = inside ? index.value() : plane.value();
          pixel.words[p] = unpack<typename S::Word>(slot[within<S::kSlotWords>(place)]);
        }
        advanced = nest.step();
        index.step(advanced);
        x.step(advanced);
        y.step(advanced);
        plane.step(advanced);
      }
      spare = advanced > kRow && full && later_taps % S::kPixels != 0;
      starts_block = advanced > kRow && !spare;
      pixel.finishes_slot = c.finish && starts_block && advanced == kLevels;
      pixel.frees_activations = c.free && starts_block && advanced == kLevels;
      if (starts_block) {
        first_block = false;
        first_in_group = advanced == kGroup;
        if (first_in_group) group = accumulator;
        accumulator = group;
      }
    }
    if (age < kMinBlockCycles) ++age;
    pixels.write(pixel);
    next_cycle();
  }
}

// Turns each COMPUTE into pixels for the array, holding a slot until an instruction frees it.
template <class S>
void scan_windows(Queue<Compute>& computes, Slots<typename S::ActivationSlot>& slots,
                  Stream<Pixel<S>>& pixels, Stream<bool>& freed) {
  uint8_t taken = 0;
  int8_t age = 0;
  bool open = false;  // the array holds an accumulator slot
  Order<Compute> order = computes.read();
  while (!order.ends) {
    {
      ReadLock<typename S::ActivationSlot> lock(slots);
      const typename S::ActivationSlot& slot = lock;
      ++taken;
      for (bool holds = true; holds;) {
        if (!open) {
          pixels.write({});
          age = kMinBlockCycles;
        }
        scan<S>(order.work, slot, age, pixels);
        open = !order.work.finish;
        holds = !order.work.free;
        if (holds) order = computes.read();
        else if (S::kPaced) freed.read();
        holds = holds && !order.ends;
      }
    }
    if (!order.ends) order = computes.read();
  }
  Pixel<S> last = {};
  last.finishes_slot = last.ends = true;
  if (open) pixels.write(last);
  pixels.write(last);
  discard(slots, uint8_t(order.slots - taken));
}

}  // namespace cnna
