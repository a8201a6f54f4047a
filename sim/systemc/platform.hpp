// What the units of hls/ are made of in the timed model. hls/vitis.hpp has the same names.
#pragma once

#include <type_traits>

#include "isa.hpp"
#include "masters.hpp"

#define CNNA_STREAM(type, name, depth, latency) Stream<type> name(#name, depth, latency)
#define CNNA_STREAMS(type, name, count, depth, latency)                                    \
  StreamArray<type, std::make_index_sequence<count>> name##_array(#name, depth, latency); \
  auto& name = name##_array.streams
#define CNNA_SLOTS(type, name, latency) Slots<type> name(#name, latency)
#define CNNA_PROCESS(...) Kernel::active->fork(#__VA_ARGS__, [&] { __VA_ARGS__; })
#define CNNA_JOIN() Kernel::active->join()

namespace cnna {

// The model counts cycles and sees the DRAM's responses, which synthesised C++ cannot.
constexpr uint32_t kCapabilities =
    uint32_t(Capability::kCounters) | uint32_t(Capability::kBusErrors);

// The machine's own integers, many times faster than ap_int. They may be wider than `Bits`, so the
// units call `wrap` wherever bits are to be dropped.
template <int Bits>
using Int = std::conditional_t<
    Bits <= 8, int8_t,
    std::conditional_t<Bits <= 16, int16_t, std::conditional_t<Bits <= 32, int32_t, int64_t>>>;
template <int Bits>
using UInt = std::make_unsigned_t<Int<Bits>>;

template <int Bits>
Int<Bits> wrap(uint64_t value) {
  return Int<Bits>(int64_t(value << (64 - Bits)) >> (64 - Bits));
}

// A buffer holds lanes as they are.
template <class L>
using Wide = L;

template <class L>
const L& pack(const L& lanes) {
  return lanes;
}

template <class L>
const L& unpack(const L& wide) {
  return wide;
}

template <class Beat>
using ReadPort = ReadMaster*;
template <class Beat>
using WritePort = WriteMaster*;

inline void read_row(ReadMaster* port, uint64_t first, uint64_t count, Fifo& beats) {
  port->read(first, count, beats);
}

inline void write_row(WriteMaster* port, uint64_t first, uint64_t count, Fifo& beats) {
  port->write(first, count, beats);
}

template <class Beat, int Count>
void write_array(WriteMaster* port, uint64_t first, const Beat (&beats)[Count]) {
  port->write(first, Count, beats);
}

inline void await_writes(WriteMaster* port) { port->await_responses(); }

inline void await_acceptance(WriteMaster* port) { port->await_acceptance(); }

inline void tell_when_written(WriteMaster* port, Stream<bool>& one, Stream<bool>& other) {
  port->tell_when_written(one);
  port->tell_when_written(other);
}

inline void next_cycle(unsigned cycles = 1) { now += cycles; }

// What the array has done with each cycle of a run.
struct Tally {
  static inline Tally* active;
  Cycle start, counted;
  Counters counters;
};

// The cycles that are not yet counted went on this.
inline void spent_on(uint32_t Counters::*activity) {
  Tally& tally = *Tally::active;
  if (now <= tally.counted) return;
  tally.counters.*activity += uint32_t(now - std::exchange(tally.counted, now));
}

inline Counters counters() {
  spent_on(&Counters::wait_activations);
  Tally& tally = *Tally::active;
  tally.counters.cycles = uint32_t(now - tally.start);
  return tally.counters;
}

}  // namespace cnna
