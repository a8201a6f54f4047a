// Boxes in the scratchpad, and the scratchpad as the other units see it.
#pragma once

#include "loops.hpp"
#include "shape.hpp"

namespace cnna {

// Walks through the words of a box whose address is a PLACE.
template <class S>
class Rings {
 public:
  Rings() = default;

  explicit Rings(const Box& box)
      : nest_{{uint16_t(box.beats / S::kWordBeats - 1), box.rows_m1, box.planes_m1}},
        place_(Place::decode({{uint32_t(box.address), uint32_t(box.address >> 32)}})),
        row_step_(box.row_stride / (S::kInLanes * S::kWordBits / 8)),
        row_(place_.first),
        column_(place_.first) {
    HLS_PRAGMA(inline)
  }

  unsigned index() const { return within<S::kScratchpadWords>(place_.ring + column_); }

  // Moves on, unless this word was the last.
  bool step() {
    HLS_PRAGMA(inline)
    const int advanced = nest_.step();
    if (advanced == 0) {
      column_ = around(column_ + 1);
    } else if (advanced == 1) {
      column_ = row_ = around(row_ + row_step_);
    } else {
      place_.ring += place_.words;
      column_ = row_ = place_.first;
    }
    return advanced < 3;
  }

 private:
  uint32_t around(uint32_t word) const { return word < place_.words ? word : word - place_.words; }

  Nest<3> nest_ = {};
  Place place_ = {};
  uint32_t row_step_ = 0, row_ = 0, column_ = 0;
};

// Puts a beat into its part of a word.
template <class S>
void gather(const typename S::MapBeat& beat, int part, typename S::Word& word) {
  HLS_PRAGMA(inline)
  for (int l = 0; l < S::kMapLanes; ++l) word.lane[part * S::kMapLanes + l] = beat.lane[l];
}

// Serves three queues of boxes at once. It writes a beat a cycle, and tells three units of each box
// that is complete. It reads a word a cycle, for a residual if that has room and else for a LOAD.
// That needs a look at whether a channel is ready, so each platform has its own: scratchpad.hpp
// here and in sim/systemc/.
template <class S>
void run_scratchpad(Queue<Box>& kept_boxes, Stream<typename S::MapBeat>& kept,
                    Stream<bool>& tells_loads, Stream<bool>& tells_operands,
                    Stream<bool>& tells_writer, Queue<Box>& residual_boxes,
                    Stream<typename S::Word>& residuals, Queue<Box>& copy_boxes,
                    Stream<typename S::Word>& copies);

}  // namespace cnna
