// What the units are made of under Vitis HLS. sim/systemc/platform.hpp has the same names.
#pragma once

// AMD's integers stop at 1024 bits unless told otherwise. The widest here is a cycle's sums.
#define CNNA_SUMS_BITS ((1 + CNNA_PUMPING) * CNNA_OUT_LANES * (CNNA_WORD_BITS > 8 ? 48 : 32))
#if CNNA_SUMS_BITS > 1024
#define AP_INT_MAX_W CNNA_SUMS_BITS
#endif

#if __has_include(<hls_streamofblocks.h>)
#include <hls_stream.h>
#include <hls_streamofblocks.h>
#define CNNA_PROCESS(...) __VA_ARGS__
#define CNNA_JOIN()
#else
#include "../sim/threads.hpp"
#endif
#include <ap_int.h>

#include "isa.hpp"

#define CNNA_STREAM(type, name, entries, latency) \
  Stream<type> name(#name);                       \
  HLS_PRAGMA(stream variable=name depth=entries)
#define CNNA_STREAMS(type, name, count, entries, latency) \
  Stream<type> name[count];                               \
  HLS_PRAGMA(stream variable=name depth=entries)
#define CNNA_SLOTS(type, name, latency) Slots<type> name

namespace cnna {

// Synthesised C++ sees neither the clock nor the responses on its buses.
constexpr uint32_t kCapabilities = 0;
inline void next_cycle(unsigned = 1) {}
inline void spent_on(uint32_t Counters::*) {}
inline Counters counters() { return {}; }

template <int Bits>
using Int = ap_int<Bits>;
template <int Bits>
using UInt = ap_uint<Bits>;

// The low bits, as a signed number.
template <int Bits, class T>
Int<Bits> wrap(T value) {
  return Int<Bits>(value);
}

// Lanes as a buffer holds them. An array of structs would become one narrow RAM, with a cycle for
// each lane; an array of integers becomes one wide RAM.
template <class L>
using Wide = ap_uint<L::kCount * L::Lane::width>;

template <class L>
Wide<L> pack(const L& lanes) {
  HLS_PRAGMA(inline)
  constexpr int kBits = L::Lane::width;
  static_assert(kBits * L::kCount <= AP_INT_MAX_W, "an ap_uint holds all the lanes");
  Wide<L> wide = 0;
  for (int l = 0; l < L::kCount; ++l) {
    HLS_PRAGMA(unroll)
    wide.range(kBits * l + kBits - 1, kBits * l) = lanes.lane[l];
  }
  return wide;
}

template <class L>
L unpack(Wide<L> wide) {
  HLS_PRAGMA(inline)
  constexpr int kBits = L::Lane::width;
  L lanes;
  HLS_PRAGMA(array_partition variable=lanes.lane complete)
  for (int l = 0; l < L::kCount; ++l) {
    HLS_PRAGMA(unroll)
    lanes.lane[l] = wide.range(kBits * l + kBits - 1, kBits * l);
  }
  return lanes;
}

template <class T>
using Stream = hls::stream<T>;
template <class Slot>
using Slots = hls::stream_of_blocks<Slot>;  // two, by default
template <class Slot>
using WriteLock = hls::write_lock<Slot>;
template <class Slot>
using ReadLock = hls::read_lock<Slot>;

// A port is the whole address space, as an array of beats. The tool infers each loop's bursts.
template <class Beat>
using ReadPort = const Beat*;
template <class Beat>
using WritePort = Beat*;

template <class Beat>
void read_row(ReadPort<Beat> port, uint64_t first, uint64_t count, Stream<Beat>& beats) {
  for (uint64_t k = 0; k < count; ++k) {
    HLS_PRAGMA(pipeline II=1)
    beats.write(port[first + k]);
  }
}

template <class Beat>
void write_row(WritePort<Beat> port, uint64_t first, uint64_t count, Stream<Beat>& beats) {
  for (uint64_t k = 0; k < count; ++k) {
    HLS_PRAGMA(pipeline II=1)
    port[first + k] = beats.read();
  }
}

template <class Beat, int Count>
void write_array(WritePort<Beat> port, uint64_t first, const Beat (&beats)[Count]) {
  for (int k = 0; k < Count; ++k) {
    HLS_PRAGMA(pipeline II=1)
    port[first + k] = beats[k];
  }
}

// The tool waits for the responses after each loop.
template <class Beat>
void await_writes(WritePort<Beat>) {}

template <class Beat>
void tell_when_written(WritePort<Beat>, Stream<bool>& one, Stream<bool>& other) {
  one.write(true);
  other.write(true);
}

template <class Beat>
void await_acceptance(WritePort<Beat>) {}

}  // namespace cnna
