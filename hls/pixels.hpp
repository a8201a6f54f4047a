// Makes the words of a LOAD from a camera's packed pixels, a pixel or a pair of them a cycle.
#pragma once

#include "loops.hpp"
#include "shape.hpp"

namespace cnna {

template <class S>
constexpr int kPixelPace = S::kMapBits / 8 >= 2 * kPixelBytes ? 2 : 1;

// One for each byte of each pixel in a cycle.
template <class S>
using LevelTables = UInt<S::kWordBits>[kPixelPace<S>][kPixelBytes][kPixelLevels];

// Cuts pixels out of one row of beats. It reads just that row, whatever a program asks of it.
template <class S>
class PixelRow {
 public:
  using Take = Lanes<uint8_t, kPixelPace<S> * kPixelBytes>;

  PixelRow(uint32_t beats, int skip, int pixels)
      : left_(beats), step_(uint8_t(pixels * kPixelBytes)),
        end_(uint8_t(kBeatBytes + skip % kBeatBytes + step_ - 1)) {
    HLS_PRAGMA(inline)
    HLS_PRAGMA(array_partition variable=bytes_ complete)
  }

  // Reads a beat if the next take needs one, and says whether it has all its bytes now.
  bool ready(Stream<typename S::MapBeat>& beats) {
    HLS_PRAGMA(inline)
    if (end_ < kBeatBytes) return true;
    end_ -= kBeatBytes;
    if (left_ != 0) {
      --left_;
      const typename S::MapBeat beat = beats.read();
      for (int k = 0; k < kKept; ++k) bytes_[k] = bytes_[kBeatBytes + k];
      for (int k = 0; k < kBeatBytes; ++k) {
        bytes_[kKept + k] = uint8_t(int(beat.lane[k / kValueBytes]) >> 8 * (k % kValueBytes));
      }
    }
    return end_ < kBeatBytes;
  }

  // The newest pixel comes last. Where they come singly, only that one counts.
  Take take() {
    HLS_PRAGMA(inline)
    Take taken;
    for (int k = 0; k < Take::kCount; ++k) taken.lane[k] = bytes_[end_ + k];
    end_ += step_;
    return taken;
  }

  void finish(Stream<typename S::MapBeat>& beats) {
    HLS_PRAGMA(inline)
    for (; left_ != 0; --left_) beats.read();
  }

 private:
  static constexpr int kBeatBytes = S::kMapBits / 8, kValueBytes = S::kWordBits / 8;
  static constexpr int kKept = Take::kCount - 1;  // of the beat before

  uint32_t left_;
  uint8_t step_, end_;  // the next take's last byte, from the first of the latest beat
  uint8_t bytes_[kKept + kBeatBytes] = {};
};

template <class S>
void load_levels(Stream<typename S::MapBeat>& beats, LevelTables<S>& tables) {
  HLS_PRAGMA(inline)
  constexpr int kPace = kPixelPace<S>;
  PixelRow<S> row(S::kLevelBeats, 0, 1);
  for (int entry = 0; entry < kPixelLevels * S::kWordBits / 8; ++entry) {
    HLS_PRAGMA(pipeline II=1)
    row.ready(beats);
    const auto taken = row.take();
    for (int c = 0; c < kPixelBytes; ++c) {
      const unsigned byte = taken.lane[(kPace - 1) * kPixelBytes + c];
      for (int p = 0; p < kPace; ++p) {
        auto& value = tables[p][c][entry % kPixelLevels];
        value = UInt<S::kWordBits>(entry < kPixelLevels ? byte : byte << 8 | unsigned(value));
      }
    }
    next_cycle();
  }
}

template <class S>
void fill_with_pixels(const Load& load, Stream<typename S::MapBeat>& beats,
                      const LevelTables<S>& tables, typename S::ActivationSlot& slot) {
  HLS_PRAGMA(inline)
  constexpr int kPace = kPixelPace<S>, kWindow = S::kInLanes / kPixelBytes;
  constexpr int kUsed = kWindow * kPixelBytes, kLead = kWindow + kWindow % 2;
  const int pixels = kPace == 2 && load.step_m1 % 2 == 1 ? 2 : 1;
  const int8_t pads[kPixelBytes] = {load.pad_0, load.pad_1, load.pad_2};
  auto word = S::Word::all(0);
  HLS_PRAGMA(array_partition variable=word.lane complete)
  uint32_t index = 0;
  for (uint32_t r = 0; r <= load.rows_m1; ++r) {
    PixelRow<S> row(load.row_beats_m1 + 1u, load.skip, pixels);
    const bool row_inside = uint16_t(load.y + r) < load.height;
    uint16_t x = load.x;
    int due = kLead;
    if (S::kWordBeats == 1) next_cycle();  // else the last word's beats hide it
    for (uint32_t column = 0; column <= load.columns_m1; next_cycle()) {
      HLS_PRAGMA(pipeline II=1)
      if (!row.ready(beats)) continue;
      const auto taken = row.take();
      for (int p = 0; p < kPace; ++p) {
        if (p < kPace - pixels) continue;
        const bool inside = x++ < load.width && row_inside;
        for (int l = 0; l < kUsed; ++l) {
          const int c = l % kPixelBytes;
          const int value = int(tables[p][c][taken.lane[p * kPixelBytes + c]]);
          word.lane[l] = l + kPixelBytes < kUsed ? word.lane[l + kPixelBytes]
                                                 : wrap<S::kWordBits>(inside ? value : pads[c]);
        }
      }
      if ((due -= pixels) != 0) continue;
      slot[within<S::kSlotWords>(index++)] = pack(word);
      due = load.step_m1 + 1;
      ++column;
      if (S::kWordBeats > 1) next_cycle(S::kWordBeats - 1);  // the RTL's slot takes it in beats
    }
    row.finish(beats);
  }
}

}  // namespace cnna
