// The core's parameters, the sizes that follow from them, and what its channels carry.
#pragma once

#include "isa.hpp"

namespace cnna {

// Values that move side by side, in one cycle.
template <class T, int Count>
struct Lanes {
  using Lane = T;
  static constexpr int kCount = Count;

  T lane[Count];

  // Empty braces would not do: they leave an ap_int undefined.
  static Lanes all(T value) {
    HLS_PRAGMA(inline)
    Lanes lanes;
    for (T& each : lanes.lane) {
      HLS_PRAGMA(unroll)
      each = value;
    }
    return lanes;
  }
};

// The widest beat, up to `bus_bits`, that divides `row_bits`.
constexpr int common_beat(int bus_bits, int row_bits) {
  return (bus_bits | row_bits) & -(bus_bits | row_bits);
}

// Of `words` in all. What the two slots leave is the scratchpad.
constexpr int slot_words(int words, bool fusion) {
  const int least = 3 * words / 8 < kRoomySlotWords ? 3 * words / 8 : kRoomySlotWords;
  return !fusion ? words / 2 : words / 8 > least ? words / 8 : least;
}

// The parameters are those of rtl/cnna_core.sv and of cnna.hardware.config.Config.
template <int WordBits,           // in a value: 8 or 16
          int InLanes,            // rows of the array; a word is one pixel of this many channels
          int OutLanes,           // columns of the array, a multiple of InLanes
          int ActivationKib,      // the activation slots and the scratchpad together
          int AccumulatorPixels,  // in each accumulator slot
          int AxiBits,            // the widest port
          int BurstBeats,         // the longest burst
          int ProductsPerDsp,     // 2 needs 8-bit words and a DSP48E2
          int Pairing,            // 1: a multiplier serves two rows
          int Pumping,            // 1: two pixels a cycle; with one clock, twice the multipliers
          int WeightPorts,        // that read weights side by side
          int Gating,             // 1: the drain has tables and products
          int Fusion,             // 1: a scratchpad, waits and marks
          int DepthwiseTaps,      // the most taps in a block of lane-wise work
          int PixelReader>        // 1: a LOAD makes words of a camera's pixels
struct Shape {
  static constexpr int kWordBits = WordBits, kInLanes = InLanes, kOutLanes = OutLanes;
  static constexpr int kProductsPerDsp = ProductsPerDsp;
  static constexpr int kPairing = Pairing, kPixels = 1 + Pumping, kWeightPorts = WeightPorts;
  static constexpr bool kGating = Gating, kFusion = Fusion;
  static constexpr bool kCounts = kCapabilities & uint32_t(Capability::kCounters);
  // In the timed model, weights and windows get no further ahead of the array than in the RTL.
  // Without fences, a lead would show in every band of a layer.
  static constexpr bool kPaced = Fusion && kCounts;
  static constexpr int kTaps = DepthwiseTaps < InLanes / 2 ? DepthwiseTaps : InLanes / 2;
  static constexpr bool kReadsPixels = PixelReader && InLanes >= kPixelBytes;
  static constexpr int kSumBits = WordBits > 8 ? 48 : 32;
  static constexpr int kBufferWords = ActivationKib * 1024 * 8 / (InLanes * WordBits);
  static constexpr int kSlotWords = slot_words(kBufferWords, Fusion);
  static constexpr int kScratchpadWords = Fusion ? kBufferWords - 2 * kSlotWords : 1;
  static constexpr int kAccumulatorWords = (AccumulatorPixels + kPixels - 1) / kPixels;

  static constexpr int kProgramBits = AxiBits;
  static constexpr int kMapBits = common_beat(AxiBits, InLanes * WordBits);
  static constexpr int kWeightBits = common_beat(AxiBits, OutLanes * WordBits / WeightPorts);
  static constexpr int kMapLanes = kMapBits / WordBits, kWordBeats = InLanes / kMapLanes;
  static constexpr int kPortLanes = kWeightBits / WordBits, kStripLanes = WeightPorts * kPortLanes;
  static constexpr int kInstructionBeats = kInstructionBytes * 8 / AxiBits;
  static constexpr int kChannelBeats = InLanes * Channel::kBytes * 8 / kMapBits;  // of a plane
  static constexpr int kBeatSegments = kMapBits / 8 / Segment::kBytes;
  static constexpr int kLevelBeats = kPixelLevels * kPixelBytes / kMapLanes;
  static constexpr int kBurstBeats = BurstBeats;
  static constexpr int kProgramBurstBeats =
      BurstBeats < kFetchBurstBeats ? BurstBeats : kFetchBurstBeats;

  // FIFO depths. One that a port fills or empties must hold a whole burst.
  static constexpr int kQueueDepth = cnna::kQueueDepth - 1;  // and a unit holds one more
  static constexpr int kProgramDepth = kFetchFifoBeats;
  static constexpr int kWeightDepth = kWeightFifoBeats;
  static constexpr int kMapDepth =
      BurstBeats > kShortBurstBeats ? kDeepMapFifoBeats : kMapFifoBeats;
  static constexpr int kPixelDepth = 32;
  static constexpr int kResidualDepth = kResidualFifoWords;
  static constexpr int kKeptDepth = 64;  // more than the drain's latency, so it never refuses
  static constexpr int kAccessDepth = 4 * cnna::kQueueDepth;  // so it is never the first to fill
  static constexpr int kCompleteDepth = kAccessDepth + kFurthestWait + 2;  // so it never fills

