// STORE: finished accumulators, rescaled, gated and pooled, as beats for the writer or the
// scratchpad.
#pragma once

#include "gate.hpp"
#include "loops.hpp"
#include "movers.hpp"

namespace cnna {

// Asks for what the drain reads, in the order of use: a table if the STORE loads one, and for each
// plane its channel records, then its residual if there is one. A residual in the scratchpad has a
// stream of its own, and is asked for whole, after the first plane's records.
template <class S>
void list_operands(Queue<Store>& stores, Queue<Read>& boxes) {
  for (Order<Store> order = stores.read(); !order.ends; order = stores.read()) {
    if (order.fence) {
      boxes.write(Order<Read>::fence_with({}));
      continue;
    }
    const Store& store = order.work;
    if (S::kGating && store.load_table) {
      boxes.write(Read::of(row(store.segments, kTableSegments / S::kBeatSegments)));
    }
    Box channels = row(store.channels, S::kChannelBeats);
    Box residual = box_of<S>(store.residual, store);
    const bool on_chip = S::kFusion && store.residual_on_chip;
    if (!on_chip) residual.planes_m1 = 0;
    for (uint32_t plane = 0; plane <= store.planes_m1; ++plane) {
      boxes.write(Read::of(channels));
      if (store.add_residual && (plane == 0 || !on_chip)) {
        boxes.write(Order<Read>::of({residual, on_chip, plane == 0 && store.after != 0}));
      }
      channels.address += S::kInLanes * Channel::kBytes;
      residual.address += store.plane_stride;
      next_cycle();
    }
  }
  boxes.write(Order<Read>::end());
}

// Rescale.apply of cnna/graph/fixed.py: round to nearest, ties upwards, then saturate.
template <class S>
Int<kLimitBits> rescale(typename S::Sum sum, typename S::Value residual, const Channel& channel,
                        Gate gate, const Table& table, Int<kLimitBits> low, Int<kLimitBits> high) {
  HLS_PRAGMA(inline)
  const Int<S::kWordBits + 25> weighted =
      Int<S::kWordBits + 25>(residual) * Int<25>(channel.residual_multiplier);
  const Int<S::kSumBits> total =
      wrap<S::kSumBits>(sum + typename S::Sum(channel.bias) + typename S::Sum(weighted));
  const bool gated = S::kGating && gate != Gate::kNone;
  const Int<16> gain = total < 0 && !gated ? channel.negative_multiplier : channel.multiplier;
  Int<64> result = Int<64>(total) * gain;
  if (channel.shift != 0) result = ((result >> (channel.shift - 1)) + 1) >> 1;
  if (gated) result = through_gate(result, Int<16>(residual), channel, gate, table);
  result += channel.zero_point;
  return result < low ? low : result > high ? high : Int<kLimitBits>(result);
}

// The records of one plane. Each word holds the next bits of every lane's record.
template <class S>
void read_channels(Stream<typename S::MapBeat>& operands, Channel (&channels)[S::kInLanes]) {
  Packed<Channel::kBytes> records[S::kInLanes] = {};
  HLS_PRAGMA(array_partition variable=records complete dim=0)
  for (int k = 0; k < S::kChannelBeats; ++k) {
    HLS_PRAGMA(pipeline II=1)
    const typename S::MapBeat beat = operands.read();
    for (int l = 0; l < S::kMapLanes; ++l) {
      records[k % S::kWordBeats * S::kMapLanes + l].template shift_in<S::kWordBits>(
          uint32_t(int(beat.lane[l])));
    }
    next_cycle();
  }
  for (int l = 0; l < S::kInLanes; ++l) {
    HLS_PRAGMA(unroll)
    channels[l] = Channel::decode(records[l]);
  }
}

// One plane, from accumulator `start` and lane `first_lane`: as many sums a cycle as a beat holds.
template <class S>
void drain_plane(const Store& store, const typename S::AccumulatorSlot& slot, uint16_t start,
                 int first_lane, const Channel (&channels)[S::kInLanes],
                 const Table (&tables)[S::kMapLanes], Stream<typename S::MapBeat>& operands,
                 Stream<typename S::Word>& residuals, Stream<typename S::MapBeat>& results,
                 Stream<typename S::MapBeat>& kept) {
  HLS_PRAGMA(inline)
  enum Level { kPoolColumn, kPoolRow, kPart, kColumn, kRow, kLevels };
  Nest<kLevels> nest{{store.pool_columns_m1, store.pool_rows_m1, S::kWordBeats - 1,
                      store.columns_m1, store.rows_m1}};
  Stride<kLevels> index(
      start, {1, store.pool_row_step, 0, uint16_t(store.pool_columns_m1 + 1), store.row_step});
  typename S::MapBeat maxima = {};
  typename S::Word word = {};
  HLS_PRAGMA(array_partition variable=word.lane complete)
  const bool adds_words = S::kFusion && store.add_residual && store.residual_on_chip;
  bool starts_window = true;

  for (int advanced = kPoolColumn; advanced < kLevels;) {
    HLS_PRAGMA(pipeline II=1)
    const typename S::Totals& sums =
        unpack<typename S::Totals>(slot[within<S::kAccumulatorWords>(index.value() / S::kPixels)]);
    const int first = index.value() % S::kPixels * S::kOutLanes + first_lane;
    auto residual = store.add_residual && !adds_words ? operands.read() : S::MapBeat::all(0);
    if (adds_words) {
      if (starts_window && nest.at[kPart] == 0) word = residuals.read();
      for (int l = 0; l < S::kMapLanes; ++l) {
        residual.lane[l] = word.lane[nest.at[kPart] * S::kMapLanes + l];
      }
    }
    for (int l = 0; l < S::kMapLanes; ++l) {
      const int lane = nest.at[kPart] * S::kMapLanes + l;
      const int result =
          rescale<S>(sums.lane[first + lane], residual.lane[l], channels[lane], Gate(store.gate),
                     tables[l], store.low, store.high);
      const typename S::Value value = wrap<S::kWordBits>(store.upper ? result >> 8 : result);
      if (starts_window || value > maxima.lane[l]) maxima.lane[l] = value;
    }
    advanced = nest.step();
    index.step(advanced);
    starts_window = advanced > kPoolRow;
    if (starts_window) {
      if (S::kFusion && store.on_chip) kept.write(maxima);
      else results.write(maxima);
    }
    next_cycle();
  }
}

// What a STORE needs ahead of its first plane. It can come while the array is still at work.
template <class S>
void prepare(const Store& store, Stream<typename S::MapBeat>& operands,
             Table (&tables)[S::kMapLanes], Channel (&channels)[S::kInLanes]) {
  HLS_PRAGMA(inline)
  if (S::kGating && store.load_table) read_table<S>(operands, tables);
  read_channels<S>(operands, channels);
}

// A MARK's record goes to the writer as a STORE's beats do.
template <class S>
void mark(const Counters& counts, Stream<typename S::MapBeat>& results) {
  Packed<Counters::kBytes> record = counts.encode();
  for (int k = 0; k < Counters::kBytes * 8 / S::kMapBits; ++k) {
    HLS_PRAGMA(pipeline II=1)
    results.write(shift_out<S>(record));
    next_cycle();
  }
}

// Holds each slot until a STORE frees it.
template <class S>
void drain(Queue<Store>& stores, Slots<typename S::AccumulatorSlot>& slots,
           Stream<Counters>& snapshots, Stream<typename S::MapBeat>& operands,
           Stream<typename S::Word>& residuals, Stream<typename S::MapBeat>& results,
           Stream<typename S::MapBeat>& kept) {
  constexpr bool kMarks = S::kFusion && S::kCounts;
  Channel channels[S::kInLanes];
  HLS_PRAGMA(array_partition variable=channels complete)
  Table tables[S::kMapLanes];  // a copy for each lane, since all are read at once
  HLS_PRAGMA(array_partition variable=tables complete dim=1)
  uint8_t taken = 0;
  Order<Store> order = stores.read();
  for (; !order.ends; ++taken) {
    prepare<S>(order.work, operands, tables, channels);
    {
      ReadLock<typename S::AccumulatorSlot> lock(slots);
      const typename S::AccumulatorSlot& slot = lock;
      for (bool holds = true; holds;) {
        const Store store = order.work;
        uint16_t group = 0;
        int first_lane = 0;
        for (uint32_t plane = 0; plane <= store.planes_m1; ++plane) {
          if (plane != 0) read_channels<S>(operands, channels);
          drain_plane<S>(store, slot, group, first_lane, channels, tables, operands, residuals,
                         results, kept);
          first_lane += S::kInLanes;
          if (store.narrow || first_lane == S::kOutLanes) {
            first_lane = 0;
            group = uint16_t(group + store.group_step);
          }
        }
        next_cycle();
        if (keeps_slot<S>(store)) order = stores.read();
        holds = keeps_slot<S>(store) && !order.ends;
        if (holds) prepare<S>(order.work, operands, tables, channels);
      }
    }
    const Counters counts = kMarks ? snapshots.read() : Counters{};
    if (!order.ends) order = stores.read();
    for (; kMarks && order.fence; order = stores.read()) mark<S>(counts, results);
  }
  discard(slots, uint8_t(order.slots - taken));
  for (; kMarks && taken != order.slots; ++taken) snapshots.read();
}

}  // namespace cnna
