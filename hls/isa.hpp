// Generated from cnna/hardware/ by `python -m cnna.hardware.generate`. Do not edit.
// A field named *_m1 holds a count less one.
#pragma once

#include "bits.hpp"

namespace cnna {

constexpr int kInstructionBytes = 64;
constexpr int kAddressBits = 40;
constexpr int kMinBlockCycles = 5;
constexpr int kFurthestWait = 15;
constexpr int kPixelBytes = 3;
constexpr int kPixelLevels = 256;
constexpr int kMagic = 1634627171;
constexpr int kVersion = 2;
constexpr int kLimitBits = 16;
constexpr int kZeroPointBits = 8;
constexpr int kWideBits = 25;
constexpr int kProductShift = 18;
constexpr int kTableSegments = 512;
constexpr int kFractionBits = 10;
constexpr int kRoomySlotWords = 512;
constexpr int kQueueDepth = 16;
constexpr int kFetchFifoBeats = 32;
constexpr int kFetchBurstBeats = 16;
constexpr int kWeightFifoBeats = 512;
constexpr int kMapFifoBeats = 256;
constexpr int kShortBurstBeats = 32;
constexpr int kDeepMapFifoBeats = 512;
constexpr int kQueueLatency = 2;
constexpr int kReadLatency = 4;
constexpr int kArrayLatency = 7;
constexpr int kPairingLatency = 3;
constexpr int kPumpingLatency = 1;
constexpr int kDrainLatency = 15;
constexpr int kGatingLatency = 12;
constexpr int kCopyLatency = 4;
constexpr int kResidualFifoWords = 16;

using Instruction = Packed<kInstructionBytes>;

enum class Opcode : uint32_t {
  kLoad = 0x1,
  kCompute = 0x2,
  kStore = 0x3,
  kFence = 0x4,
  kQuery = 0x5,
  kMark = 0x6,
};

enum class Capability : uint32_t {
  kCounters = 0x1,
  kBusErrors = 0x2,
  kGating = 0x4,
  kZeroPoints = 0x8,
  kWideResults = 0x10,
  kNarrowWeights = 0x20,
};

enum class Gate : uint32_t {
  kNone = 0x0,
  kGated = 0x1,
  kDirect = 0x2,
  kProduct = 0x3,
};

enum class Register : uint32_t {
  kControl = 0x0,
  kGlobalInterrupt = 0x4,
  kInterruptEnable = 0x8,
  kInterruptStatus = 0xC,
  kProgramLow = 0x10,
  kProgramHigh = 0x14,
  kLength = 0x1C,
  kStatus = 0x24,
  kAbort = 0x30,
  kCycles = 0x34,
};

enum class Control : uint32_t {
  kStart = 0x1,
  kDone = 0x2,
  kIdle = 0x4,
  kReady = 0x8,
};

enum class Status : uint32_t {
  kOk = 0x0,
  kBadInstruction = 0x1,
  kReadError = 0x2,
  kWriteError = 0x3,
  kAborted = 0x4,
  kSoftError = 0x5,
};

struct Load {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  uint16_t columns_m1;
  uint16_t rows_m1;
  uint16_t planes_m1;
  bool pad_words;
  bool on_chip;
  uint8_t after;
  bool pixels;
  bool load_levels;
  uint64_t source;
  uint32_t row_stride;
  uint32_t plane_stride;
  uint64_t padding;
  uint16_t row_beats_m1;
  uint8_t skip;
  uint8_t step_m1;
  uint16_t x;
  uint16_t y;
  uint16_t width;
  uint16_t height;
  int8_t pad_0;
  int8_t pad_1;
  int8_t pad_2;