  static constexpr int kCascadeLatency =
      (InLanes >> Pairing) / kPixels + Pairing * kPairingLatency + Pumping * kPumpingLatency;
  static constexpr int kResultLatency = kDrainLatency + Gating * kGatingLatency;

  using Value = Int<WordBits>;
  using Sum = UInt<kSumBits>;  // two's complement; unsigned, because it may wrap
  using Word = Lanes<Value, InLanes>;
  using WeightRow = Lanes<Value, OutLanes>;
  using Sums = Lanes<Sum, OutLanes>;
  using Totals = Lanes<Sum, kPixels * OutLanes>;  // of one cycle's pixels, side by side
  using ProgramBeat = Lanes<uint32_t, AxiBits / 32>;
  using MapBeat = Lanes<Value, kMapLanes>;
  using WeightBeat = Lanes<Value, kPortLanes>;
  using ActivationSlot = Wide<Word>[kSlotWords];
  using AccumulatorSlot = Wide<Totals>[kAccumulatorWords];

  static Identity identity() {
    constexpr uint32_t kAll =
        kCapabilities | Gating * uint32_t(Capability::kGating) | uint32_t(Capability::kZeroPoints) |
        uint32_t(Capability::kWideResults) | uint32_t(Capability::kNarrowWeights);
    return {kMagic, kVersion, kAll, WordBits, InLanes, OutLanes, ActivationKib,
            AccumulatorPixels, AxiBits, BurstBeats, Pairing, Pumping, WeightPorts - 1, Fusion,
            DepthwiseTaps - 1, PixelReader};
  }
};

// The shape that this build is for: the Ultra96's plain core, unless all the macros are defined.
#ifdef CNNA_WORD_BITS
using Configured =
    Shape<CNNA_WORD_BITS, CNNA_IN_LANES, CNNA_OUT_LANES, CNNA_ACTIVATION_KIB,
          CNNA_ACCUMULATOR_PIXELS, CNNA_AXI_BITS, CNNA_BURST_BEATS, CNNA_PRODUCTS_PER_DSP,
          CNNA_PAIRING, CNNA_PUMPING, CNNA_WEIGHT_PORTS, CNNA_GATING, CNNA_FUSION,
          CNNA_DEPTHWISE_TAPS, CNNA_PIXEL_READER>;
#else
using Configured = Shape<16, 16, 16, 256, 512, 128, 16, 1, 0, 0, 1, 1, 0, 1, 0>;
#endif

template <class S>
bool keeps_slot(const Store& store) {
  return store.upper || (S::kFusion && store.keep);
}

// No more than the core has.
template <class S>
uint8_t taps_m1(const Compute& compute) {
  return !compute.diagonal ? 0 : compute.taps_m1 < S::kTaps ? compute.taps_m1 : S::kTaps - 1;
}

// An entry of a unit's queue: work, a fence, or the end of the program. The drain takes no part in
// a fence, and there it stands for a MARK.
template <class Work>
struct Order {
  Work work;
  bool fence, ends;
  uint8_t slots;  // with `ends`: how many the unit was handed in all; wraps

  static Order of(const Work& work) { return {work, false, false, 0}; }
  static Order fence_with(const Work& work) { return {work, true, false, 0}; }
  static Order end(uint8_t slots = 0) { return {{}, false, true, slots}; }
};

template <class Work>
using Queue = Stream<Order<Work>>;

// Lets go of the slots that a refused or unfinished program left behind.
template <class Slot>
void discard(Slots<Slot>& slots, uint8_t count) {
  for (; count != 0; --count) ReadLock<Slot> unread(slots);
}

// Rows of consecutive bus beats in DRAM, or in the scratchpad if the address is a PLACE.
struct Box {
  uint64_t address;
  uint64_t beats;
  uint16_t rows_m1, planes_m1;
  uint32_t row_stride, plane_stride;
};

// What a reader of maps fetches, or passes on to the scratchpad.
struct Read {
  Box box;
  bool on_chip, waits;

  static Order<Read> of(const Box& box) { return Order<Read>::of({box, false, false}); }
};

// The weights of one COMPUTE.
struct Blocks {
  uint32_t beats_m1;
  uint8_t weight_bits;
  bool diagonal;
  uint8_t taps_m1;
};

// What the writer writes: a box of the drain's beats, or after a fence perhaps a record, at the
// box's address.
struct Output {
  enum Kind : uint8_t { kNothing, kResults, kOnChip, kMark, kCounters, kIdentity };
  Box box;
  Kind kind;
};

// One cycle of the array's work. Ahead of each accumulator slot goes a pixel that only opens it.
template <class S>
struct Pixel {
  typename S::Word words[S::kPixels];
  uint16_t accumulator;  // a word of the slot
  uint8_t taps_m1;
  bool valid;
  bool sums;   // with taps, a block's first cycles only fill the window
  bool spare;  // and its last may only empty it
  bool swaps;  // the next block of weights takes over
  bool wants_weights, frees_activations;  // for kPaced: the next block may load; the slot is done
  bool clear, maximum;
  bool finishes_slot;
  bool ends;  // in place of an opening pixel: the program is over
};

}  // namespace cnna
