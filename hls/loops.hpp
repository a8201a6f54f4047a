// Loop nests as counters, so that a whole nest is one pipelined loop and needs no multiplier.
// Level 0 is the innermost.
#pragma once

#include "bits.hpp"

namespace cnna {

template <int Levels>
struct Nest {
  uint16_t counts_m1[Levels];
  uint16_t at[Levels] = {};

  // Moves on, and returns the level that advanced: `Levels` after the last iteration.
  int step() {
    HLS_PRAGMA(inline)
    for (int level = 0; level < Levels; ++level) {
      HLS_PRAGMA(unroll)
      if (at[level] != counts_m1[level]) {
        ++at[level];
        return level;
      }
      at[level] = 0;
    }
    return Levels;
  }

  // Whether this level and those outside it are in their last iteration.
  bool ends_from(int first) const {
    HLS_PRAGMA(inline)
    bool ends = true;
    for (int level = first; level < Levels; ++level) ends = ends && at[level] == counts_m1[level];
    return ends;
  }
};

// A 16-bit position that follows a Nest. It is always the start plus, for each level, that
// level's counter times its stride.
template <int Levels>
class Stride {
 public:
  Stride(uint16_t start, const uint16_t (&strides)[Levels]) {
    HLS_PRAGMA(inline)
    HLS_PRAGMA(array_partition variable=strides_ complete)
    HLS_PRAGMA(array_partition variable=origins_ complete)
    for (int level = 0; level < Levels; ++level) {
      HLS_PRAGMA(unroll)
      strides_[level] = strides[level];
      origins_[level] = start;
    }
  }

  uint16_t value() const { return origins_[0]; }

  void step(int advanced) {
    HLS_PRAGMA(inline)
    if (advanced == 0) {
      origins_[0] = uint16_t(origins_[0] + strides_[0]);
    } else if (advanced < Levels) {
      const uint16_t next = uint16_t(origins_[advanced] + strides_[advanced]);
      for (int level = 0; level < Levels; ++level) {
        HLS_PRAGMA(unroll)
        if (level <= advanced) origins_[level] = next;
      }
    }
  }

 private:
  uint16_t strides_[Levels], origins_[Levels];
};

// No program can reach outside a buffer, though one that tries computes nonsense.
template <int Size>
unsigned within(unsigned index) {
  HLS_PRAGMA(inline)
  return index < Size ? index : 0;
}

}  // namespace cnna
