// What may follow a rescale: Lookup.apply and `product` of cnna/graph/lookup.py.
#pragma once

#include "movers.hpp"

namespace cnna {

using Table = Packed<Segment::kBytes>[kTableSegments];

template <int Bits>
Int<Bits> saturate(Int<64> value) {
  HLS_PRAGMA(inline)
  constexpr int kHighest = (1 << (Bits - 1)) - 1;
  if (value > kHighest) return Int<Bits>(kHighest);
  return value < ~kHighest ? Int<Bits>(~kHighest) : Int<Bits>(value);
}

// Zero lies in the middle of the table.
inline Int<16> look_up(const Table& table, Int<64> position) {
  HLS_PRAGMA(inline)
  constexpr int kBits = 9 + kFractionBits;
  static_assert(kTableSegments << kFractionBits == 1 << kBits, "a position spans the table");
  const int place = int(saturate<kBits>(position)) + (1 << (kBits - 1));
  const Segment segment = Segment::decode(table[place >> kFractionBits]);
  const int rise = segment.slope * (place & ((1 << kFractionBits) - 1));
  return wrap<16>(segment.value + ((rise + (1 << (kFractionBits - 1))) >> kFractionBits));
}

inline Int<64> through_gate(Int<64> rescaled, Int<16> residual, const Channel& channel, Gate gate,
                            const Table& table) {
  HLS_PRAGMA(inline)
  const Int<kWideBits> wide = saturate<kWideBits>(rescaled);
  const Int<16> multiplier = channel.negative_multiplier;
  const bool direct = gate == Gate::kDirect;
  const Int<64> stretched = (Int<64>(wide) * multiplier) >> (4 * channel.exponent);
  const Int<kWideBits> factor =
      direct ? wrap<kWideBits>(Int<64>(multiplier) * (1 << 4 * (channel.exponent & 3))) : wide;
  const int centre = channel.centres_residual ? int(wrap<kZeroPointBits>(multiplier)) : 0;
  const Int<16> centred = wrap<16>(residual - centre);
  const Int<16> word =
      gate == Gate::kProduct ? centred : look_up(table, direct ? Int<64>(wide) : stretched);
  return (Int<64>(factor) * word + (1 << (kProductShift - 1))) >> kProductShift;
}

// A segment a cycle, into every lane's copy.
template <class S>
void read_table(Stream<typename S::MapBeat>& operands, Table (&tables)[S::kMapLanes]) {
  constexpr int kValues = Segment::kBytes * 8 / S::kWordBits;  // in a segment
  typename S::MapBeat beat = S::MapBeat::all(0);
  for (int k = 0; k < kTableSegments; ++k) {
    HLS_PRAGMA(pipeline II=1)
    if (k % S::kBeatSegments == 0) beat = operands.read();
    Packed<Segment::kBytes> segment = {};
    for (int v = 0; v < kValues; ++v) {
      segment.template shift_in<S::kWordBits>(
          uint32_t(int(beat.lane[k % S::kBeatSegments * kValues + v])));
    }
    for (int l = 0; l < S::kMapLanes; ++l) tables[l][k] = segment;
    next_cycle();
  }
}

}  // namespace cnna