  static Load decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        uint16_t(bits.get<8, 16>()),
        uint16_t(bits.get<24, 16>()),
        uint16_t(bits.get<40, 16>()),
        bool(bits.get<56, 1>()),
        bool(bits.get<57, 1>()),
        uint8_t(bits.get<58, 4>()),
        bool(bits.get<62, 1>()),
        bool(bits.get<63, 1>()),
        uint64_t(bits.get<64, 64>()),
        uint32_t(bits.get<128, 32>()),
        uint32_t(bits.get<160, 32>()),
        uint64_t(bits.get<192, 64>()),
        uint16_t(bits.get<256, 16>()),
        uint8_t(bits.get<272, 5>()),
        uint8_t(bits.get<277, 4>()),
        uint16_t(bits.get<281, 16>()),
        uint16_t(bits.get<297, 16>()),
        uint16_t(bits.get<313, 16>()),
        uint16_t(bits.get<329, 16>()),
        int8_t(bits.get_signed<345, 8>()),
        int8_t(bits.get_signed<353, 8>()),
        int8_t(bits.get_signed<361, 8>()),
    };
  }
};

struct Compute {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  bool clear;
  bool finish;
  bool free;
  bool diagonal;
  bool hold;
  bool maximum;
  uint16_t columns_m1;
  uint16_t rows_m1;
  uint16_t kernel_columns_m1;
  uint64_t weights;
  uint32_t weight_beats_m1;
  uint16_t kernel_rows_m1;
  uint16_t planes_m1;
  uint16_t groups_m1;
  uint16_t start;
  uint16_t row_step;
  uint16_t kernel_row_step;
  uint16_t plane_step;
  uint16_t group_step;
  uint16_t x;
  uint16_t y;
  uint16_t stride_x;
  uint16_t stride_y;
  uint16_t dilation_x;
  uint16_t dilation_y;
  uint16_t width;
  uint16_t height;
  int8_t pad_value;
  bool pad_words;
  uint8_t weight_bits;
  uint8_t taps_m1;

  static Compute decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        bool(bits.get<8, 1>()),
        bool(bits.get<9, 1>()),
        bool(bits.get<10, 1>()),
        bool(bits.get<11, 1>()),
        bool(bits.get<12, 1>()),
        bool(bits.get<13, 1>()),
        uint16_t(bits.get<14, 16>()),
        uint16_t(bits.get<30, 16>()),
        uint16_t(bits.get<46, 16>()),
        uint64_t(bits.get<64, 64>()),
        uint32_t(bits.get<128, 24>()),
        uint16_t(bits.get<152, 16>()),
        uint16_t(bits.get<168, 16>()),
        uint16_t(bits.get<184, 16>()),
        uint16_t(bits.get<200, 16>()),
        uint16_t(bits.get<216, 16>()),
        uint16_t(bits.get<232, 16>()),
        uint16_t(bits.get<248, 16>()),
        uint16_t(bits.get<264, 16>()),
        uint16_t(bits.get<280, 16>()),
        uint16_t(bits.get<296, 16>()),
        uint16_t(bits.get<312, 16>()),
        uint16_t(bits.get<328, 16>()),
        uint16_t(bits.get<344, 16>()),
        uint16_t(bits.get<360, 16>()),
        uint16_t(bits.get<376, 16>()),
        uint16_t(bits.get<392, 16>()),
        int8_t(bits.get_signed<408, 8>()),
        bool(bits.get<416, 1>()),
        uint8_t(bits.get<417, 4>()),
        uint8_t(bits.get<421, 3>()),
    };
  }
};

struct Store {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  bool narrow;
  bool add_residual;
  uint16_t columns_m1;
  uint16_t rows_m1;
  uint16_t planes_m1;
  uint64_t target;
  uint64_t channels;
  uint64_t residual;
  uint32_t row_stride;
  uint32_t plane_stride;
  uint8_t pool_columns_m1;
  uint8_t pool_rows_m1;
  uint16_t pool_row_step;
  uint16_t row_step;
  uint16_t group_step;
  int16_t low;
  int16_t high;
  uint8_t gate;
  bool load_table;
  bool upper;
  bool keep;
  bool on_chip;
  bool residual_on_chip;
  uint8_t after;
  uint64_t segments;

