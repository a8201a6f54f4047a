// The weight-stationary array with its accumulators, and the unit that loads its weights.
#pragma once

#include "loops.hpp"
#include "shape.hpp"

namespace cnna {

// The weight at place `n` of the ports' beats, in which each value holds 2**log_pieces of them.
template <class S>
typename S::Value weight_at(const typename S::WeightBeat (&beat)[S::kWeightPorts], int n,
                            int log_pieces) {
  HLS_PRAGMA(inline)
  const int lane = n >> log_pieces, bits = S::kWordBits >> log_pieces;
  const uint32_t value = uint32_t(int(beat[lane / S::kPortLanes].lane[lane % S::kPortLanes]));
  const int sign = 1 << (bits - 1);
  const int field = int(value >> (n - (lane << log_pieces)) * bits) & (2 * sign - 1);
  return typename S::Value((field ^ sign) - sign);
}

// Builds blocks of weights as rtl/cnna_weight_loader.sv does, a row of one sweep a cycle, and hands
// each over whole. A piece is one row of a strip of columns. A diagonal block has one beat for each
// strip of the first kInLanes columns, which goes to every row with all but that row's lane zeroed.
// With taps it has one for each of them, and row 2t keeps the whole of tap t's.
template <class S>
void load_weights(Queue<Blocks>& orders,
                  Stream<typename S::WeightBeat> (&beats)[S::kWeightPorts],
                  Stream<typename S::WeightRow> (&shadow)[S::kInLanes], Stream<bool>& wanted) {
  constexpr int kLanes = S::kStripLanes, kStrips = S::kOutLanes / kLanes;
  constexpr int kDiagonalStrips = (S::kInLanes + kLanes - 1) / kLanes;
  typename S::WeightRow block[S::kInLanes] = {};
  HLS_PRAGMA(array_partition variable=block complete dim=0)

  for (Order<Blocks> order = orders.read(); !order.ends; order = orders.read()) {
    const bool diagonal = order.work.diagonal;
    const int bits = order.work.weight_bits, later_taps = S::kTaps > 1 ? order.work.taps_m1 : 0;
    const int log_pieces = bits & 4 ? S::kWordBits / 8 : bits & 8 ? S::kWordBits / 16 : 0;
    const int pieces = 1 << log_pieces, strips = diagonal ? kDiagonalStrips : kStrips;
    typename S::WeightBeat beat[S::kWeightPorts] = {};
    int row = 0, strip = 0, piece = 0;
    bool whole = false, has_beat = false;
    for (uint32_t left = order.work.beats_m1 + 1; left != 0 || whole;) {
      HLS_PRAGMA(pipeline II=1)
      const bool hands_over = whole;
      if (hands_over) {
        for (int i = 0; i < S::kInLanes; ++i) shadow[i].write(block[i]);
        whole = false;
      } else {
        if (!has_beat) {
          for (int k = 0; k < S::kWeightPorts; ++k) beat[k] = beats[k].read();
        }
        const int fitting = strip + 4 <= strips ? 4 : strip + 2 <= strips ? 2 : 1;
        const int count = fitting < pieces ? fitting : pieces, first = strip * kLanes;
        for (int l = 0; l < S::kWordBits / 4 * kLanes; ++l) {
          if (l >= count * kLanes) continue;
          const bool keeps = !diagonal || later_taps != 0 || first + l == row;
          block[row].lane[first + l] =
              keeps ? weight_at<S>(beat, piece * kLanes + l, log_pieces) : typename S::Value(0);
        }
        row = (row + 1) % S::kInLanes;
        piece = row == 0 ? 0 : (piece + count) & (pieces - 1);
        has_beat = diagonal ? row % 2 != 0 || row > 2 * later_taps : piece != 0;
        if (!has_beat) --left;
        if (row == 0) strip += count;
        whole = strip == strips;
        if (whole) strip = 0;
      }
      next_cycle();
      if (S::kPaced && hands_over) wanted.read();
    }
  }
}

// A word times the weights: kInLanes x kOutLanes multipliers, each column a chain of adders.
template <class S>
typename S::Sums multiply(const typename S::Word& word,
                          const typename S::WeightRow (&weights)[S::kInLanes]) {
  HLS_PRAGMA(inline)
  auto sums = S::Sums::all(0);
  for (int i = 0; i < S::kInLanes; ++i) {
    HLS_PRAGMA(unroll)
    for (int j = 0; j < S::kOutLanes; ++j) {
      HLS_PRAGMA(unroll)
      const Int<2 * S::kWordBits> product = word.lane[i] * weights[i].lane[j];
      sums.lane[j] += typename S::Sum(product);
    }
  }
  return sums;
}

// The same sums from half as many multipliers: each takes two neighbouring lanes' weights as
// upper * 2**kOffset + lower. Weights are never -128, so the lower lane's sum over kChainRows rows
// stays inside the offset. Taller arrays add up several such chains.
template <class S>
typename S::Sums multiply_packed(const typename S::Word& word,
                                 const typename S::WeightRow (&weights)[S::kInLanes]) {
  HLS_PRAGMA(inline)
  constexpr int kOffset = 19, kPairBits = 27, kChainRows = S::kInLanes < 16 ? S::kInLanes : 16;
  auto sums = S::Sums::all(0);
  for (int j = 0; j < S::kOutLanes; j += 2) {
    HLS_PRAGMA(unroll)
    for (int first = 0; first < S::kInLanes; first += kChainRows) {
      HLS_PRAGMA(unroll)
      Int<2 * kOffset> chain = 0;
      for (int i = first; i < first + kChainRows; ++i) {
        HLS_PRAGMA(unroll)
        const Int<kPairBits> pair = weights[i].lane[j + 1] * (1 << kOffset) + weights[i].lane[j];
        chain += Int<kPairBits + 8>(word.lane[i]) * pair;
      }
      const Int<kOffset> lower = wrap<kOffset>(chain);
      sums.lane[j] += typename S::Sum(lower);
      // A negative lower sum has borrowed one from the upper.
      sums.lane[j + 1] += typename S::Sum((chain >> kOffset) + int(lower < 0));
    }
  }
  return sums;
}

// As rtl/cnna_pair.sv: a multiplier serves two rows, and each sum has their w0*w1 too much.
template <class S>
typename S::Sums multiply_paired(const typename S::Word& word,
                                 const typename S::WeightRow (&weights)[S::kInLanes]) {
  HLS_PRAGMA(inline)
  using Factor = Int<S::kWordBits + 1>;
  using Product = Int<2 * S::kWordBits + 2>;
  typename S::Sum correction = 0;
  for (int i = 0; i < S::kInLanes; i += 2) {
    HLS_PRAGMA(unroll)
    correction -= typename S::Sum(Product(word.lane[i]) * word.lane[i + 1]);
  }
  auto sums = S::Sums::all(correction);
  for (int i = 0; i < S::kInLanes; i += 2) {
    HLS_PRAGMA(unroll)
    for (int j = 0; j < S::kOutLanes; ++j) {
      HLS_PRAGMA(unroll)
      const Factor left = word.lane[i] + weights[i + 1].lane[j];
      const Factor right = word.lane[i + 1] + weights[i].lane[j];
      sums.lane[j] += typename S::Sum(Product(left) * right);
    }
  }
  return sums;
}

// The latest pixels, oldest first: those whose sums are due, and the later ones that they need.
template <class S>
struct Window {
  static constexpr int kWords = ((S::kTaps + S::kPixels - 2) / S::kPixels + 1) * S::kPixels;
  typename S::Word words[kWords];