  static Store decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        bool(bits.get<8, 1>()),
        bool(bits.get<9, 1>()),
        uint16_t(bits.get<10, 16>()),
        uint16_t(bits.get<26, 16>()),
        uint16_t(bits.get<42, 16>()),
        uint64_t(bits.get<64, 64>()),
        uint64_t(bits.get<128, 64>()),
        uint64_t(bits.get<192, 64>()),
        uint32_t(bits.get<256, 32>()),
        uint32_t(bits.get<288, 32>()),
        uint8_t(bits.get<320, 8>()),
        uint8_t(bits.get<328, 8>()),
        uint16_t(bits.get<336, 16>()),
        uint16_t(bits.get<352, 16>()),
        uint16_t(bits.get<368, 16>()),
        int16_t(bits.get_signed<384, 16>()),
        int16_t(bits.get_signed<400, 16>()),
        uint8_t(bits.get<416, 2>()),
        bool(bits.get<418, 1>()),
        bool(bits.get<419, 1>()),
        bool(bits.get<420, 1>()),
        bool(bits.get<421, 1>()),
        bool(bits.get<422, 1>()),
        uint8_t(bits.get<423, 4>()),
        uint64_t(bits.get<448, 64>()),
    };
  }
};

struct Fence {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  bool log;
  uint64_t target;

  static Fence decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        bool(bits.get<8, 1>()),
        uint64_t(bits.get<64, 64>()),
    };
  }
};

struct Query {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  uint64_t target;

  static Query decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        uint64_t(bits.get<64, 64>()),
    };
  }
};

struct Mark {
  static constexpr int kBytes = 64;
  uint8_t opcode;
  uint64_t target;

  static Mark decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint8_t(bits.get<0, 8>()),
        uint64_t(bits.get<64, 64>()),
    };
  }
};

struct Place {
  static constexpr int kBytes = 8;
  uint32_t ring;
  uint32_t words;
  uint32_t first;

  static Place decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        uint32_t(bits.get<0, 20>()),
        uint32_t(bits.get<20, 20>()),
        uint32_t(bits.get<40, 20>()),
    };
  }
};

struct Channel {
  static constexpr int kBytes = 16;
  int64_t bias;
  int16_t multiplier;
  int16_t negative_multiplier;
  uint8_t shift;
  int32_t residual_multiplier;
  uint8_t exponent;
  int8_t zero_point;
  bool centres_residual;

  static Channel decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        int64_t(bits.get_signed<0, 48>()),
        int16_t(bits.get_signed<48, 16>()),
        int16_t(bits.get_signed<64, 16>()),
        uint8_t(bits.get<80, 6>()),
        int32_t(bits.get_signed<86, 25>()),
        uint8_t(bits.get<111, 3>()),
        int8_t(bits.get_signed<114, 8>()),
        bool(bits.get<122, 1>()),
    };
  }
};

struct Segment {
  static constexpr int kBytes = 4;
  int16_t value;
  int16_t slope;

  static Segment decode(const Packed<kBytes>& bits) {
    HLS_PRAGMA(inline)
    return {
        int16_t(bits.get_signed<0, 16>()),
        int16_t(bits.get_signed<16, 13>()),
    };
  }
};

struct Counters {
  static constexpr int kBytes = 64;
  uint32_t cycles;
  uint32_t busy;
  uint32_t wait_activations;
  uint32_t wait_accumulators;
  uint32_t wait_weights;

  Packed<kBytes> encode() const {
    return {{
        cycles,
        busy,
        wait_activations,
        wait_accumulators,
        wait_weights,
    }};
  }
};

struct Identity {
  static constexpr int kBytes = 64;
  uint32_t magic;
  uint32_t version;
  uint32_t capabilities;
  uint32_t word_bits;
  uint32_t in_lanes;
  uint32_t out_lanes;
  uint32_t activation_kib;
  uint32_t accumulator_pixels;
  uint32_t axi_bits;
  uint32_t burst_beats;
  uint32_t pairing;
  uint32_t pumping;
  uint32_t weight_ports_m1;
  uint32_t fusion;
  uint32_t depthwise_taps_m1;
  uint32_t pixel_reader;

  Packed<kBytes> encode() const {
    return {{
        magic,
        version,
        capabilities,
        word_bits,
        in_lanes,
        out_lanes,
        activation_kib,
        accumulator_pixels,
        axi_bits,
        burst_beats,
        pairing,
        pumping,
        weight_ports_m1,
        fusion,
        depthwise_taps_m1,
        pixel_reader,
    }};
  }
};

}  // namespace cnna