  void shift_in(const Pixel<S>& pixel) {
    HLS_PRAGMA(inline)
    constexpr int kOld = kWords - S::kPixels;
    for (int k = 0; k < kOld; ++k) words[k] = words[k + S::kPixels];
    for (int p = 0; p < S::kPixels; ++p) words[kOld + p] = pixel.words[p];
  }

  // The sums of the due pixel `p`. These are multipliers of their own, kTaps for each lane.
  typename S::Sums filter(int p, int taps_m1,
                          const typename S::WeightRow (&weights)[S::kInLanes]) const {
    HLS_PRAGMA(inline)
    const int first = kWords - ((taps_m1 + S::kPixels - 1) / S::kPixels + 1) * S::kPixels + p;
    auto sums = S::Sums::all(0);
    for (int t = 0; t < S::kTaps; ++t) {
      HLS_PRAGMA(unroll)
      if (t > taps_m1) continue;
      for (int l = 0; l < S::kInLanes; ++l) {
        HLS_PRAGMA(unroll)
        const Int<2 * S::kWordBits> product = words[first + t].lane[l] * weights[2 * t].lane[l];
        sums.lane[l] += typename S::Sum(product);
      }
    }
    return sums;
  }
};

// Into the totals of the cycle's pixel `p`.
template <class S>
void accumulate(const Pixel<S>& pixel, int p, const typename S::Sums& sums,
                typename S::Totals& totals) {
  HLS_PRAGMA(inline)
  const int first = p * S::kOutLanes;
  if (pixel.maximum && !pixel.clear) {  // lane-wise, and of single values
    for (int j = 0; j < S::kOutLanes; ++j) {
      HLS_PRAGMA(unroll)
      typename S::Sum& total = totals.lane[first + j];
      if (j >= S::kInLanes) total += sums.lane[j];
      else if (wrap<S::kWordBits>(sums.lane[j]) > wrap<S::kWordBits>(total)) total = sums.lane[j];
    }
    return;
  }
  for (int j = 0; j < S::kOutLanes; ++j) {
    HLS_PRAGMA(unroll)
    typename S::Sum& total = totals.lane[first + j];
    total = pixel.clear ? sums.lane[j] : typename S::Sum(total + sums.lane[j]);
  }
}

// One pipelined loop fills a whole slot, kPixels a cycle, across blocks and instructions. The
// counters at each slot's end go along with it, for a MARK.
template <class S>
void run_array(Stream<Pixel<S>>& pixels, Stream<typename S::WeightRow> (&shadow)[S::kInLanes],
               Stream<bool>& wanted, Stream<bool>& freed,
               Slots<typename S::AccumulatorSlot>& slots, Stream<Counters>& snapshots) {
  typename S::WeightRow weights[S::kInLanes] = {};
  HLS_PRAGMA(array_partition variable=weights complete dim=0)
  Window<S> window = {};
  HLS_PRAGMA(array_partition variable=window.words complete dim=0)

  while (!pixels.read().ends) {
    spent_on(&Counters::wait_activations);
    WriteLock<typename S::AccumulatorSlot> lock(slots);
    typename S::AccumulatorSlot& slot = lock;
    spent_on(&Counters::wait_accumulators);
    for (bool finished = false; !finished;) {
      HLS_PRAGMA(pipeline II=1)
      HLS_PRAGMA(dependence variable=slot inter RAW distance=kMinBlockCycles true)
      const Pixel<S> pixel = pixels.read();
      spent_on(&Counters::wait_activations);
      if (pixel.swaps) {
        for (int i = 0; i < S::kInLanes; ++i) weights[i] = shadow[i].read();
        spent_on(&Counters::wait_weights);
      }
      if (S::kPaced && pixel.wants_weights) wanted.write(true);
      if (S::kPaced && pixel.frees_activations) freed.write(true);
      const bool filters = S::kTaps > 1 && pixel.taps_m1 != 0;
      if (filters) window.shift_in(pixel);
      if (pixel.sums) {
        const unsigned index = within<S::kAccumulatorWords>(pixel.accumulator);
        auto totals = unpack<typename S::Totals>(slot[index]);
        for (int p = 0; p < S::kPixels; ++p) {
          HLS_PRAGMA(unroll)
          const typename S::Word& word = pixel.words[p];
          const auto sums = filters                   ? window.filter(p, pixel.taps_m1, weights)
                            : S::kPairing             ? multiply_paired<S>(word, weights)
                            : S::kProductsPerDsp == 2 ? multiply_packed<S>(word, weights)
                                                      : multiply<S>(word, weights);
          accumulate<S>(pixel, p, sums, totals);
        }
        slot[index] = pack(totals);
      }
      finished = pixel.finishes_slot;
      next_cycle();
      spent_on(pixel.valid && !pixel.spare ? &Counters::busy : &Counters::wait_weights);
    }
    if (S::kFusion && S::kCounts) snapshots.write(counters());
  }
}

}  // namespace cnna
